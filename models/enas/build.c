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

/* From the first of: dag_path, the `cell` option, the saved weights, a search on this data. */
static bool choose_cell(Enas *m, const Builder *b, const DataSpec *data)
{
    const char *directory = nn_saved_directory(b);
    Path saved = nn_path("%s/" SAVED_CELL, directory ? directory : "");
    if (m->dag_path) {
        if (cell_read(m->dag_path, &m->chosen) && m->cell &&
            strcmp(m->cell, cell_text(&m->chosen).text) != 0)
            nn_warn("cell: it is not used, since dag_path is set too");
        return nn_ok();
    }
    if (m->cell)
        return cell_from_text(m->cell, &m->chosen) || nn_fail_in("cell");
    if (directory && !nn_exists(saved.text))
        return nn_bad_input("%s has derived no cell yet; give --dag_path, or run --mode derive",
                            directory);
    return directory ? cell_read(saved.text, &m->chosen) : enas_find_cell(m, data, &m->chosen);
}

static bool prepare_search(Enas *m, Builder *b)
{
    const char *directory = nn_saved_directory(b);
    Path saved = nn_path("%s/" SAVED_CELL, directory ? directory : "");
    if (m->dag_path)
        nn_warn("dag_path: a search does not use it; add --mode single to retrain that cell");
    nn_override_option(b, "cell", NULL);
    return !directory || !nn_exists(saved.text) || cell_read(saved.text, &m->chosen);
}

static bool choose_network(Enas *m, Builder *b, const DataSpec *data)
{
    const char *saved_mode = nn_saved_option(b, "mode");
    bool searches = m->mode == MODE_TRAIN || m->mode == MODE_DERIVE;
    bool loads_search = saved_mode && strcmp(saved_mode, "train") == 0;
    if (!saved_mode && (m->mode == MODE_DERIVE || m->mode == MODE_TEST))
        return nn_bad_input("mode: %s needs --load_path, the job directory of an earlier run",
                            searches ? "derive" : "test");
    if (searches && saved_mode && !loads_search)
        return nn_bad_input(
            "mode: this needs the weights of a search, but load_path names a retrain");
    m->shared = searches || (m->mode == MODE_TEST && loads_search);
    if (m->shared)
        nn_refuse_predictions(
            b, "these are a search's shared weights; retrain its cell with --mode single first");
    if (searches)
        return prepare_search(m, b);
    if (!choose_cell(m, b, data))
        return false;
    if (m->shared && m->chosen.nodes != m->num_blocks)
        return nn_bad_input("dag_path: the cell has %d nodes, but the search had %d",
                            m->chosen.nodes, m->num_blocks);

    /* The stored options then hold the cell itself, whatever becomes of its file. */
    m->current = m->chosen;
    nn_override_option(b, "cell", cell_text(&m->current).text);
    nn_override_option(b, "dag_path", NULL);
    nn_override_option(b, "num_blocks", nn_short_text("%d", m->current.nodes).text);
    Buffer file = cell_file_text(&m->current);
    nn_note_given(b, "cell", file.data, file.size);
    nn_buffer_free(&file);
    nn_info("Cell: %s", cell_text(&m->current).text);
    return true;
}

static void build_controller(Enas *m, Builder *b)
{
    Controller *c = &m->controller;
    *c = (Controller){m->num_blocks, m->controller_hid, m->tanh_c,
                      .temperature = m->softmax_temperature};
    const TextList *names = &m->shared_rnn_activations;
    if (names->count > ENAS_MAX_CHOICES)
        nn_bad_input("shared_rnn_activations: expected at most %d names", ENAS_MAX_CHOICES);
    for (int64_t i = 0; nn_ok() && i < names->count; i++)
        if ((c->activations[c->activation_count++] = cell_find_activation(names->items[i])) < 0)
            nn_bad_input("shared_rnn_activations: expected " CELL_ACTIVATION_NAMES ", got \"%s\"",
                         names->items[i]);
    controller_build(c, b);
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
    for (int node = 1; node < m->num_blocks; node++)
        for (int parent = 0; parent < node; parent++)
            if (m->shared || m->current.parent[node] == parent)
                m->edges[parent][node] =
                    nn_new_weight(b, nn_short_text("edge_%d_%d", parent, node).text,
                                  NN_SHAPE(2 * hidden, hidden), init);
    m->state = nn_new_state(b, "state", hidden);
    if (m->shared) {
        m->norm = nn_new_step_norm(b, "norm", hidden);
        build_controller(m, b);
    }
}

void enas_save(const void *self, const char *directory)
{
    const Enas *m = self;
    if (!m->chosen.nodes)
        return;
    Drawing picture = cell_draw(&m->chosen);
    cell_write(nn_path("%s/" SAVED_CELL, directory).text, &m->chosen);
    nn_write_svg(nn_path("%s/cell.svg", directory).text, &picture);
    nn_free_drawing(&picture);
}
