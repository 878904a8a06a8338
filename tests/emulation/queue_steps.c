/* Steps that the host does not wait for give the bits of those that it does, skipped updates
 * included. test_emulated.sh runs it. */
#include <math.h>

#include "base/train.h"
#include "tests/support/support.h"

enum { STEPS = 14 };

static const BaseModel *healthy;
static unsigned broken_steps; /* a bit for each */

static Output forward(const void *self, const Batch *batch)
{
    Output output = healthy->forward(self, batch);
    if (nn_training()) {
        output.loss =
            nn_scale(output.loss, broken_steps >> nn_step(nn_current_run()) & 1 ? NAN : 1);
        nn_log("twice", nn_scale(nn_detach(output.loss), 2));
    }
    return output;
}

static uint64_t mix_state(Run *run)
{
    uint64_t bits = nn_mix((uint64_t)run->state.step, (uint64_t)run->state.skipped_updates);
    const Network *network = &run->experiment->network;
    for (int64_t i = 0; i < network->weights.count; i++) {
        Tensor weight = network->weights.items[i].tensor;
        float *values = read_values(weight);
        bits = nn_mix_bytes(bits, values, (size_t)nn_count(weight) * sizeof *values);
        free(values);
    }
    for (int64_t i = 0; i < run->optimizers.count; i++) {
        const Optimizer *optimizer = &run->optimizers.items[i]->optimizer;
        for (int64_t j = 0; j < optimizer->weights.count; j++)
            bits = nn_mix(bits, (uint64_t)optimizer->weights.items[j].updates);
    }
    for (int64_t i = 0; i < run->kept.count; i++)
        if (strcmp(run->kept.items[i].name, "diverged") == 0)
            assert_int_equal(*(int64_t *)run->kept.items[i].values, run->state.skipped_updates);
    for (const char *const *name =
             (const char *[]){"loss", "twice", "grad_norm", "learning_rate", NULL};
         *name; name++)
        bits = nn_mix_bytes(bits, &nn_find_metric(&run->state.pending, *name)->sum, sizeof(double));
    return bits;
}

/* The bits of the run, or of its error. */
static uint64_t train(const char *model_name, const char *options, bool runs_ahead)
{
    const NamedModel *named = nn_registry.models;
    while (strcmp(named->name, model_name) != 0)
        named++;
    BaseModel model = *(healthy = named->model);
    model.forward = forward;
    NamedModel models[] = {*named, {0}};
    models->model = &model;
    Registry registry = nn_registry;
    registry.models = models;

    Session s;
    Settings flags = flags_from("--model %s %s --device cuda --verbosity error --warmup_steps 99",
                                model_name, options);
    assert_ok(nn_prepare_run(&s.run, &s.experiment, &registry, &flags));
    s.run.ahead.is_allowed = runs_ahead;
    int queued = 0;
    for (int step = 0; step < STEPS && nn_run_step(&s.run); step++)
        queued += s.run.ahead.earlier.optimizer != NULL;
    assert_true(runs_ahead ? queued > 1 : queued == 0);
    uint64_t bits = nn_conclude_all_steps(&s.run)
                        ? mix_state(&s.run)
                        : nn_mix_text((uint64_t)s.run.state.step, nn_error_message());
    assert_int_equal(s.run.has_diverged, !nn_ok());
    assert_true(s.run.state.skipped_updates > 1);
    nn_clear_error();
    close_session(&s);
    nn_free_settings(&flags);
    return bits;
}

static void compare(const char *model, const char *options)
{
    if (train(model, options, false) != train(model, options, true))
        fail_msg("not waiting changes the result of %s %s", model, options);
}

#define RESNET                                                                                     \
    "--dataloader random_images --image_side 4 --batch_size 2 --blocks 1 --width 2 --stages 1 "
#define SEARCH                                                                                           \
    "--dataloader random_tokens --vocabulary_size 20 --sequence_length 3 --batch_size 2 --shared_hid 4 " \
    "--shared_embed 4 --controller_hid 4 --num_blocks 4 --shared_max_step 11 --controller_max_step 1 "

TEST(skipped_updates_leave_the_same_weights_statistics_states_and_logs)
{
    broken_steps = 1 << 2 | 1 << 6 | 1 << 7 | 1 << 10 | 1 << (STEPS - 1);
    compare("resnet", RESNET "--optimizer muon --average_decay 0.9");
    compare("enas", SEARCH "--optimizer adam --learning_rate 0.1");
}

TEST(a_run_that_diverges_ends_at_the_same_step)
{
    broken_steps = ~0U << 4;
    compare("resnet", RESNET "--max_skipped_updates 2");
}

RUN_TESTS(CASE(skipped_updates_leave_the_same_weights_statistics_states_and_logs),
          CASE(a_run_that_diverges_ends_at_the_same_step))
