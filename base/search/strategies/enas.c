/* ENAS (Pham et al., 2018). An epoch is weight updates, each on a network that the controller
 * draws, and then the controller's updates by REINFORCE. The phase follows from the step number, so
 * a run resumes in the middle of either.
 *
 * The policy gradient has one term for a whole network, or one for each draw that made it. Arrays
 * below are [terms, networks]. */
#include "base/search/lstm_policy.h"
#include "base/search/rollout.h"
#include "base/search/strategy.h"

/* The controller is frozen while weights train, so it draws networks many at a time. */
enum { QUEUE_LENGTH = 32 };

typedef enum { ENTROPY_IN_REWARD, ENTROPY_AS_REGULARIZER } EntropyMode;

typedef struct {
    int64_t controller_max_step;
    int controller_samples, controller_hid;
    OptimizerKind controller_optim;
    double controller_lr, controller_lr_max, controller_lr_min;
    bool controller_lr_cosine;
    float controller_beta1, controller_epsilon, controller_grad_clip, tanh_c;
    double entropy_coeff, ema_baseline_decay, discount;
    EntropyMode entropy_mode;

    ArchitectureSearch *search;
    LstmPolicy lstm;
    Sampling sampling;
    Stream *rewards;
    Optimizer *optimizer;
    int *queue, queued;
    /* Moving averages of what each term earns and of the distance from that, and whether there are
     * any. */
    double *baselines, spread;
    int most_terms, has_baseline;
} Reinforce;

static const Option options[] = {
    NN_INT(Reinforce, controller_max_step, 30, "controller updates in an epoch", .max = 1e9),
    NN_INT(Reinforce, controller_samples, 10,
           "networks in each, scored on a validation batch apiece", .min = 1, .max = 4096),
    NN_CHOICE(Reinforce, controller_optim, "adam", NN_OPTIMIZER_NAMES,
              "the controller's update rule"),
    NN_FLOAT(Reinforce, controller_lr, 0.0035, "its learning rate"),
    NN_BOOL(Reinforce, controller_lr_cosine, false, "instead, follow a cosine over the run"),
    NN_FLOAT(Reinforce, controller_lr_max, 0.05, "where that cosine starts"),
    NN_FLOAT(Reinforce, controller_lr_min, 0.001, "where it ends"),
    NN_FLOAT(Reinforce, controller_beta1, 0, "the controller's beta1", .max = 1, .below = true),
    NN_FLOAT(Reinforce, controller_epsilon, 1e-3, "its epsilon", .above = true),
    NN_FLOAT(Reinforce, controller_grad_clip, 0, "largest norm of its gradient; 0 for no limit"),
    NN_FLOAT(Reinforce, entropy_coeff, 1e-4, "weight of the controller's entropy"),
    NN_CHOICE(Reinforce, entropy_mode, "reward", "reward|regularizer", "where the entropy goes"),
    NN_FLOAT(Reinforce, ema_baseline_decay, 0.95,
             "decay of the reward's moving average, by network", .max = 1),
    NN_FLOAT(Reinforce, discount, 1,
             "below 1, a decision also earns later ones' rewards, discounted", .max = 1),
    NN_INT(Reinforce, controller_hid, 64, "width of the controller's LSTM; on images, always 64",
           .min = 1, .max = 1 << 16, .shapes_network = true),
    NN_FLOAT(Reinforce, tanh_c, 2.5, "bound on its logits; on images, always the authors'",
             .above = true),
    {0},
};

static bool is_discounted(const Reinforce *r)
{
    return r->discount > 0 && r->discount < 1;
}

static void build(void *self, ArchitectureSearch *s, Builder *b)
{
    Reinforce *r = self;
    const Policy *own = &s->model->controller, *policy = own->sample ? own : &nn_lstm_policy;
    r->search = s;
    r->lstm = (LstmPolicy){.space = s->space};
    r->sampling = (Sampling){s->space, policy, own->sample ? s->experiment->model_state : &r->lstm,
                             .by_draw = policy->credits_each_draw || is_discounted(r)};
    r->most_terms = r->sampling.by_draw ? (int)s->space->choices.count : 1;
    r->baselines = nn_alloc((size_t)r->most_terms, sizeof *r->baselines);
    r->queue = nn_alloc((size_t)QUEUE_LENGTH * (size_t)s->decisions, sizeof *r->queue);
    if (policy->name)
        b = nn_as_optional(nn_child(nn_root_builder(&s->experiment->network), "%s", policy->name));
    if (policy->build)
        policy->build(r->sampling.state, b, (PolicyOptions){r->controller_hid, r->tanh_c});
}

