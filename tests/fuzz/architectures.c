/* Every way to write an architecture. */
#include "base/model/architecture.h"
#include "models/enas/cell.h"
#include "models/enas/macro.h"
#include "models/enas/micro.h"
#include "tests/fuzz/harness.h"

static bool feed_cell(const uint8_t *bytes, size_t size)
{
    Cell cell;
    put("sample.json", bytes, size);
    for (int node = cell_read("sample.json", &cell) ? cell.nodes - 1 : 0; node > 0; node--)
        require(cell.parent[node] >= 0 && cell.parent[node] < node, "a node reads an earlier one");
    return conclude("sample");
}

static bool seed_cell(Buffer *out, int variant)
{
    return seed_among(
        out, variant,
        (const char *[]){
            "{\"-1\":[[0,\"tanh\"]],\"-2\":[[0,\"tanh\"]],\"0\":[[1,\"ReLU\"]],\"1\":[[2,\"avg\"]],\"2\":[[3,\"h[t]\"]]}",
            NULL});
}

/* Declares choices, as a model's `build` would with that architecture given. */
static bool build_choices(SearchSpace *space)
{
    Network network = {.space = space};
    Builder *b = nn_root_builder(&network);
    nn_new_choice(b, "op", "skip", "k3");
    nn_new_input(b, "input", 3);
    nn_new_subset(b, "skips", 3);
    for (int64_t i = nn_ok() && nn_close_choices(space) ? space->sizes.count - 1 : -1; i >= 0; i--)
        require(space->values.items[i] >= 0 && space->values.items[i] < space->sizes.items[i],
                "each decision is in range");
    nn_free_network(&network);
    nn_free_search_space(space);
    return conclude("sample");
}

static bool feed_architecture(const uint8_t *bytes, size_t size)
{
    SearchSpace space = {0};
    put("sample.json", bytes, size);
    nn_read_architecture("sample.json", "net", &space.given);
    return build_choices(&space);
}

static bool seed_architecture(Buffer *out, int variant)
{
    return seed_among(
        out, variant,
        (const char *[]){
            "{\"format_version\":1,\"model\":\"net\",\"choices\":{\"op\":\"k3\",\"input\":2,\"skips\":[0,2]}}",
            NULL});
}

static bool feed_choices(const uint8_t *bytes, size_t size)
{
    SearchSpace space = {0};
    char *text = nn_copy_span(size ? (const char *)bytes : "", size);
    if (strchr(text, '='))
        nn_architecture_from_text(text, "sample", &space.given);
    else
        nn_architecture_from_numbers(text, "sample", &space.given);
    free(text);
    return build_choices(&space);
}

static bool seed_choices(Buffer *out, int variant)
{
    return seed_among(out, variant, (const char *[]){"op=k3 input=2 skips=0,2", "1 2 1 0 1", NULL});
}

/* Only declares the weights. */
static bool builds_from_arc(const BaseModel *model, const char *text)
{
    Cnn *cnn = nn_alloc(1, model->info.size);
    *cnn = (Cnn){.fixed_arc = text, .num_layers = 3, .width = 2, .search_width = 2};
    SearchSpace space = {0};
    Network network = {.space = &space};
    nn_architecture_from_numbers(text, "fixed_arc", &space.given);
    model->build(cnn, nn_root_builder(&network),
                 &(DataSpec){.input = NN_SHAPE(8, 8, 1), .classes = 2});
    for (int64_t i = 0; nn_ok() && nn_close_choices(&space) && i < space.values.count; i++)
        require(space.values.items[i] == strtol(space.given.numbers.items[i], NULL, 10) &&
                    space.values.items[i] < space.sizes.items[i],
                "each number is its choice's candidate");
    nn_free_search_space(&space);
    nn_free_network(&network);
    free(cnn);
    return conclude("fixed_arc");
}

static bool feed_fixed_arc(const uint8_t *bytes, size_t size)
{
    char *text = nn_copy_span((const char *)bytes, size);
    open_test_graph();
    bool is_macro = builds_from_arc(&enas_macro_model, text);
    bool is_micro = builds_from_arc(&enas_micro_model, text);
    require(!(is_macro && is_micro), "no string is of both spaces");
    close_test_graph();
    free(text);
    return is_macro || is_micro;
}

static bool seed_fixed_arc(Buffer *out, int variant)
{
    return seed_among(
        out, variant,
        (const char *[]){
            "0 3 1 4 0 1 5 1 0 1",
            "0 2 0 0 0 4 0 1 0 4 1 1 1 0 0 1 0 2 1 1 1 0 1 0 0 3 0 2 1 1 3 1 1 0 0 4 0 3 1 1",
            NULL});
}

const Target architecture_targets[] = {
    TARGET(cell), TARGET(architecture), TARGET(choices), TARGET(fixed_arc), {0}};
