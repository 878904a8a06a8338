/* The faults that users of other ENAS programs met, and the model's options. */
#include "base/search/search.h"
#include "models/enas/enas.h"
#include "models/enas/gate_kernels.h"
#include "tests/support/support.h"

#define SMALL                                                                                         \
    "--model enas --shared_hid 8 --shared_embed 8 --controller_hid 16 --num_blocks 4 --batch_size 6 " \
    "--sequence_length 5 --dataloader random_tokens --vocabulary_size 23 --token_count 1009 "
#define SINGLE SMALL "--mode single --dag_path cell.json "
#define NO_DROPOUT "--shared_dropout 0 --shared_dropoute 0 --shared_dropouti 0 --shared_wdrop 0 "

static const Cell CELL = {4, {-1, 0, 0, 1}, {ENAS_IDENTITY, ENAS_TANH, ENAS_SIGMOID, ENAS_RELU}};

static void fill_weight(Tensor weight, float (*value)(int64_t))
{
    float *values = nn_alloc((size_t)nn_count(weight), sizeof *values);
    for (int64_t i = 0; i < nn_count(weight); i++)
        values[i] = value(i);
    set_weight(weight, values);
    free(values);
}

static float zero(int64_t i)
{
    return (float)(0 * i);
}

static float wavy(int64_t i)
{
    return sinf((float)(i * i));
}

static float huge(int64_t i)
{
    return 1e30F * wavy(i);
}

static void open_retrain(Session *s, const char *flags)
{
    cell_write("cell.json", &CELL);
    assert_ok(open_session(s, SINGLE "%s", flags));
    const Network *network = &s->experiment.network;
    for (int64_t i = 0; i < network->weights.count; i++)
        fill_weight(network->weights.items[i].tensor, wavy);
}

/* Of the first training batch. */
static Output first_batch(Session *s)
{
    Stream *stream = &s->run.streams.items[0]->stream;
    stream->position = 0;
    Batch batch = nn_next_batch(stream);
    return nn_forward(&s->run, &batch);
}

static float loss_in(Session *s, PassMode mode)
{
    Pass pass = nn_begin_pass(mode);
    float loss = nn_value(first_batch(s).loss);
    nn_end_pass(pass);
    return loss;
}

TEST(retraining_keeps_each_kind_of_dropout)
{
    static const char *const kinds[] = {"dropout", "dropoute", "dropouti", "wdrop"};
    for (int i = 0; i < NN_COUNT(kinds); i++) {
        Session s;
        open_retrain(&s, nn_phrase(NO_DROPOUT "--shared_%s 0.5", kinds[i]).text);
        float trained = loss_in(&s, NN_TRAIN), evaluated = loss_in(&s, NN_EVALUATE);
        assert_true(isfinite(trained) && trained != loss_in(&s, NN_TRAIN));
        assert_true(evaluated == loss_in(&s, NN_EVALUATE));
        close_session(&s);
    }
}

TEST(kept_projections_give_the_same_loss_and_follow_the_weights)
{
    Session s;
    assert_ok(open_session(&s, SMALL));
    Enas *m = nn_model(&s.run);
    m->fixed = CELL;
    assert_true(m->keeps_projections);
    const Tensor changed[] = {m->embedding, m->input.weight, m->input.bias};
    for (int i = 0; i < NN_COUNT(changed); i++) {
        float before = loss_in(&s, NN_EVALUATE);
        assert_non_null(nn_graph()->kept.result.start);
        fill_weight(changed[i], wavy);
        float kept = loss_in(&s, NN_EVALUATE);
        m->keeps_projections = false;
        assert_near(kept, loss_in(&s, NN_EVALUATE), 1e-5);
        assert_true(kept != before);
        m->keeps_projections = true;
    }
    close_session(&s);
}

TEST(each_penalty_counts_in_training_only)
{
    static const char *const kinds[] = {"activation", "temporal_activation", "norm_stabilizer"};
    for (int i = 0; i < NN_COUNT(kinds); i++) {
        float penalties[2];
        for (int amount = 1; amount <= 2; amount++) {
            Session s;
            open_retrain(&s, nn_phrase("--%s_regularization --%s_regularization_amount %d",
                                       kinds[i], kinds[i], amount)
                                 .text);
            Pass pass = nn_begin_pass(NN_EVALUATE);
            assert_true(nn_is_none(first_batch(&s).penalty));
            nn_end_pass(pass);
            pass = nn_begin_pass(NN_TRAIN);
            penalties[amount - 1] = nn_value(first_batch(&s).penalty);
            nn_end_pass(pass);
            assert_ok(nn_run_step(&s.run));
            close_session(&s);
        }
        assert_true(penalties[0] > 0);
        assert_near(penalties[1], 2 * penalties[0], 1e-5 * penalties[0]);
    }
}

