/* ENAS against PyTorch in double precision; tests/bench/torch_reference.py wrote the files. */
#include "base/formats/safetensors.h"
#include "models/enas/enas.h"
#include "tests/support/support.h"

/* As docs/performance.md states. The order of float32 sums alone moves one case by 1e-5. */
static const double TOLERANCE = 3e-5;

static const StoredTensor *stored(const Safetensors *file, const char *prefix, const char *name)
{
    return nn_find_stored(file, nn_short_text("%s%s", prefix, name).text);
}

/* Frees `actual`. Returns the largest error, relative to the largest expected value. */
static double compare(float *actual, const StoredTensor *expected)
{
    const float *values = expected->data;
    double error = 0, largest = 0;
    for (int64_t i = 0; i < nn_shape_count(expected->shape); i++) {
        assert_true(isfinite(actual[i]));
        error = fmax(error, fabs((double)actual[i] - values[i]));
        largest = fmax(largest, fabs((double)values[i]));
    }
    free(actual);
    if (!(error <= TOLERANCE * largest))
        fail_msg("%s is off by %g of %g", expected->name, error, largest);
    return error / largest;
}

static Cell cell_of(const cJSON *about)
{
    Cell cell = {0};
    const cJSON *activation = nn_json_get(about, "activations")->child;
    for (const cJSON *parent = nn_json_get(about, "parents")->child; parent;
         parent = parent->next) {
        cell.parent[cell.nodes] = parent->valueint;
        cell.activation[cell.nodes++] = cell_find_activation(activation->valuestring);
        activation = activation->next;
    }
    return cell;
}

static void check_golden(const char *name)
{
    Safetensors file;
    assert_ok(nn_open_safetensors(
        project_file(nn_path("tests/fixtures/golden/%s.safetensors", name).text).text, &file));
    cJSON *about = cJSON_Parse(nn_json_text(file.metadata, "case", ""));
    Cell cell = cell_of(about);
    cell_write("cell.json", &cell);
    Session s;
    assert_ok(open_session(
        &s,
        "--model enas --dataloader random_tokens --vocabulary_size 37 --shared_hid 13 "
        "--shared_embed 13 --batch_size 3 --num_blocks %d --carry %s %s",
        cell.nodes, nn_json_text(about, "carry", ""),
        cJSON_IsTrue(nn_json_get(about, "search")) ? "" : "--mode single --dag_path cell.json"));
    Enas *m = nn_model(&s.run);
    m->fixed = cell;
    const Network *network = &s.experiment.network;
    for (const Weight *w = network->weights.items;
         w < network->weights.items + network->weights.count; w++)
        if (stored(&file, "weight.", w->name))
            set_weight(w->tensor, stored(&file, "weight.", w->name)->data);

    Pass pass = nn_begin_pass(NN_GRADIENTS);
    Lanes lanes = {network, .count = 3};
    Batch batch = {.lanes = &lanes};
    nn_carry(&batch, m->state, nn_floats(NN_SHAPE(3, 13), stored(&file, "", "state")->data));
    Tensor tokens = nn_ids(NN_SHAPE(5, 3), stored(&file, "", "tokens")->data);
    batch = nn_make_batch(&lanes, tokens,
                          nn_ids(NN_SHAPE(5, 3), stored(&file, "", "targets")->data), 15);
    Tensor loss = nn_forward(&s.run, &batch).loss;
    nn_backward(loss);
    assert_ok(true);
    double worst = compare(read_values(loss), stored(&file, "expected.", "loss"));
    batch = nn_make_batch(&lanes, tokens, NN_NONE, 15);
    worst = fmax(worst, compare(read_values(nn_state(&batch, m->state)),
                                stored(&file, "expected.", "state")));
    int64_t compared = 0;
    for (const Weight *w = network->weights.items;
         w < network->weights.items + network->weights.count; w++) {
        const StoredTensor *expected = stored(&file, "expected.grad.", w->name);
        assert_int_equal(expected != NULL, nn_weight_grad(w->tensor) != NULL);
        if (expected)
            worst = fmax(worst, compare(read_gradient(w->tensor), expected));
        compared += expected != NULL;
    }
    assert_int_equal(2 * compared + 5, file.tensors.count);
    print_message("%s: largest relative error %.1e\n", name, worst);
    nn_end_pass(pass);
    nn_free_lanes(&lanes);
    close_session(&s);
    cJSON_Delete(about);
    nn_close_safetensors(&file);
}

#define GOLDEN(name)                                                                               \
    TEST(name)                                                                                     \
    {                                                                                              \
        check_golden(#name);                                                                       \
    }

GOLDEN(search_4_nodes)
GOLDEN(search_average_carry)
GOLDEN(fixed_12_nodes)
GOLDEN(fixed_clipped_state)

RUN_TESTS(CASE(search_4_nodes), CASE(search_average_carry), CASE(fixed_12_nodes),
          CASE(fixed_clipped_state))
