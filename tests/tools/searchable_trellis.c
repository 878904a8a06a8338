/* The program, with searchable models. The label is whether two of the inputs have one sign, which
 * no network without a hidden layer can tell. */
#include <signal.h>
#include <unistd.h>

#include "base/cli/cli.h"
#include "base/runtime/choosing.h"

enum { INPUTS = 4, WIDTH = 8, LAYERS = 3 };
enum { SKIP, SMALL, LARGE, KINDS };
enum { NO_MISTAKE, UNWEIGHED, UNASKED, MISSHAPEN };
static const int HIDDEN[KINDS] = {[SMALL] = 4, [LARGE] = 24};

typedef struct {
    Linear in, out;
    BatchNorm norm;
} Block;

typedef struct {
    const char *numbers;
    bool asks, reads, is_slow;
    int widen, mistake;

    Linear stem, extra, head;
    Choice input[LAYERS], kind[LAYERS], skips;
    Block blocks[LAYERS][KINDS];
    Tensor logits[LAYERS][2], skip_logits;
} Stack;

static const Option options[] = {
    NN_TEXT(Stack, numbers, NULL, "an architecture"),
    NN_INT(Stack, widen, 1, "the hidden layers by this factor", .min = 1),
    NN_BOOL(Stack, asks, false, "use nn_chosen"),
    NN_BOOL(Stack, reads, false, "a value decides how many layers run, though it is always all"),
    NN_BOOL(Stack, is_slow, false, "a large block takes 5 ms for one example"),
    NN_CHOICE(Stack, mistake, "none", "none|unweighed|unasked|misshapen", "that a user may make"),
    {0},
};

static Block new_block(Builder *b, int hidden)
{
    return (Block){nn_new_linear(b, "in", WIDTH, hidden), nn_new_linear(b, "out", hidden, WIDTH),
                   nn_new_batch_norm(b, "norm", hidden)};
}

static Tensor run_block(Tensor x, Block block)
{
    return nn_linear(nn_batch_norm_relu(nn_linear(x, block.in), block.norm), block.out);
}

/* A selection builds each candidate by itself, so this puts a signal in the middle of one. */
static void signal_if_asked(void)
{
    static long builds;
    const char *asked = getenv("SIGNAL_AT_BUILD"); /* "SIGNAL COUNT" */
    char *count = NULL;
    int number = asked ? (int)strtol(asked, &count, 10) : 0;
    if (asked && ++builds == strtol(count, NULL, 10))
        raise(number);
}

static void build(void *self, Builder *b, const DataSpec *data)
{
    Stack *m = self;
    signal_if_asked();
    m->stem = nn_new_linear(b, "stem", INPUTS, WIDTH);
    for (int i = 0; i < LAYERS; i++) {
        Builder *layer = nn_child(b, "layer%d", i);
        m->input[i] = nn_new_input(layer, "input", i + 1);
        m->kind[i] = nn_new_choice(layer, "kind", "skip", "small", "large");
        NN_EACH_CHOSEN (k, m->kind[i])
            if (k != SKIP)
                m->blocks[i][k] = new_block(nn_child(layer, "block%d", k), m->widen * HIDDEN[k]);
    }
    m->skips = nn_new_subset(b, "skips", LAYERS);
    m->head = nn_new_linear(b, "head", WIDTH, data->classes);
}

static Tensor add_skips(const Stack *m, const Tensor *outputs)
{
    Tensor x = outputs[LAYERS];
    if (m->mistake == UNWEIGHED)
        NN_EACH_CHOSEN (k, m->skips)
            x = nn_add(x, outputs[k]);
    if (m->mistake == MISSHAPEN && nn_was_chosen(m->skips, 1))
        x = nn_slice(x, 1, 0, 1);
    return m->mistake ? x : nn_add_chosen(x, m->skips, outputs);
}

