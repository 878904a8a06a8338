/* ENAS (Pham et al., 2018). An epoch is a sweep of weight updates, each on a network that the
 * controller draws, and then the controller's updates by REINFORCE. The phase follows from the step
 * number, so a run resumes in the middle of either. */
#include "base/search/lstm_policy.h"
#include "base/search/rollout.h"
#include "base/search/strategy.h"

/* The controller is frozen while weights train, so it draws networks many at a time. */
enum { QUEUE_LENGTH = 32 };

typedef struct {
    int64_t controller_max_step;
    int controller_samples, controller_hid;
    double controller_lr, entropy_coeff, ema_baseline_decay;
    float controller_beta1, controller_epsilon, tanh_c;

    ArchitectureSearch *search;
    LstmPolicy lstm;
    const Policy *policy;
    void *policy_state;
    Stream *rewards;
    Optimizer *optimizer;
    int *queue, queued;
    /* Moving averages of the reward and of its distance from that, and whether there are any. */
    double baseline, spread;
    int has_baseline;
} Reinforce;

static const Option options[] = {
    NN_INT(Reinforce, controller_max_step, 30, "controller updates in an epoch", .max = 1e9),
    NN_INT(Reinforce, controller_samples, 10,
           "networks in each, scored on a validation batch apiece", .min = 1, .max = 4096),
    NN_FLOAT(Reinforce, controller_lr, 0.0035, "the controller's learning rate, for Adam"),
    NN_FLOAT(Reinforce, controller_beta1, 0, "that Adam's beta1", .max = 1, .below = true),
    NN_FLOAT(Reinforce, controller_epsilon, 1e-3, "its epsilon", .above = true),
    NN_FLOAT(Reinforce, entropy_coeff, 1e-4, "weight of the controller's entropy in the reward"),
    NN_FLOAT(Reinforce, ema_baseline_decay, 0.95,
             "decay of the reward's moving average, by network", .max = 1),
    NN_INT(Reinforce, controller_hid, 64,
           "width of the LSTM, unless the model has its own controller", .min = 1, .max = 1 << 16),
    NN_FLOAT(Reinforce, tanh_c, 2.5, "bound on that LSTM's logits", .above = true),
    {0},
};

static void build(void *self, ArchitectureSearch *s, Builder *b)
{
    Reinforce *r = self;
    const Policy *own = &s->experiment->model->search->controller;
    r->search = s;
    r->lstm = (LstmPolicy){s->space, r->controller_hid, .tanh_c = r->tanh_c};
    r->policy = own->sample ? own : &nn_lstm_policy;
    r->policy_state = own->sample ? s->experiment->model_state : &r->lstm;
    r->queue = nn_alloc((size_t)QUEUE_LENGTH * (size_t)s->decisions, sizeof *r->queue);
    if (r->policy->build)
        r->policy->build(r->policy_state, b);
}

static int64_t setup(void *self, ArchitectureSearch *s)
{
    Reinforce *r = self;
    Run *run = s->run;
    r->rewards =
        nn_new_whole_stream(run, "rewards", NN_VALID_SPLIT, nn_options(run)->train_batch_size);
    nn_shuffle_validation(r->rewards);
    OptimizerSettings settings = nn_plain_optimizer(NN_ADAM, r->controller_lr);
    settings.beta1 = r->controller_beta1;
    settings.epsilon = r->controller_epsilon;
    r->optimizer = nn_new_optimizer(run, "controller", settings, NN_SEARCH_WEIGHTS ".");
    nn_keep(run, "queue", r->queue, QUEUE_LENGTH * s->decisions);
    nn_keep(run, "queued", &r->queued, 1);
    nn_keep(run, "baseline", &r->baseline, 1);
    nn_keep(run, "spread", &r->spread, 1);
    nn_keep(run, "has_baseline", &r->has_baseline, 1);
    return r->controller_max_step;
}

static void draw_without_gradient(const Reinforce *r, int count, int *values)
{
    Pass pass = nn_begin_pass(NN_EVALUATE);
    nn_roll_out(r->search->space, r->policy, r->policy_state, count, "controller", values);
    nn_end_pass(pass);
}

static void take_next(void *self, int sample)
{
    (void)sample;
    Reinforce *r = self;
    if (!r->queued) {
        draw_without_gradient(r, QUEUE_LENGTH, r->queue);
        r->queued = QUEUE_LENGTH;
    }
    nn_set_architecture(r->search->space, r->queue + (int64_t)--r->queued * r->search->decisions);
}

typedef struct {
    double reward; /* not finite if it diverged or is over the budget */
    double excess;
} Outcome;

