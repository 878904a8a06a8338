/* Saved weights under a model whose code has changed. `edit` stands for the change. */
#include "base/jobs/job.h"
#include "tests/support/support.h"
#include "tests/support/toy.h"

typedef enum {
    UNEDITED,
    REFACTORED,
    ROUNDED,
    OTHER_LOSS,
    OTHER_ACTIVATION,
    OTHER_TEMPERATURE,
    NOTHING_CARRIED,
} Edit;

static Edit edit;
static Buffer output;

typedef struct {
    bool saturates, masks, draws, only_scores, regresses, anneals;
    float gain, halvings;
    Tensor words;
    State state;
    Linear hidden, head;
} Net;

static const Option options[] = {
    NN_BOOL(Net, saturates, false, "answer only with 0 and 1"),
    NN_BOOL(Net, masks, false, "rule the first class out"),
    NN_BOOL(Net, draws, false, "add noise, in predictions too"),
    NN_BOOL(Net, only_scores, false, "refuse to predict"),
    NN_BOOL(Net, regresses, false, "answer with numbers around 1000"),
    NN_BOOL(Net, anneals, false, "let the trainer change the gain"),
    NN_FLOAT(Net, gain, 1, "of the hidden layer"),
    {0},
};

enum { WIDTH = 8 };

static void build(void *self, Builder *b, const DataSpec *data)
{
    Net *m = self;
    if (data->sequence) {
        m->words = nn_new_embedding(b, "words", data->classes, WIDTH);
        m->state = nn_new_state(b, "state", WIDTH);
    }
    m->hidden = nn_new_linear(b, "hidden",
                              data->sequence ? WIDTH : (int)nn_shape_count(data->input), WIDTH);
    m->head = nn_new_linear(b, "head", WIDTH, data->classes);
    if (m->only_scores)
        nn_refuse_predictions(b, "it only scores");
}

static Tensor read_input(const Net *m, const Batch *batch)
{
    if (nn_is_none(m->words))
        return nn_flatten(batch->input);
    Tensor x = nn_add(nn_lookup(m->words, batch->input), nn_state(batch, m->state));
    if (edit != NOTHING_CARRIED)
        nn_carry(batch, m->state, nn_tanh(nn_at(x, nn_dim(x, 0) - 1)));
    return x;
}

static Tensor prediction_of(const Net *m, Tensor logits)
{
    if (m->regresses)
        return nn_shift(nn_scale(logits, 100), 1000);
    if (m->saturates)
        return nn_softmax(nn_scale(nn_add(logits, nn_floats(NN_SHAPE(2), (float[]){0, 9})), 100));
    if (m->masks) {
        float *mask = nn_alloc((size_t)nn_dim(logits, -1), sizeof *mask);
        mask[0] = edit == REFACTORED ? -1e9F : NN_MASKED;
        logits = nn_add(logits, nn_floats(NN_SHAPE(nn_dim(logits, -1)), mask));
        free(mask);
        return nn_softmax(logits);
    }
    return edit == REFACTORED ? nn_exp(nn_log_softmax(logits)) : nn_softmax(logits);
}

static Output forward(const void *self, const Batch *batch)
{
    const Net *m = self;
    Tensor x = nn_scale(nn_linear(read_input(m, batch), m->hidden),
                        m->gain * exp2f(-m->halvings) * (edit == ROUNDED ? 1.000002F : 1));
    if (m->draws)
        x = nn_add(x, nn_reshape(nn_as_floats(nn_sample(nn_softmax(nn_detach(x)), "noise").choice),
                                 NN_SHAPE(nn_dim(x, 0), 1)));
    x = edit == OTHER_ACTIVATION ? nn_gelu(x)
        : edit == REFACTORED     ? nn_scale(nn_add(x, nn_abs(x)), 0.5F)
                                 : nn_relu(x);
    Tensor logits = nn_scale(nn_linear(x, m->head), edit == OTHER_TEMPERATURE ? 1.1F : 1);
    if (nn_is_none(batch->target))
        return (Output){.prediction = prediction_of(m, logits)};
    Score score = nn_cross_entropy(logits, batch->target);
    return (Output){.loss = nn_scale(score.loss, edit == OTHER_LOSS ? 2 : 1),
                    .accuracy = score.accuracy};
}

typedef struct {
    Stream *stream;
    Optimizer *optimizer;
    bool only_evaluates;
} Trainer;

static void setup(void *self, Run *run)
{
    Trainer *t = self;
    t->stream = nn_new_stream(run, "train", NN_TRAIN_SPLIT, 16);
    t->optimizer = nn_new_optimizer(run, "all", nn_optimizer_from(nn_options(run)), "");
    nn_plan(run, (Plan){.epoch_steps = t->only_evaluates ? 0 : 3});
}

static void step(void *self, Run *run)
{
    const Trainer *t = self;
    Net *m = nn_model(run);
    m->gain *= m->anneals ? 0.9F : 1;
    m->halvings += m->anneals ? 1 : 0;
    nn_train_step(run, t->stream, t->optimizer, NULL);
}

static const BaseTrain trainer = {
    .info = {.size = sizeof(Trainer),
             .options =
                 (const Option[]){NN_BOOL(Trainer, only_evaluates, false, "take no step"), {0}}},
    .setup = setup,
    .step = step};

