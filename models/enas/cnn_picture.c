/* The picture of a final network: the macro space's layers, or the micro space's two cells. */
#include "models/enas/macro.h"
#include "models/enas/micro.h"

#define PICTURE "network.svg"

static const float BOX_WIDTH = 92, BOX_HEIGHT = 24, ROW = 44, MARGIN = 28;
static const uint32_t LINE_COLOR = 0x57606A, PLAIN_COLOR = 0xE4E8EC;
static const uint32_t MACRO_COLORS[MACRO_OPS] = {0xB6DCFE, 0xD8F0C8, 0x8FC1F2,
                                                 0xB5E0A0, 0xFFD3A8, 0xE5D0F7};
static const uint32_t MICRO_COLORS[MICRO_OPS] = {0xD8F0C8, 0xB5E0A0, 0xFFD3A8, 0xE5D0F7, 0xF4F0D0};

static void draw_box(Drawing *drawing, Point at, const char *label, uint32_t color)
{
    nn_draw_box(drawing, at, BOX_WIDTH, BOX_HEIGHT, color);
    nn_draw_text(drawing, at, NN_ALIGN_CENTER, label);
}

static Point moved(Point at, float right, float down)
{
    return (Point){at.x + right, at.y + down};
}

static void connect(Drawing *drawing, Point from, Point to)
{
    nn_draw_arrow(drawing, moved(from, 0, BOX_HEIGHT / 2), moved(to, 0, -BOX_HEIGHT / 2 - 1),
                  LINE_COLOR);
}

/* Each output has an upright line of its own at `x`, and a dot where a later row reads it. */
static void draw_tap(Drawing *drawing, Point source, float x, Point reader)
{
    Point corner = {x, source.y}, tap = {x, reader.y};
    nn_draw_line(drawing, source, corner, LINE_COLOR, 1);
    nn_draw_line(drawing, corner, tap, LINE_COLOR, 1);
    nn_draw_box(drawing, tap, 6, 6, LINE_COLOR);
    nn_draw_arrow(drawing, tap, reader, LINE_COLOR);
}

static void finish(Drawing *drawing, const char *directory)
{
    nn_write_svg(nn_path("%s/" PICTURE, directory).text, drawing);
    nn_free_drawing(drawing);
}

static Point macro_output(int index)
{
    return (Point){MARGIN + BOX_WIDTH / 2, MARGIN + ROW * (float)index};
}

void macro_save_picture(const void *self, const char *directory)
{
    const Macro *m = self;
    if (!m->cnn.is_fixed)
        return;
    const float lane = 14, first_lane = 2 * MARGIN + BOX_WIDTH;
    int layers = m->cnn.num_layers;
    Drawing drawing = {.width = (int)(first_lane + lane * (float)layers),
                       .height = (int)(macro_output(layers + 1).y + MARGIN)};
    draw_box(&drawing, macro_output(0), "stem", PLAIN_COLOR);
    for (int i = 0; i < layers; i++) {
        Point at = macro_output(i + 1);
        int op = nn_chosen(m->layers[i].op);
        connect(&drawing, macro_output(i), at);
        NN_EACH_CHOSEN (j, m->layers[i].skips)
            draw_tap(&drawing, moved(macro_output(j), BOX_WIDTH / 2, 7),
                     first_lane + lane * (float)j, moved(at, BOX_WIDTH / 2 + 1, -5));
        draw_box(&drawing, at, macro_op_names[op], MACRO_COLORS[op]);
    }
    connect(&drawing, macro_output(layers), macro_output(layers + 1));
    draw_box(&drawing, macro_output(layers + 1), "head", PLAIN_COLOR);
    finish(&drawing, directory);
}

/* A row is a node: a lane for each node on the left, then its two ops, whose sum it is. */
static void draw_cell(Drawing *drawing, const Design *design, float left, const char *title)
{
    static const char *const inputs[MICRO_INPUTS] = {"two back", "previous"};
    const float lane = 14, boxes = left + lane * MICRO_NODES + MARGIN + BOX_WIDTH / 2;
    Point ends[MICRO_NODES]; /* where each node's value leaves */
    Point at = {boxes, MARGIN};
    nn_draw_text(drawing, at, NN_ALIGN_CENTER, title);
    for (int node = 0; node < MICRO_NODES; node++) {
        at.y += ROW;
        for (int i = 0; node >= MICRO_INPUTS && i < MICRO_BRANCHES; i++) {
            Branch branch = design->branches[node][i];
            int from = nn_chosen(branch.input), op = nn_chosen(branch.op);
            draw_tap(drawing, ends[from], left + lane * (float)from,
                     moved(at, -BOX_WIDTH / 2 - 1, 0));
            draw_box(drawing, at, micro_op_names[op], MICRO_COLORS[op]);
            at.y += BOX_HEIGHT + 2;
        }
        const char *label = node < MICRO_INPUTS ? inputs[node] : "add";
        draw_box(drawing, at, nn_short_text("%d: %s", node, label).text, PLAIN_COLOR);
        ends[node] = moved(at, -BOX_WIDTH / 2, 0);
    }
    at.y += ROW;
    for (int node = 0; node < MICRO_NODES; node++)
        if (micro_is_loose(design, node))
            draw_tap(drawing, ends[node], left + lane * (float)node,
                     moved(at, -BOX_WIDTH / 2 - 1, 0));
    draw_box(drawing, at, "concat", PLAIN_COLOR);
    drawing->width = (int)(boxes + BOX_WIDTH / 2 + MARGIN);
    drawing->height = (int)(at.y + MARGIN);
}

void micro_save_picture(const void *self, const char *directory)
{
    const Micro *m = self;
    if (!m->cnn.is_fixed)
        return;
    Drawing drawing = {0};
    for (int kind = 0; kind < MICRO_KINDS; kind++)
        draw_cell(&drawing, &m->designs[kind], (float)drawing.width + MARGIN,
                  nn_short_text("%s cell", micro_kind_names[kind]).text);
    finish(&drawing, directory);
}