static Output forward(const void *self, const Batch *batch)
{
    const Stack *m = self;
    Tensor outputs[LAYERS + 1] = {nn_linear(batch->input, m->stem)}, y[KINDS];
    int depth = m->reads ? (int)nn_value(nn_sum(nn_constant(NN_SHAPE(LAYERS), 1))) : LAYERS;
    for (int i = 0; i < LAYERS; i++) {
        Tensor x = m->asks ? outputs[nn_chosen(m->input[i])] : nn_choose(m->input[i], outputs);
        NN_EACH_CHOSEN (k, m->kind[i])
            y[k] = k == SKIP || i >= depth ? x : run_block(x, m->blocks[i][k]);
        outputs[i + 1] = nn_choose(m->kind[i], y);
    }
    if (m->is_slow && nn_dim(batch->input, 0) == 1 && nn_was_chosen(m->kind[0], LARGE))
        usleep(5000);
    Tensor x = add_skips(m, outputs);
    if (!nn_is_none(m->extra.weight))
        x = nn_linear(x, m->extra);
    nn_metric("size", nn_abs(x));
    return nn_classify(x, m->head, batch->target);
}

/* The model "own" has all that a Searchable may, and one more layer once it is fixed. */
static void build_own(void *self, Builder *b, const DataSpec *data)
{
    build(self, b, data);
    if (nn_is_fixed(b))
        ((Stack *)self)->extra = nn_new_linear(b, "extra", WIDTH, WIDTH);
}

static void build_controller(void *self, Builder *b, PolicyOptions options)
{
    (void)options;
    Stack *m = self;
    for (int i = 0; i < LAYERS; i++) {
        Builder *layer = nn_child(b, "table%d", i);
        m->logits[i][0] = nn_new_weight(layer, "input", NN_SHAPE(i + 1), NN_CONSTANT(0));
        m->logits[i][1] = nn_new_weight(layer, "kind", NN_SHAPE(KINDS), NN_CONSTANT(0));
    }
    m->skip_logits = nn_new_weight(b, "skips", NN_SHAPE(LAYERS, 2), NN_CONSTANT(0));
}

static Tensor repeat(Tensor x, int count)
{
    return nn_add(nn_constant(nn_with_first_dim(count, nn_shape(x)), 0), x);
}

static PolicyTerms sample(const void *self, Rollout *rollout, int count)
{
    const Stack *m = self;
    nn_draw_choice(rollout, m->skips, repeat(m->skip_logits, count));
    for (int i = 0; i < LAYERS; i++) {
        nn_draw_choice(rollout, m->kind[i], repeat(m->logits[i][1], count));
        nn_draw_choice(rollout, m->input[i], repeat(m->logits[i][0], count));
    }
    /* Pushes every skip towards being chosen. */
    return (PolicyTerms){.penalty = nn_scale(nn_sum(nn_slice(m->skip_logits, 1, 0, 1)), 1000)};
}

static double prefer_small(const void *self, Measures network)
{
    (void)self;
    return -network.parameters / 100;
}

/* A layer is left out only if both of its choices say so, so no single change makes it cheaper. */
enum { GATED_LAYERS = 6 };

typedef struct {
    Choice gates[GATED_LAYERS][2];
    Linear layers[GATED_LAYERS], head;
} Gated;

static bool is_kept(const Choice *gates)
{
    return nn_next_chosen(gates[0], -1) < 2 || nn_next_chosen(gates[1], -1) < 2;
}

static void build_gated(void *self, Builder *b, const DataSpec *data)
{
    Gated *m = self;
    for (int i = 0; i < GATED_LAYERS; i++) {
        Builder *layer = nn_child(b, "layer%d", i);
        m->gates[i][0] = nn_new_choice(layer, "one", "a", "b", "off");
        m->gates[i][1] = nn_new_choice(layer, "other", "a", "b", "off");
        if (is_kept(m->gates[i]))
            m->layers[i] = nn_new_linear(layer, "linear", INPUTS, INPUTS);
    }
    m->head = nn_new_linear(b, "head", INPUTS, data->classes);
}

static Output forward_gated(const void *self, const Batch *batch)
{
    const Gated *m = self;
    Tensor x = batch->input;
    for (int i = 0; i < GATED_LAYERS; i++)
        x = is_kept(m->gates[i]) ? nn_linear(x, m->layers[i]) : x;
    return nn_classify(x, m->head, batch->target);
}

typedef struct {
    Tensor words;
    Choice kind;
    Gru gru;
    State state;
    Linear head;
} Words;

static void build_words(void *self, Builder *b, const DataSpec *data)
{
    Words *m = self;
    m->words = nn_new_embedding(b, "words", data->classes, WIDTH);
    m->kind = nn_new_choice(b, "memory", "none", "gru");
    if (nn_was_chosen(m->kind, 1)) {
        m->gru = nn_new_gru(b, "gru", WIDTH, WIDTH);
        m->state = nn_new_state(b, "state", WIDTH);
    }
    m->head = nn_new_linear(b, "head", WIDTH, data->classes);
}