TEST(the_position_carries_on_across_epochs_and_phases_follow_the_step)
{
    Session s;
    assert_ok(open_session(
        &s, SMALL
        "--shared_max_step 3 --controller_max_step 2 --shared_initial_step 1 --shared_num_sample 2"));
    static const int64_t weight_steps[] = {1, 2, 3, 4, 4, 4, 5, 6, 7, 7, 7, 8};
    for (int i = 0; i < NN_COUNT(weight_steps); i++) {
        assert_ok(nn_run_step(&s.run));
        assert_int_equal(s.run.streams.items[0]->stream.position, weight_steps[i]);
        assert_int_equal(s.run.streams.items[1]->stream.position, i + 1 - weight_steps[i]);
        assert_int_equal(nn_ends_epoch(&s.run, i + 1), i == 5 || i == 10);
    }
    close_session(&s);
}

TEST(candidates_are_ranked_on_the_same_batches_without_dropout)
{
    Session s;
    assert_ok(open_session(&s, SMALL "--derive_num_sample 30 --reward_c 0"));
    Enas *m = nn_model(&s.run);
    fill_weight(m->embedding, wavy);
    assert_ok(nn_run_evaluation(&s.run, NN_VALID_SPLIT));
    const ArchitectureSearch *search = s.experiment.search;
    const double *ppl = search->standings.metrics;
    assert_in_range(search->standings.count, 20, 30);
    assert_true(ppl[0] < ppl[search->standings.count - 1]);
    for (int i = 0; i < search->standings.count; i++) {
        m->fixed = space_cell(&m->space, search->entries.items[i]->values);
        if (i == 0)
            assert_memory_equal(&m->fixed, &m->saved, sizeof(Cell));
        Evaluation alone = nn_evaluate(&s.run, NN_VALID_SPLIT, 6, 3);
        assert_true(exp(alone.loss) == ppl[i] && alone.examples == 3 * 6 * 5);
        assert_true(i == 0 || ppl[i - 1] <= ppl[i]);
    }
    close_session(&s);
}

TEST(a_cell_costs_the_same_products_under_either_carry)
{
    static const char *const carries[] = {"last_node", "average"};
    for (int i = 0; i < NN_COUNT(carries); i++) {
        Session s;
        assert_ok(open_session(&s, SMALL "--carry %s", carries[i]));
        KnownNetwork cell = {.values = (int[]){0, 0, 1, 1, 2, 1, 3}};
        assert_ok(nn_count_costs(s.experiment.search, &cell));
        assert_near(cell.flops, 5 * (23 * 8 + (2 + 3) * 16 * 8), 0);
        close_session(&s);
    }
}

TEST(a_retrain_has_only_its_own_edges)
{
    Session s;
    open_retrain(&s, "--num_blocks 12");
    assert_int_equal(nn_parameter_count(&s.experiment.network),
                     23 * 8 + 23 + 16 + (2 + 3) * 16 * 8);
    close_session(&s);
    open_retrain(&s, "--tie_weights false --shared_embed 5");
    assert_int_equal(nn_parameter_count(&s.experiment.network),
                     23 * (5 + 8 + 1) + 16 * (5 + 1) + 4 * 16 * 8);
    assert_ok(nn_run_step(&s.run));
    close_session(&s);
}

TEST(a_uniform_model_scores_its_vocabulary_and_every_token_counts_once)
{
    static const int shapes[][2] = {{1, 35}, {7, 3}, {64, 35}, {64, 1}, {1009, 2}, {2000, 35}};
    for (int i = 0; i < NN_COUNT(shapes); i++) {
        Session s;
        open_retrain(&s, nn_phrase("--sequence_length %d", shapes[i][1]).text);
        const Enas *m = nn_model(&s.run);
        fill_weight(m->embedding, zero);
        /* With only a bias, the loss is a sum over the targets, whatever their order. */
        double expected = 0, total = 0;
        for (int word = 0; word < 23; word++)
            total += exp((double)wavy(word));
        for (int64_t index = 0; index < 1009; index++) {
            int32_t input, target;
            s.experiment.loader->loader->read(s.experiment.loader_state, NN_TEST_SPLIT, index,
                                              &(Rng){0},
                                              (Example){.input = &input, .target = &target});
            expected += (log(total) - wavy(target)) / 1009;
        }
        Evaluation result = nn_evaluate(&s.run, NN_TEST_SPLIT, shapes[i][0], 0);
        assert_int_equal(result.examples, 1009);
        assert_near(result.loss, expected, 5e-6);
        fill_weight(m->output.bias, zero);
        result = nn_evaluate(&s.run, NN_TEST_SPLIT, shapes[i][0], 0);
        assert_near(exp(result.loss), 23, 1e-4);
        assert_true(result.accuracy < 0.1); /* a tie is no hit */
        close_session(&s);
    }
}

static double tanh_share(const void *self, Measures network)
{
    (void)network;
    Cell cell = space_chosen_cell(&((const Enas *)self)->space);
    double share = 0;
    for (int node = 0; node < cell.nodes; node++)
        share += (double)(cell.activation[node] == ENAS_TANH) / cell.nodes;
    return share;
}