static OptimizerSettings optimizer_settings(const Reinforce *r)
{
    OptimizerSettings settings = nn_plain_optimizer(r->controller_optim, r->controller_lr);
    settings.beta1 = r->controller_beta1;
    settings.epsilon = r->controller_epsilon;
    settings.max_norm = r->controller_grad_clip;
    if (r->controller_lr_cosine)
        settings.schedule =
            (Schedule){NN_SCHEDULE_COSINE, r->controller_lr_max, .min_rate = r->controller_lr_min};
    return settings;
}

static int64_t setup(void *self, ArchitectureSearch *s)
{
    Reinforce *r = self;
    Run *run = s->run;
    const char *name = r->sampling.policy->name;
    r->rewards =
        nn_new_whole_stream(run, "rewards", NN_VALID_SPLIT, nn_options(run)->train_batch_size);
    nn_shuffle_validation(r->rewards);
    r->optimizer = nn_new_optimizer(run, "controller", optimizer_settings(r),
                                    nn_short_text("%s.", name ? name : NN_SEARCH_WEIGHTS).text);
    nn_keep(run, "queue", r->queue, QUEUE_LENGTH * s->decisions);
    nn_keep(run, "queued", &r->queued, 1);
    nn_keep(run, "baseline", r->baselines, r->most_terms);
    nn_keep(run, "spread", &r->spread, 1);
    nn_keep(run, "has_baseline", &r->has_baseline, 1);
    return r->controller_max_step;
}

/* These are the same on every rank. */
static void draw_without_gradient(const Reinforce *r, int count, int *values)
{
    Pass pass = nn_begin_pass(NN_EVALUATE);
    nn_roll_out(&r->sampling, count, "controller", values, NULL);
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
    const int *values = r->queue + (int64_t)--r->queued * r->search->decisions;
    nn_set_architecture(r->search->space, values);
    nn_debug_network(r->search, "training", values);
}

typedef struct {
    double reward; /* not finite if it has none, or is over the budget */
    double excess;
} Outcome;

static Outcome try_network(const Reinforce *r, int *values)
{
    ArchitectureSearch *s = r->search;
    KnownNetwork network = {values, .latency = NAN};
    if (nn_needs_costs(s))
        nn_count_costs(s, &network);
    if (s->max_latency > 0 && nn_excess(s, &network) == 0)
        network.latency = nn_measure_latency(s, values);
    /* A rank that skipped its batch would be left behind in the stream. */
    if (nn_excess(s, &network) > 0) {
        r->rewards->position++;
        return (Outcome){-INFINITY, nn_excess(s, &network)};
    }
    nn_debug_network(s, nn_short_text("step %ld scores", (long)nn_step(s->run) + 1).text, values);
    return (Outcome){.reward = nn_reward_on_batch(s, &network, r->rewards)};
}

/* The networks of one update. */
typedef struct {
    int count, terms;
    Outcome *outcomes;
    float *entropies;
    double *earned;
    bool has_rewards; /* on any rank */
} Episodes;

/* Logs the network's outcome, and shares it out among its terms. */
static void credit(const Reinforce *r, const Episodes *e, int network)
{
    double reward = e->outcomes[network].reward, later = 0, entropy = 0;
    for (int i = (e->terms - 1) * e->count + network; i >= 0; i -= e->count) {
        later = e->earned[i] =
            reward + (is_discounted(r) ? r->discount * later : 0) +
            (r->entropy_mode == ENTROPY_IN_REWARD ? r->entropy_coeff * e->entropies[i] : 0);
        entropy += e->entropies[i];
    }
    if (isfinite(reward))
        nn_log("reward", reward);
    nn_log("entropy", entropy);
}

/* The ranks' rewards count as that many samples in a row. */
static void move_baselines(Reinforce *r, Episodes *e)
{
    enum { COUNT, DISTANCE, FIRST_TERM };
    double *sums = nn_alloc(FIRST_TERM + (size_t)e->terms, sizeof *sums);
    for (int i = 0; i < e->terms * e->count; i++) {
        int term = i / e->count;
        if (!isfinite(e->earned[i]))
            continue;
        sums[COUNT] += term == 0;
        sums[FIRST_TERM + term] += e->earned[i];
        sums[DISTANCE] += r->has_baseline ? fabs(e->earned[i] - r->baselines[term]) / e->terms : 0;
    }
    nn_average_over_processes(sums, FIRST_TERM + e->terms);
    e->has_rewards = sums[COUNT] > 0;
    if (e->has_rewards) {
        double networks = sums[COUNT] * nn_process_group()->computing;
        double decay = r->has_baseline ? pow(r->ema_baseline_decay, networks) : 0;
        for (int term = 0; term < e->terms; term++)
            r->baselines[term] =
                decay * r->baselines[term] + (1 - decay) * sums[FIRST_TERM + term] / sums[COUNT];
        r->spread = decay * r->spread + (1 - decay) * sums[DISTANCE] / sums[COUNT];
        r->has_baseline = true;
    }
    free(sums);
}