static const BaseModel net = {.info = {.size = sizeof(Net), .options = options},
                              .build = build,
                              .forward = forward,
                              .trainer = &trainer};

#define assert_exits(status, ...)                                                                  \
    do {                                                                                           \
        Registry registry = {                                                                      \
            (const NamedModel[]){{"net", .model = &net}, {0}}, toy_registry.loaders,               \
            .sources = (const SourceHash[]){{"models/net", edit ? "new" : "old"}, {0}}};           \
        if (run_program(&registry, &output, __VA_ARGS__) != (status))                              \
            fail_msg("edit %d: expected exit status %d; it said: %s", edit, status, output.data);  \
    } while (0)

#define assert_refused(...)                                                                        \
    do {                                                                                           \
        assert_exits(2, __VA_ARGS__);                                                              \
        assert_non_null(strstr(output.data, "no longer gives the answers"));                       \
    } while (0)

#define IMAGES "--dataloader halves "
#define TEXT "--dataloader demo "

static void train(const char *job, const char *flags)
{
    edit = UNEDITED;
    assert_exits(0, "train --num_epochs 1 --export_onnx false --job-dir %s %s", job, flags);
}

static bool has_warned(const char *job, const char *text)
{
    Buffer summary;
    assert_ok(nn_read_file(nn_path("%s/" NN_JOB_SUMMARY, job).text, &summary));
    bool found = strstr(summary.data, text);
    nn_buffer_free(&summary);
    nn_forget_warnings();
    return found;
}

TEST(every_kind_of_model_notices_an_edit_and_nothing_less)
{
    static const char *const kinds[] = {IMAGES,
                                        IMAGES "--saturates",
                                        IMAGES "--regresses",
                                        IMAGES "--draws --seed 5",
                                        IMAGES "--only_scores",
                                        IMAGES "--anneals",
                                        IMAGES "--average_decay 0.9",
                                        TEXT,
                                        TEXT "--masks",
                                        TEXT "--only_scores"};
    for (int i = 0; i < NN_COUNT(kinds); i++) {
        train(nn_path("j%d", i).text, kinds[i]);
        for (edit = UNEDITED; edit <= ROUNDED; edit++)
            assert_exits(0, "eval j%d --seed 9 --threads 2 --sequence_length 7", i);
        for (edit = OTHER_ACTIVATION; edit <= OTHER_TEMPERATURE; edit++) {
            assert_refused("eval j%d", i);
            assert_refused("eval j%d/checkpoints", i);
        }
    }
}

TEST(a_change_to_what_is_carried_is_noticed)
{
    train("j", TEXT);
    edit = NOTHING_CARRIED;
    assert_refused("predict j --text the");
}

TEST(an_option_that_changes_the_answers_is_named)
{
    train("j", IMAGES);
    assert_refused("eval j --gain 2");
    assert_non_null(strstr(output.data, "gain 1 -> 2"));
    assert_exits(0, "eval j --gain 2 --accept_changed_code");
    assert_exits(0, "train --job-dir j --num_epochs 2 --gain 2");
    assert_true(has_warned("j", "best no longer counts"));
}

TEST(stale_weights_may_begin_more_training_but_not_answer)
{
    train("j", IMAGES);
    edit = OTHER_ACTIVATION;
    assert_refused("train --load_path j --job-dir scored --only_evaluates");
    assert_exits(0, "train --load_path j --job-dir tuned");
    assert_true(has_warned("tuned", "training on from them"));
    assert_exits(0, "eval tuned");
}

TEST(a_resume_is_refused_unless_accepted_and_that_holds_once)
{
    train("j", IMAGES);
    edit = OTHER_ACTIVATION;
    assert_refused("train --job-dir j --num_epochs 2");
    assert_false(nn_exists("j/export/2"));
    assert_exits(0, "train --job-dir j --num_epochs 2 --accept_changed_code");
    assert_true(has_warned("j", "best no longer counts"));
    assert_exits(0, "eval j");
    edit = UNEDITED;
    assert_refused("eval j");
    assert_refused("train --job-dir j --num_epochs 3");
}

TEST(another_loss_spoils_no_prediction_but_ends_the_earlier_best)
{
    train("j", IMAGES);
    edit = OTHER_LOSS;
    assert_exits(0, "predict j --text 2222222299999999");
    assert_exits(0, "train --job-dir j --num_epochs 2");
    assert_true(has_warned("j", "loss has changed"));
    cJSON *summary = nn_read_summary("j");
    assert_true(nn_json_number(nn_json_get(summary, "best"), "value") > 1); /* twice ln 2 or so */
    cJSON_Delete(summary);
}

RUN_TESTS(CASE(every_kind_of_model_notices_an_edit_and_nothing_less),
          CASE(a_change_to_what_is_carried_is_noticed),
          CASE(an_option_that_changes_the_answers_is_named),
          CASE(stale_weights_may_begin_more_training_but_not_answer),
          CASE(a_resume_is_refused_unless_accepted_and_that_holds_once),
          CASE(another_loss_spoils_no_prediction_but_ends_the_earlier_best))
