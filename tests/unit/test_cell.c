/* Cell files. */
#include "models/enas/cell.h"
#include "tests/support/support.h"

#define HEAD "{\"-1\": [[0, \"tanh\"]], \"-2\": [[0, \"tanh\"]], "

static const char EXAMPLE[] =
    "{\"4\": [[5, \"h[t]\"]], \"3\": [[4, \"avg\"]], \"1\": [[3, \"relu\"]],\r\n"
    "\"-2\": [[0, \"identity\"]], \"0\": [[2, \"Sigmoid\"], [1, \"identity\"]],"
    "\"2\": [[4, \"avg\"]], \"-1\": [[0, \"identity\"]]}";

TEST(keys_in_any_order_and_names_in_any_case)
{
    Cell cell;
    nn_write_text("c.json", nn_phrase("\xEF\xBB\xBF%s", EXAMPLE).text);
    assert_ok(cell_read("c.json", &cell));
    assert_string_equal(cell_text(&cell).text, "identity identity(0) sigmoid(0) ReLU(1)");
}

TEST(mistakes_are_named)
{
    static const char *const mistakes[][2] = {
        {HEAD "\"0\": [[1, \"tanh\"]], \"1\": [[2, \"tanh\"]], \"2\": [[1, \"tanh\"]]}",
         "node 2 feeds node 1: a cycle"},
        {HEAD "\"0\": [[0, \"tanh\"]]}", "cycle"},
        {HEAD "\"0\": [[1, \"gelu\"]], \"1\": [[2, \"avg\"]]}",
         "node 1 has the unknown activation \"gelu\""},
        {HEAD "\"0\": [[2, \"tanh\"]], \"2\": [[3, \"avg\"]]}", "node 1 is missing"},
        {HEAD "\"0\": [[1, \"tanh\"], [2, \"tanh\"]], \"1\": [[3, \"avg\"]]}", "node 2 is missing"},
        {HEAD "\"0\": [[1, \"tanh\"], [2, \"tanh\"]], \"1\": [[2, \"tanh\"]]}", "two parents"},
        {HEAD "\"0\": [[1, \"tanh\"], [2, \"avg\"]], \"1\": [[2, \"avg\"]]}", "not a leaf"},
        {HEAD "\"0\": [[1, \"avg\"]], \"0\": []}", "listed twice"},
        {HEAD "\"0\": [[99, \"tanh\"]]}", "limit"},
        {HEAD "\"0\": [1, \"tanh\"]}", "must look like"},
        {HEAD "\"zero\": []}", "\"zero\""},
        {HEAD "\"format_version\": 2}", "newer"},
        {HEAD "\n\"0\": [[1, \"avg\"]],}", "c.json:2"},
        {"{}", "node 0 is missing"},
        {"[]", "JSON object"},
        {"", "empty"},
    };
    for (int i = 0; i < NN_COUNT(mistakes); i++) {
        Cell cell;
        nn_write_text("c.json", mistakes[i][0]);
        assert_false(cell_read("c.json", &cell));
        assert_error(NN_BAD_INPUT, "c.json", mistakes[i][1]);
    }
}

static void check_round_trip_and_picture(const Cell *cell)
{
    Cell again;
    cJSON *json = cell_to_json(cell);
    assert_ok(cell_from_json(json, &again));
    assert_memory_equal(cell, &again, sizeof again);
    cJSON_Delete(json);
    assert_ok(cell_from_text(cell_text(cell).text, &again));
    assert_memory_equal(cell, &again, sizeof again);

    Drawing drawing = cell_draw(cell);
    int boxes = 0;
    for (const Figure *a = drawing.figures.items; a < drawing.figures.items + drawing.figures.count;
         a++) {
        if (a->kind != NN_FIGURE_BOX)
            continue;
        boxes++;
        assert_true(a->from.x >= 0 && a->to.x <= (float)drawing.width &&
                    a->to.y <= (float)drawing.height);
        for (const Figure *b = drawing.figures.items; b < a; b++)
            assert_true(b->kind != NN_FIGURE_BOX || a->from.y != b->from.y || a->to.x < b->from.x ||
                        b->to.x < a->from.x);
    }
    assert_int_equal(boxes, cell->nodes + 4);
    nn_free_drawing(&drawing);
}

TEST(every_cell_reads_back_and_draws_without_overlap)
{
    Rng rng = {.key = 6};
    for (int round = 0; round < 4 * ENAS_MAX_NODES; round++) {
        Cell cell = {.nodes = round % ENAS_MAX_NODES + 1};
        for (int node = 0; node < cell.nodes; node++) {
            cell.parent[node] = node ? (int)nn_random_below(&rng, node) : -1;
            cell.activation[node] = (int)nn_random_below(&rng, 4);
        }
        check_round_trip_and_picture(&cell);
    }
}

TEST(a_damaged_file_is_a_whole_cell_or_refused)
{
    Rng rng = {.key = 7};
    int read = 0;
    for (int round = 0; round < 5000; round++) {
        Buffer text = {0};
        nn_appendf(&text, "%s", EXAMPLE);
        mutate(&text, &rng);
        Cell cell;
        cJSON *json = nn_parse_json(text.data, text.size, "c.json");
        if (json && cell_from_json(json, &cell)) {
            check_round_trip_and_picture(&cell);
            read++;
        } else {
            assert_error(NN_BAD_INPUT, " ");
        }
        cJSON_Delete(json);
        text.size = 0;
        nn_appendf(&text, "tanh ReLU(0) sigmoid(1) identity(0)");
        mutate(&text, &rng);
        if (cell_from_text(nn_buffer_text(&text), &cell))
            check_round_trip_and_picture(&cell);
        else
            assert_error(NN_BAD_INPUT, "expected");
        nn_buffer_free(&text);
    }
    assert_true(read > 20);
}

RUN_TESTS(CASE(keys_in_any_order_and_names_in_any_case), CASE(mistakes_are_named),
          CASE(every_cell_reads_back_and_draws_without_overlap),
          CASE(a_damaged_file_is_a_whole_cell_or_refused))
