/* A row for each group: a dot for each run, and a bar at the median. */
#include <math.h>

#include "base/formats/axes.h"
#include "base/verdict/verdict.h"

enum { WIDTH = 760, LEFT = 210, RIGHT = 110, TOP = 16, ROW = 48, BOTTOM = 52, DOT = 7 };
static const uint32_t OWN_COLOR = 0xD55E00, RIVAL_COLOR = 0x0072B2;

static Axis axis_of(const Results *results)
{
    double low = INFINITY, high = -INFINITY;
    for (int64_t i = 0; i < results->groups.count; i++) {
        const Group *group = &results->groups.items[i];
        for (int64_t j = 0; j < group->results.count; j++) {
            double value = group->results.items[j].test;
            low = isfinite(value) ? fmin(low, value) : low;
            high = isfinite(value) ? fmax(high, value) : high;
        }
    }
    return low <= high ? nn_value_axis(low, high, LEFT, WIDTH - RIGHT)
                       : nn_linear_axis(0, 1, LEFT, WIDTH - RIGHT);
}

static void draw_group(Drawing *drawing, const Group *group, Axis x, float y, uint32_t color)
{
    int diverged = 0;
    nn_draw_text(drawing, (Point){LEFT - 12, y}, NN_ALIGN_RIGHT, group->name.text);
    for (int64_t i = 0; i < group->results.count; i++) {
        double value = group->results.items[i].test;
        float offset = (float)(i % 3 - 1) * (DOT + 1); /* so that equal values stay apart */
        if (isfinite(value))
            nn_draw_box(drawing, (Point){nn_place(x, value), y + offset}, DOT, DOT, color);
        diverged += !isfinite(value);
    }
    if (diverged)
        nn_draw_text(drawing, (Point){x.to + 12, y}, NN_ALIGN_LEFT,
                     nn_short_text("%d diverged", diverged).text);
    float median = nn_place(x, nn_group_median(group));
    if (isfinite(median))
        nn_draw_line(drawing, (Point){median, y - 17}, (Point){median, y + 17}, 0, 2);
}

bool nn_draw_verdict(const char *path, const Results *results)
{
    int bottom = TOP + ROW * (int)results->groups.count;
    Drawing drawing = {WIDTH, .height = bottom + BOTTOM};
    Axis x = axis_of(results), y = {0, 1, (float)bottom, .to = TOP};
    nn_draw_ticks(&drawing, x, y);
    nn_draw_text(&drawing, (Point){(x.from + x.to) / 2, y.from + 36}, NN_ALIGN_CENTER,
                 nn_phrase("%s, %s is better: each run, and the median", results->test_metric,
                           results->maximize ? "higher" : "lower")
                     .text);
    for (int64_t i = 0; i < results->groups.count; i++)
        draw_group(&drawing, &results->groups.items[i], x, TOP + ROW * ((float)i + 0.5F),
                   i ? RIVAL_COLOR : OWN_COLOR);
    bool written = nn_write_svg(path, &drawing);
    nn_free_drawing(&drawing);
    return written;
}