static Output forward_words(const void *self, const Batch *batch)
{
    const Words *m = self;
    Tensor y[2] = {nn_lookup(m->words, batch->input)};
    if (nn_was_chosen(m->kind, 1)) {
        Tensor state = nn_state(batch, m->state);
        y[1] = nn_gru(y[0], &state, m->gru);
        nn_carry(batch, m->state, state);
    }
    return nn_classify(nn_choose(m->kind, y), m->head, batch->target);
}

static const BaseModel words = {
    .info = {.size = sizeof(Words)},
    .build = build_words,
    .forward = forward_words,
    .takes = NN_TEXT_DATA,
    .search = &nn_plain_search,
};

extern const BaseDataLoader text_dataloader;

static bool open_signs(void *self, const DataSource *source, DataSpec *spec)
{
    (void)self, (void)source;
    spec->input = NN_SHAPE(INPUTS);
    spec->target_type = NN_I32;
    nn_add_name(&spec->class_names, "same", 4);
    nn_add_name(&spec->class_names, "other", 5);
    spec->count[NN_TRAIN_SPLIT] = 512;
    spec->count[NN_VALID_SPLIT] = spec->count[NN_TEST_SPLIT] = 150;
    return true;
}

typedef struct {
    int test_seed;
    float margin;
} Signs;

static bool read_signs(const void *self, Split split, int64_t index, Rng *rng, Example example)
{
    (void)rng;
    int seed = split == NN_TEST_SPLIT ? ((const Signs *)self)->test_seed : 0;
    Rng fixed = {.key = nn_mix(split + 10 * (uint64_t)seed, (uint64_t)index)};
    float *x = example.input;
    for (int i = 0; i < INPUTS; i++)
        x[i] = (float)(2 * nn_random_unit(&fixed) - 1);
    *(int32_t *)example.target = x[0] * x[1] < -((const Signs *)self)->margin;
    return true;
}

static bool parse_signs(const void *self, const DataSpec *spec, const char *bytes, size_t size,
                        Buffer *input)
{
    (void)self, (void)spec;
    for (size_t i = 0; i < size; i++)
        nn_append(input, &(float){bytes[i] == '+' ? 0.5F : -0.5F}, sizeof(float));
    return true;
}

static const BaseDataLoader signs = {
    .info = {.size = sizeof(Signs),
             .options = (const Option[]){NN_INT(Signs, test_seed, 0, "of the test split"),
                                         NN_FLOAT(Signs, margin, 0, "makes one class rare"),
                                         {0}}},
    .open = open_signs,
    .read = read_signs,
    .parse = parse_signs,
};

static const Default defaults[] = {
    {"dataloader", "signs"}, {"learning_rate", "0.02"}, {"train_batch_size", "32"}, {0}};

static const BaseModel stack = {
    .info = {.size = sizeof(Stack), .options = options, .defaults = defaults},
    .build = build,
    .forward = forward,
    .search = &nn_plain_search,
};

static const BaseModel own = {
    .info = {.size = sizeof(Stack), .options = options, .defaults = defaults},
    .build = build_own,
    .forward = forward,
    .search =
        &(const Searchable){
            .reward = prefer_small,
            .controller = {build_controller, .sample = sample},
            .defaults =
                (const Default[]){{"strategy", "enas"}, {"num_epochs", "3"}, {"widen", "2"}, {0}},
            .numbers_option = "numbers",
        },
};

static const BaseModel gated = {
    .info = {.size = sizeof(Gated), .defaults = defaults},
    .build = build_gated,
    .forward = forward_gated,
    .search = &nn_plain_search,
};

static const BaseModel unmarked = {
    .info = {.size = sizeof(Stack), .options = options, .defaults = defaults},
    .build = build,
    .forward = forward};

static const Registry registry = {
    (const NamedModel[]){{"stack", .model = &stack},
                         {"own", .model = &own},
                         {"words", .model = &words},
                         {"gated", .model = &gated},
                         {"unmarked", .model = &unmarked},
                         {0}},
    (const NamedLoader[]){{"signs", &signs}, {"text", &text_dataloader}, {0}},
    .searcher = &nn_searcher,
};

int main(int argc, char **argv)
{
    return nn_main(argc, argv, &registry);
}
