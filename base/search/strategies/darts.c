/* First-order DARTS (Liu, Simonyan and Yang, 2019). Each choice gives the softmax-weighted sum of
 * its candidates. A step updates those logits on a validation batch, and then the weights on a
 * training batch. The result is the likeliest network, or the likeliest nearby that is within the
 * budget. A reward has no gradient, so a model that has one chooses by it among likely networks. */
#include "base/search/strategy.h"

enum { DRAWS_FOR_FRONT = 20 };

typedef struct {
    double darts_lr;
    float darts_weight_decay;

    Stream *validation;
    Optimizer *optimizer;
    float *log_shares; /* of every value of every decision */
    int64_t *starts;   /* of each decision's among them */
    bool is_selecting;
} Darts;

static const Option options[] = {
    NN_FLOAT(Darts, darts_lr, 3e-4, "the learning rate of the candidates' logits", .above = true),
    NN_FLOAT(Darts, darts_weight_decay, 1e-3, "their L2 penalty"),
    {0},
};

static void build(void *self, ArchitectureSearch *s, Builder *b)
{
    Darts *d = self;
    const int *sizes = s->space->sizes.items;
    for (int64_t i = 0; i < s->space->choices.count; i++) {
        ChoiceSpec *choice = s->space->choices.items[i];
        if (choice->decisions)
            choice->logits =
                nn_new_weight(b, choice->name, NN_SHAPE(choice->decisions, sizes[choice->first]),
                              NN_NORMAL(1e-3F));
    }
    d->starts = nn_alloc((size_t)s->decisions + 1, sizeof *d->starts);
    for (int i = 0; i < s->decisions; i++)
        d->starts[i + 1] = d->starts[i] + sizes[i];
    d->log_shares = nn_alloc((size_t)d->starts[s->decisions], sizeof *d->log_shares);
}

static int64_t setup(void *self, ArchitectureSearch *s)
{
    Darts *d = self;
    d->validation =
        nn_new_stream(s->run, "mixing", NN_VALID_SPLIT, nn_options(s->run)->train_batch_size);
    nn_shuffle_validation(d->validation);
    OptimizerSettings settings = nn_plain_optimizer(NN_ADAM, d->darts_lr);
    settings.beta1 = 0.5F;
    settings.weight_decay = d->darts_weight_decay;
    d->optimizer = nn_new_optimizer(s->run, "mixing", settings, NN_SEARCH_WEIGHTS ".");
    return 0;
}

/* Otherwise its logits would stay as they were drawn, and decide all the same. */
static void check_gradients(const SearchSpace *space)
{
    for (int64_t i = 0; nn_ok() && i < space->choices.count; i++) {
        const ChoiceSpec *choice = space->choices.items[i];
        if (nn_has_alternatives(choice) && !nn_weight_grad(choice->logits))
            nn_bad_input("strategy: darts learns nothing of the choice %s, since the loss does not "
                         "depend on its weights; apply it with nn_choose, nn_add_chosen or "
                         "nn_mixing_weight, or use another strategy",
                         choice->name);
    }
}

static void step(void *self, ArchitectureSearch *s)
{
    const Darts *d = self;
    s->space->choosing = NN_ALL_MIXED;
    Pass pass = nn_begin_pass(NN_TRAIN);
    Batch batch = nn_next_batch(d->validation);
    nn_backward(nn_forward(s->run, &batch).loss);
    nn_end_pass(pass);
    if (!nn_step(s->run))
        check_gradients(s->space);
    if (!nn_update(s->run, d->optimizer))
        nn_drop_state(d->validation);
    /* The weights must not learn from validation data. */
    for (int64_t i = 0; i < s->optimizer->weights.count; i++)
        nn_drop_weight_grad(s->optimizer->weights.items[i].weight.tensor);
    nn_train_step(s->run, s->training, s->optimizer, NULL);
}

static void read_shares(const Darts *d, const ArchitectureSearch *s)
{
    Pass pass = nn_begin_pass(NN_EVALUATE);
    for (int64_t i = 0; i < s->space->choices.count; i++) {
        const ChoiceSpec *choice = s->space->choices.items[i];
        if (choice->decisions)
            nn_read_later(nn_log_softmax(choice->logits), d->log_shares + d->starts[choice->first]);
    }
    nn_wait();
    nn_end_pass(pass);
}

static double log_probability(void *self, ArchitectureSearch *s, const int *values)
{
    const Darts *d = self;
    read_shares(d, s);
    double sum = 0;
    for (int i = 0; i < s->decisions; i++)
        sum += d->log_shares[d->starts[i] + values[i]];
    return sum;
}

/* With noise, the Gumbel trick draws from the softmax. */
static void take_largest(const Darts *d, const ArchitectureSearch *s, Rng *noise, int *values)
{
    read_shares(d, s);
    for (int i = 0; i < s->decisions; i++) {
        double largest = -INFINITY;
        values[i] = 0;
        for (int value = 0; value < s->space->sizes.items[i]; value++) {
            double key = d->log_shares[d->starts[i] + value] -
                         (noise ? log(-log(nn_random_unit(noise))) : 0);
            values[i] = key > largest ? value : values[i];
            largest = fmax(largest, key);
        }
    }
}

/* Outside a selection, the draw is the network that shows how training goes. */
static void draw(void *self, ArchitectureSearch *s, Rng *rng, int *values)
{
    const Darts *d = self;
    take_largest(d, s, d->is_selecting ? rng : NULL, values);
}

/* Makes the change of one decision that gains most and stays within the budget, if there is one. */
static bool climb(const Darts *d, ArchitectureSearch *s, int *values)
{
    int best = -1, best_value = 0;
    double most = 0;
    for (int i = 0; i < s->decisions; i++) {
        const float *shares = d->log_shares + d->starts[i];
        int before = values[i];
        for (values[i] = 0; values[i] < s->space->sizes.items[i]; values[i]++) {
            if (shares[values[i]] - shares[before] > most && nn_is_within_budget(s, values)) {
                most = shares[values[i]] - shares[before];
                best = i;
                best_value = values[i];
            }
        }
        values[i] = before;
    }
    if (best >= 0)
        values[best] = best_value;
    return best >= 0;
}

static void derive(void *self, ArchitectureSearch *s)
{
    Darts *d = self;
    bool has_reward = s->experiment->model->search->reward;
    int *values = nn_copy_architecture(s, NULL);
    take_largest(d, s, NULL, values);
    nn_move_within_budget(s, &s->rng, values, nn_is_within_budget);
    while (climb(d, s, values))
        continue;
    if (nn_enter_network(s, values) && !has_reward)
        s->winner = s->entries.items[0];
    d->is_selecting = true;
    nn_enter_draws(s, has_reward ? s->search_candidates : DRAWS_FOR_FRONT);
    d->is_selecting = false;
    free(values);
}

static void destroy(void *self)
{
    free(((Darts *)self)->log_shares);
    free(((Darts *)self)->starts);
}

const Strategy nn_darts_strategy = {
    .info = {.help = "a weighted sum of all candidates, by gradient descent",
             .size = sizeof(Darts),
             .options = options,
             .destroy = destroy},
    .build = build,
    .setup = setup,
    .step = step,
    .draw = draw,
    .select = derive,
    .log_probability = log_probability,
};