static Outcome try_network(const Reinforce *r, int *values)
{
    ArchitectureSearch *s = r->search;
    KnownNetwork network = {values, .latency = NAN};
    if (nn_has_budget(s) || s->experiment->model->search->reward)
        nn_count_costs(s, &network);
    if (s->max_latency > 0 && nn_excess(s, &network) == 0)
        network.latency = nn_measure_latency(s, values);
    /* A rank that skipped its batch would be left behind in the stream. */
    if (nn_excess(s, &network) > 0) {
        r->rewards->position++;
        return (Outcome){-INFINITY, nn_excess(s, &network)};
    }
    network.metric[NN_QUICK_SCORE] = nn_score_on_batch(s, values, r->rewards);
    return (Outcome){.reward = nn_reward_of(s, &network, NN_QUICK_SCORE)};
}

/* The ranks' rewards count as that many samples in a row. */
static void move_baseline(Reinforce *r, const Outcome *outcomes, int count)
{
    enum { COUNT, SUM, DISTANCE, SUMS };
    double sums[SUMS] = {0};
    for (int i = 0; i < count; i++) {
        if (!isfinite(outcomes[i].reward))
            continue;
        sums[COUNT]++;
        sums[SUM] += outcomes[i].reward;
        sums[DISTANCE] += r->has_baseline ? fabs(outcomes[i].reward - r->baseline) : 0;
    }
    nn_average_over_processes(sums, SUMS);
    if (sums[COUNT] == 0)
        return;
    double decay = r->has_baseline
                       ? pow(r->ema_baseline_decay, sums[COUNT] * nn_process_group()->computing)
                       : 0;
    r->baseline = decay * r->baseline + (1 - decay) * sums[SUM] / sums[COUNT];
    r->spread = decay * r->spread + (1 - decay) * sums[DISTANCE] / sums[COUNT];
    r->has_baseline = true;
}

/* A network without a reward counts as worse than usual, and more so the further over the budget.
 */
static double advantage_of(const Reinforce *r, Outcome outcome)
{
    if (isfinite(outcome.reward))
        return outcome.reward - r->baseline;
    return -(r->spread > 0 ? r->spread : 1) * (2 + log1p(outcome.excess));
}

/* Each rank draws and scores networks of its own. */
static void train_controller(Reinforce *r, ArchitectureSearch *s)
{
    int count = (int)nn_divide_up(r->controller_samples, nn_process_group()->computing);
    int *values = nn_alloc((size_t)count * (size_t)s->decisions, sizeof *values);
    float *entropies = nn_alloc(2 * (size_t)count, sizeof *entropies), *factors = entropies + count;
    Outcome *outcomes = nn_alloc((size_t)count, sizeof *outcomes);
    r->queued = 0; /* those came from the controller as it was */
    Drawn drawn = nn_roll_out(s->space, r->policy, r->policy_state, count,
                              nn_short_text("controller%d", nn_process_index()).text, values);
    nn_read(drawn.entropy, entropies);
    for (int i = 0; nn_ok() && i < count; i++) {
        outcomes[i] = try_network(r, values + (int64_t)i * s->decisions);
        if (isfinite(outcomes[i].reward))
            nn_log("reward", outcomes[i].reward);
        nn_log("entropy", entropies[i]);
        outcomes[i].reward += r->entropy_coeff * entropies[i];
    }
    move_baseline(r, outcomes, count);
    for (int i = 0; i < count; i++)
        factors[i] = (float)-advantage_of(r, outcomes[i]);
    Tensor loss = nn_mean(nn_mul(drawn.log_probability, nn_floats(NN_SHAPE(count), factors)));
    nn_backward(nn_is_none(drawn.penalty) ? loss : nn_add(loss, drawn.penalty));
    nn_update(s->run, r->optimizer);
    free(outcomes);
    free(entropies);
    free(values);
}

static void step(void *self, ArchitectureSearch *s)
{
    Reinforce *r = self;
    if (nn_step(s->run) % (s->weight_steps + r->controller_max_step) >= s->weight_steps)
        train_controller(r, s);
    else
        nn_queue_train_step(s->run, s->training, s->optimizer, &(Samples){1, take_next, r}, NULL);
}

static void draw(void *self, ArchitectureSearch *s, Rng *rng, int *values)
{
    (void)s;
    nn_restart_random(nn_random_bits(rng), 0);
    draw_without_gradient(self, 1, values);
}

static void destroy(void *self)
{
    Reinforce *r = self;
    free(r->lstm.steps.items);
    free(r->queue);
}

const Strategy nn_enas_strategy = {
    .info = {.help = "a controller that learns by REINFORCE what to draw",
             .size = sizeof(Reinforce),
             .options = options,
             .destroy = destroy},
    .build = build,
    .setup = setup,
    .step = step,
    .draw = draw,
};