static double mean_reward(Session *s, int steps)
{
    s->run.state.pending.count = 0;
    for (int step = 0; step < steps; step++)
        assert_ok(nn_run_step(&s->run));
    return nn_mean_of(&s->run.state.pending, "reward");
}

TEST(a_controller_rewarded_for_tanh_picks_it_nearly_as_often_as_it_can)
{
    static const char *const rules[] = {"", "--entropy_mode regularizer --discount 0.5"};
    for (int i = 0; i < NN_COUNT(rules); i++) {
        Session s;
        assert_ok(open_session(&s, SMALL "--controller_lr 0.03 --shared_max_step 1 %s", rules[i]));
        Searchable search = enas_search;
        search.reward = tanh_share;
        s.experiment.search->model = &search;
        assert_near(mean_reward(&s, 10), 0.25, 0.2);
        mean_reward(&s, 290);
        assert_near(mean_reward(&s, 100), exp(2.5) / (exp(2.5) + 3 * exp(-2.5)), 0.04);
        close_session(&s);
    }
}

TEST(a_diverged_cell_earns_nothing_and_leaves_no_trace)
{
    Session s;
    assert_ok(open_session(
        &s, SMALL "--shared_rnn_activations identity --shared_max_step 1 --controller_max_step 1"));
    Enas *m = nn_model(&s.run);
    fill_weight(m->input.bias, huge);
    fill_weight(m->edges[0][1], huge);
    float *before = read_values(m->embedding);
    assert_ok(nn_run_step(&s.run) && nn_run_step(&s.run));
    float *after = read_values(m->embedding);
    assert_memory_equal(before, after, sizeof(float) * 23 * 8);
    assert_int_equal(s.run.state.skipped_updates, 1);
    assert_near(nn_mean_of(&s.run.state.pending, "reward"), 0, 0);

    fill_weight(m->input.bias, wavy);
    fill_weight(m->edges[0][1], wavy);
    assert_ok(nn_run_step(&s.run) && nn_run_step(&s.run) &&
              nn_run_evaluation(&s.run, NN_VALID_SPLIT));
    assert_int_equal(s.run.state.skipped_updates, 1);
    assert_true(nn_mean_of(&s.run.state.pending, "reward") > 1);
    assert_near(nn_mean_of(&s.run.evaluation, "diverged_cells"), 2, 0);
    free(before);
    free(after);
    close_session(&s);
}

TEST(warm_steps_take_no_more_memory)
{
    Session s;
    assert_ok(
        open_session(&s, SMALL "--shared_max_step 5 --controller_max_step 5 --num_blocks 12"));
    size_t reserved = 0;
    for (int step = 0; step < 40; step++) {
        assert_ok(nn_run_step(&s.run));
        assert_true(step < 10 || nn_graph()->pool.reserved == reserved);
        assert_int_equal(nn_graph()->temporaries.count, 0);
        reserved = nn_graph()->pool.reserved;
    }
    close_session(&s);
}

TEST(impossible_options_are_refused)
{
    static const char *const mistakes[][2] = {
        {"--shared_embed 9", "tie_weights"},
        {"--mode single", "dag_path"},
        {"--mode test", "--load_path"},
        {"--shared_rnn_activations gelu", "gelu"},
        {"--nesterov", "momentum"},
        {"--shared_dropout 1", "below 1"},
        {"--num_gpu 4", "--num_gpu"},
        {"--strategy darts", "mean of its leaves"},
        {"--monitor loss", "shared_valid_ppl"},
        {"--max_parameters 862", "the cheapest has 863"},
        {"--choices activation0=tanh --dag_path cell.json", "only one of them"},
        {"--choices activation0=tanh --mode test", "--load_path"},
        {"--choices activation0=tanh --mode derive", "nothing to select"},
    };
    for (int i = 0; i < NN_COUNT(mistakes); i++) {
        Session s;
        assert_false(open_session(&s, SMALL "%s", mistakes[i][0]));
        assert_error(NN_BAD_INPUT, mistakes[i][1]);
        close_session(&s);
    }
}

RUN_TESTS(CASE(retraining_keeps_each_kind_of_dropout), CASE(each_penalty_counts_in_training_only),
          CASE(the_position_carries_on_across_epochs_and_phases_follow_the_step),
          CASE(candidates_are_ranked_on_the_same_batches_without_dropout),
          CASE(kept_projections_give_the_same_loss_and_follow_the_weights),
          CASE(a_retrain_has_only_its_own_edges),
          CASE(a_cell_costs_the_same_products_under_either_carry),
          CASE(a_uniform_model_scores_its_vocabulary_and_every_token_counts_once),
          CASE(a_controller_rewarded_for_tanh_picks_it_nearly_as_often_as_it_can),
          CASE(a_diverged_cell_earns_nothing_and_leaves_no_trace),
          CASE(warm_steps_take_no_more_memory), CASE(impossible_options_are_refused))