/* A network over the budget is left out, which gives the gradient of the mean reward within it; a
 * penalty would drive the controller far below the limit. Only if none is left do they count as
 * worse than usual, like one that diverged, and more so the further over they are. */
static double advantage_at(const Reinforce *r, const Episodes *e, int index)
{
    if (isfinite(e->earned[index]))
        return e->earned[index] - r->baselines[index / e->count];
    double excess = e->outcomes[index % e->count].excess;
    if (excess > 0 && e->has_rewards)
        return 0;
    return -(r->spread > 0 ? r->spread : 1) * (2 + log1p(excess));
}

/* The sum over the terms of -log probability times the advantage, averaged over the networks. */
static Tensor loss_of(const Reinforce *r, const Episodes *e, Drawn drawn)
{
    float *factors = nn_alloc((size_t)e->terms * (size_t)e->count, sizeof *factors);
    for (int i = 0; i < e->terms * e->count; i++)
        factors[i] = (float)(-advantage_at(r, e, i) * e->terms);
    Tensor loss =
        nn_mean(nn_mul(drawn.log_probability, nn_floats(NN_SHAPE(e->terms, e->count), factors)));
    free(factors);
    if (r->entropy_mode == ENTROPY_AS_REGULARIZER)
        loss = nn_sub(loss, nn_scale(nn_sum(drawn.entropy), (float)(r->entropy_coeff / e->count)));
    return nn_is_none(drawn.penalty) ? loss : nn_add(loss, drawn.penalty);
}

/* Each rank draws networks of its own. The master's numbers go by the controller's name, if any. */
static ShortText own_site(const Reinforce *r)
{
    const char *name = r->sampling.policy->name;
    return name && nn_is_master() ? nn_short_text("%s", name)
                                  : nn_short_text("controller%d", nn_process_index());
}

static void train_controller(Reinforce *r, ArchitectureSearch *s)
{
    int count = (int)nn_divide_up(r->controller_samples, nn_process_group()->computing);
    size_t room = (size_t)r->most_terms * (size_t)count;
    int *values = nn_alloc((size_t)count * (size_t)s->decisions, sizeof *values);
    Episodes e = {count, .outcomes = nn_alloc((size_t)count, sizeof *e.outcomes),
                  .entropies = nn_alloc(room, sizeof *e.entropies),
                  .earned = nn_alloc(room, sizeof *e.earned)};
    r->queued = 0; /* those came from the controller as it was */
    Drawn drawn = nn_roll_out(&r->sampling, count, own_site(r).text, values, e.entropies);
    e.terms = drawn.terms;
    for (int i = 0; nn_ok() && i < count; i++) {
        e.outcomes[i] = try_network(r, values + (int64_t)i * s->decisions);
        credit(r, &e, i);
    }
    move_baselines(r, &e);
    nn_backward(loss_of(r, &e, drawn));
    nn_update(s->run, r->optimizer);
    free(e.outcomes);
    free(e.entropies);
    free(e.earned);
    free(values);
}

static void step(void *self, ArchitectureSearch *s)
{
    Reinforce *r = self;
    int64_t since_lead_in = NN_MAX(nn_step(s->run) - s->shared_initial_step, 0);
    if (since_lead_in % (s->weight_steps + r->controller_max_step) >= s->weight_steps)
        train_controller(r, s);
    else
        nn_train_shared_weights(s, take_next, r);
}

static void draw(void *self, ArchitectureSearch *s, Rng *rng, int *values)
{
    (void)s;
    nn_restart_random(nn_random_bits(rng), 0);
    draw_without_gradient(self, 1, values);
}

/* A selection in every epoch must be cheap, so its draws are made side by side, and only those that
 * are over the budget are replaced, not those that repeat. */
static void enter_draws(void *self, ArchitectureSearch *s)
{
    const Reinforce *r = self;
    if (r->optimizer && !r->optimizer->updates && r->controller_max_step && !s->select_every_epoch)
        nn_warn("the controller was never trained, since its turn comes after %ld steps, so its "
                "draws are random; shared_max_step shortens that",
                (long)(s->shared_initial_step + s->weight_steps));
    int count = s->select_every_epoch ? s->search_candidates : 0;
    int missing = s->search_candidates - count;
    int *values = nn_alloc((size_t)count * (size_t)s->decisions + 1, sizeof *values);
    if (count)
        draw_without_gradient(self, count, values);
    for (int64_t i = 0; nn_ok() && !nn_stopping(s->run) && i < count; i++) {
        missing += !nn_is_within_budget(s, values + i * s->decisions);
        nn_enter_network(s, values + i * s->decisions);
    }
    free(values);
    nn_enter_draws(s, missing);
}

static void destroy(void *self)
{
    Reinforce *r = self;
    free(r->lstm.steps.items);
    free(r->baselines);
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
    .select = enter_draws,
};
