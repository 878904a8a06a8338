/* Which network the mode asks for, and its weights. */
#include <string.h>

#include "models/enas/enas.h"
#include "models/enas/latest.h"

#define SAVED_CELL "cell.json"

static bool check_options(const Enas *m)
{
    if (m->network_type != 0)
        return nn_bad_input("network_type: these weights are of a recurrent network");
    if (m->tie_weights && m->shared_hid != m->shared_embed)
        return nn_bad_input(
            "tie_weights: shared_hid (%d) and shared_embed (%d) must be equal; make them so, "
            "or set tie_weights to false",
            m->shared_hid, m->shared_embed);
    return true;
}

static Path saved_cell(const Builder *b)
{
    return nn_path("%s/" SAVED_CELL, nn_saved_directory(b) ? nn_saved_directory(b) : "");
}

/* From the first of: dag_path, the `cell` option, the saved weights, a search on this data. */
static bool find_cell(const Enas *m, const Builder *b, const DataSpec *data, Cell *cell)
{
    if (m->dag_path)
        return cell_read(m->dag_path, cell);
    if (m->cell)
        return cell_from_text(m->cell, cell) || nn_fail_in("cell");
    if (!nn_saved_directory(b))
        return enas_find_cell(m, data, cell);
    if (!nn_exists(saved_cell(b).text))
        return nn_bad_input("%s has derived no cell yet; give --dag_path, or run --mode derive",
                            nn_saved_directory(b));
    return cell_read(saved_cell(b).text, cell);
}

/* The stored options then hold the cell itself, whatever becomes of its file. */
static void record_cell(Enas *m, Builder *b, const char *source)
{
    CellText text = cell_text(&m->saved);
    if (source && m->cell && strcmp(m->cell, text.text) != 0)
        nn_warn("cell: it is not used, since %s is set too", source);
    nn_override_option(b, "cell", text.text);
    nn_override_option(b, "dag_path", NULL);
    nn_override_option(b, "num_blocks", nn_short_text("%d", m->saved.nodes).text);
    Buffer file = cell_file_text(&m->saved);
    nn_note_given(b, "cell", file.data, file.size);
    nn_buffer_free(&file);
    nn_info("Cell: %s", text.text);
}

/* All cells at once. To be tested, they run the one that was found or is named. */
static bool open_search(Enas *m, Builder *b, const DataSpec *data)
{
    m->shared = m->keeps_projections = true;
    nn_refuse_predictions(
        b, "these are a search's shared weights; retrain its cell with --mode single first");
    if (!space_open(&m->space, m->num_blocks, &m->shared_rnn_activations, &(Cell){0}))
        return false;
    space_declare(&m->space, b);
    if (m->mode != MODE_TEST) {
        if (m->dag_path || m->cell)
            nn_warn(
                "%s: a search does not use it; add --mode single to retrain that cell, or --mode test to score it with a search's weights",
                m->dag_path ? "dag_path" : "cell");
        nn_override_option(b, "dag_path", NULL);
        nn_override_option(b, "cell", NULL);
        return !nn_saved_directory(b) || !nn_exists(saved_cell(b).text) ||
               cell_read(saved_cell(b).text, &m->saved);
    }
    if (!find_cell(m, b, data, &m->saved))
        return false;
    if (m->saved.nodes != m->num_blocks)
        return nn_bad_input("dag_path: the cell has %d nodes, but the search had %d",
                            m->saved.nodes, m->num_blocks);
    record_cell(m, b, m->dag_path ? "dag_path" : NULL);
    return true;
}

