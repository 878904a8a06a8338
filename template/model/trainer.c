/* my_model's trainer. It starts as plain supervised training; CHANGE marks what to make your own.
 * The engine calls `step`, and logs, evaluates, saves and resumes between calls: see base/train.h.
 */
#include "base/train.h"

typedef struct {
    double loss_smoothing;
    Stream *stream;
    Optimizer *optimizer;
    double smoothed_loss;
} Trainer;

static const Option options[] = {
    NN_FLOAT(Trainer, loss_smoothing, 0.9, "decay of the logged smoothed_loss", .max = 1),
    {0},
};

/* CHANGE: register streams, optimisers and values. Whatever is registered is saved. */
static void setup(void *self, Run *run)
{
    Trainer *t = self;
    const RunOptions *common = nn_options(run);
    if (common->accumulate_steps > 1)
        nn_bad_input("accumulate_steps: this trainer takes one batch a step");
    t->stream = nn_new_stream(run, "train", NN_TRAIN_SPLIT, common->train_batch_size);
    t->optimizer = nn_new_optimizer(run, "main", nn_optimizer_from(common), "");
    nn_keep(run, "smoothed_loss", &t->smoothed_loss, 1);
    nn_plan(run, (Plan){.epoch_steps = nn_sweep_length(t->stream)});
}

/* CHANGE: one step. nn_train_step does all of this, with accumulate_steps, in one call. */
static void step(void *self, Run *run)
{
    Trainer *t = self;
    Batch batch = nn_next_batch(t->stream);
    Output output = nn_forward(run, &batch);
    nn_backward(nn_is_none(output.penalty) ? output.loss : nn_add(output.loss, output.penalty));
    if (!nn_update(run, t->optimizer)) { /* the gradient was not finite */
        nn_drop_state(t->stream);
        return;
    }
    double loss = nn_value(output.loss), kept = nn_step(run) ? t->loss_smoothing : 0;
    t->smoothed_loss = kept * t->smoothed_loss + (1 - kept) * loss;
    nn_log("loss", loss);
    nn_log("smoothed_loss", t->smoothed_loss);
}

const BaseTrain my_model_trainer = {
    .info = {.help = "supervised training", .size = sizeof(Trainer), .options = options},
    .setup = setup,
    .step = step,
};