/* One cell. An architecture stands in place of any other, and means that there is no search. */
static bool open_cell(Enas *m, Builder *b, const DataSpec *data)
{
    bool is_given = nn_is_fixed(b);
    Cell named = {0};
    if (is_given && m->dag_path)
        return nn_bad_input("dag_path and the architecture both give a cell; set only one of them");
    if ((!is_given || m->cell) && !find_cell(m, b, data, &named))
        return false;
    int nodes = is_given ? NN_MIN(nn_given_choices(b) / 2 + 1, ENAS_MAX_NODES) : named.nodes;
    if (!space_open(&m->space, nodes, &m->shared_rnn_activations, &named))
        return false;
    if (!is_given) {
        int numbers[ENAS_MAX_DECISIONS];
        space_numbers(&m->space, &named, numbers);
        nn_fix_architecture(b, numbers, space_decisions(&m->space));
    }
    space_declare(&m->space, b);
    m->fixed = m->saved = space_chosen_cell(&m->space);
    if (!nn_ok())
        return false;
    if (m->mode == MODE_TRAIN)
        nn_override_option(b, "mode", "single");
    record_cell(m, b, is_given ? "an architecture" : m->dag_path ? "dag_path" : NULL);
    return true;
}

static bool choose_network(Enas *m, Builder *b, const DataSpec *data)
{
    const char *saved_mode = nn_saved_option(b, "mode");
    bool loads_search = saved_mode && strcmp(saved_mode, "train") == 0;
    bool searches = m->mode == MODE_TRAIN || m->mode == MODE_DERIVE;
    bool tests_search = m->mode == MODE_TEST && loads_search;
    if (nn_is_fixed(b) && tests_search)
        return nn_bad_input("architecture: to test it with a search's weights, give its cell as "
                            "--dag_path or --cell, or use `trellis score`");
    if (nn_is_fixed(b))
        return open_cell(m, b, data);
    if (!saved_mode && (m->mode == MODE_DERIVE || m->mode == MODE_TEST))
        return nn_bad_input("mode: %s needs --load_path, the job directory of an earlier run",
                            searches ? "derive" : "test");
    if (searches && saved_mode && !loads_search)
        return nn_bad_input(
            "mode: this needs the weights of a search, but load_path names a retrain");
    return (searches || tests_search ? open_search : open_cell)(m, b, data);
}

void enas_build(void *self, Builder *b, const DataSpec *data)
{
    Enas *m = self;
    if (!check_options(m) || !choose_network(m, b, data))
        return;
    int hidden = m->shared_hid, words = data->classes;
    Init init = NN_UNIFORM(m->shared ? 0.025F : 0.04F);
    m->embedding = nn_new_weight(b, "embedding", NN_SHAPE(words, m->shared_embed), init);
    m->output.weight = m->tie_weights
                           ? m->embedding
                           : nn_new_weight(b, "output_weight", NN_SHAPE(words, hidden), init);
    m->output.bias = nn_new_weight(b, "output_bias", NN_SHAPE(words), init);

    /* Each of these holds the gate's rows, then the candidate's. */
    m->input.weight = nn_new_weight(b, "input_weight", NN_SHAPE(2 * hidden, m->shared_embed), init);
    m->input.bias = nn_new_weight(b, "input_bias", NN_SHAPE(2 * hidden), init);
    m->state_weight = nn_new_weight(b, "state_weight", NN_SHAPE(2 * hidden, hidden), init);
    for (int node = 1; node < m->space.nodes; node++)
        for (int parent = 0; parent < node; parent++)
            if (m->shared || m->fixed.parent[node] == parent)
                m->edges[parent][node] =
                    nn_new_weight(b, nn_short_text("edge_%d_%d", parent, node).text,
                                  NN_SHAPE(2 * hidden, hidden), init);
    m->state = nn_new_state(b, "state", hidden);
    if (m->shared)
        m->norm = nn_new_step_norm(b, "norm", hidden);
}

void enas_save(const void *self, const char *directory)
{
    const Enas *m = self;
    if (!m->saved.nodes)
        return;
    Drawing picture = cell_draw(&m->saved);
    cell_write(nn_path("%s/" SAVED_CELL, directory).text, &m->saved);
    nn_write_svg(nn_path("%s/cell.svg", directory).text, &picture);
    nn_free_drawing(&picture);
}
