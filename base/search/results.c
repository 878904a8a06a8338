/* What a search leaves: the architecture, every candidate, and the front of quality against cost.
 */
#include "base/core/remote.h"
#include "base/formats/axes.h"
#include "base/formats/csv.h"
#include "base/jobs/job.h"
#include "base/model/architecture.h"
#include "base/search/strategy.h"

enum { WIDTH = 760, HEIGHT = 460, LEFT = 84, RIGHT = 32, TOP = 44, BOTTOM = 60, DOT = 6 };
enum { FLOAT_DIGITS = 7, ALL_DIGITS = 15, TELLING_STEPS = 16 };
static const uint32_t OTHER_COLOR = 0xB8B8B8, FRONT_COLOR = 0x0072B2, WINNER_COLOR = 0xD55E00;

/* The front's cost is the one that the budget is about, and otherwise FLOPs. */
static double cost_of(const ArchitectureSearch *s, const KnownNetwork *network, const char **title)
{
    if (s->max_latency > 0) {
        *title = "latency in ms";
        return network->latency;
    }
    bool by_parameters = s->max_parameters > 0 && s->max_flops == 0;
    *title = by_parameters ? "parameters" : "multiply-adds";
    return by_parameters ? network->parameters : network->flops;
}

static double cost(const ArchitectureSearch *s, const KnownNetwork *network)
{
    const char *title;
    return cost_of(s, network, &title);
}

/* Higher is better. */
static double quality(const ArchitectureSearch *s, const KnownNetwork *network)
{
    double metric = network->metric[NN_QUICK_SCORE];
    return !isfinite(metric) ? -INFINITY : s->run->plan.maximize ? metric : -metric;
}

/* From the cheapest on, each better than all that cost no more. */
static KnownNetworks find_front(const ArchitectureSearch *s)
{
    KnownNetworks front = {0};
    for (;;) {
        double reached = front.count ? quality(s, front.items[front.count - 1]) : -INFINITY;
        KnownNetwork *next = NULL;
        for (int64_t i = 0; i < s->entries.count; i++) {
            KnownNetwork *n = s->entries.items[i];
            if (quality(s, n) > reached &&
                (!next || cost(s, n) < cost(s, next) ||
                 (cost(s, n) == cost(s, next) && quality(s, n) > quality(s, next))))
                next = n;
        }
        if (!next)
            return front;
        NN_PUSH(front, next);
    }
}

static ShortText metric_name(const ArchitectureSearch *s)
{
    const char *name = s->run->plan.metric;
    return nn_short_text("%s%s", nn_split_of_metric(name) == NN_NO_SPLIT ? "valid_" : "", name);
}

static void append_number(Buffer *out, int digits, double value)
{
    if (isfinite(value))
        nn_appendf(out, "%.*g", digits, value);
    nn_appendf(out, ",");
}

static bool write_table(const ArchitectureSearch *s, const char *name,
                        const KnownNetworks *networks)
{
    Buffer out = {0};
    nn_append_csv_field(&out, metric_name(s).text);
    nn_appendf(&out, ",reward,parameters,flops,latency,choices\n");
    for (int64_t i = 0; i < networks->count; i++) {
        const KnownNetwork *network = networks->items[i];
        append_number(&out, FLOAT_DIGITS, network->metric[NN_QUICK_SCORE]);
        append_number(&out, FLOAT_DIGITS, nn_reward_of(s, network, NN_QUICK_SCORE));
        append_number(&out, ALL_DIGITS, network->parameters);
        append_number(&out, ALL_DIGITS, network->flops);
        append_number(&out, FLOAT_DIGITS, network->latency);
        char *choices = nn_architecture_text(s->space, network->values);
        nn_append_csv_field(&out, choices);
        nn_appendf(&out, "\n");
        free(choices);
    }
    nn_write_text(nn_path("%s/%s", nn_job_directory(s->run), name).text, out.data);
    nn_buffer_free(&out);
    return nn_ok();
}

static Point place_of(const ArchitectureSearch *s, const KnownNetwork *network, Axis x, Axis y)
{
    return (Point){nn_place(x, cost(s, network)), nn_place(y, network->metric[NN_QUICK_SCORE])};
}

static void draw_dots(Drawing *drawing, const ArchitectureSearch *s, KnownNetworks networks,
                      const Axis *axes, float size, uint32_t color)
{
    for (int64_t i = 0; i < networks.count; i++)
        if (quality(s, networks.items[i]) > -INFINITY)
            nn_draw_box(drawing, place_of(s, networks.items[i], axes[0], axes[1]), size, size,
                        color);
}

static bool write_plot(const ArchitectureSearch *s, const KnownNetworks *front)
{
    double low[] = {INFINITY, INFINITY}, high[] = {-INFINITY, -INFINITY};
    for (int64_t i = 0; i < s->entries.count; i++) {
        const KnownNetwork *network = s->entries.items[i];
        double values[] = {cost(s, network), network->metric[NN_QUICK_SCORE]};
        for (int j = 0; quality(s, network) > -INFINITY && j < NN_COUNT(values); j++) {
            low[j] = fmin(low[j], values[j]);
            high[j] = fmax(high[j], values[j]);
        }
    }
    Axis axes[] = {nn_value_axis(low[0], high[0], LEFT, WIDTH - RIGHT),
                   nn_value_axis(low[1], high[1], HEIGHT - BOTTOM, TOP)};
    Drawing drawing = {WIDTH, .height = HEIGHT};
    nn_draw_ticks(&drawing, axes[0], axes[1]);
    nn_draw_ticks(&drawing, axes[1], axes[0]);
    const char *title;
    cost_of(s, s->winner, &title);
    nn_draw_text(&drawing, (Point){(LEFT + WIDTH - RIGHT) / 2.0F, HEIGHT - 20}, NN_ALIGN_CENTER,
                 title);
    nn_draw_text(&drawing, (Point){16, 18}, NN_ALIGN_LEFT,
                 nn_phrase("%s with shared weights. Blue: the front. Orange: the result.",
                           metric_name(s).text)
                     .text);
    draw_dots(&drawing, s, s->entries, axes, DOT, OTHER_COLOR);
    for (int64_t i = 1; i < front->count; i++)
        nn_draw_line(&drawing, place_of(s, front->items[i - 1], axes[0], axes[1]),
                     place_of(s, front->items[i], axes[0], axes[1]), FRONT_COLOR, 2);
    draw_dots(&drawing, s, *front, axes, DOT + 2, FRONT_COLOR);
    KnownNetwork *winner = s->winner;
    draw_dots(&drawing, s, (KnownNetworks){&winner, 1, 1}, axes, 2 * DOT, WINNER_COLOR);
    nn_write_svg(nn_path("%s/front.svg", nn_job_directory(s->run)).text, &drawing);
    nn_free_drawing(&drawing);
    return nn_ok();
}

static Buffer training_command(const ArchitectureSearch *s)
{
    Path job = nn_public_path(nn_job_directory(s->run));
    /* The options of a run that only selects would select again. */
    Path trained =
        s->run->plan.epoch_steps ? job : nn_public_path(s->experiment->saved_directory.text);
    Buffer command = {0};
    nn_appendf(&command, "trellis train --config ");
    nn_append_shell_word(&command, nn_path("%s/" NN_JOB_CONFIG, trained.text).text);
    nn_appendf(&command, " --architecture ");
    nn_append_shell_word(&command, nn_path("%s/" NN_ARCHITECTURE_FILE, job.text).text);
    return command;
}

/* Nothing in it depends on where or when the search ran, unless a latency does. */
static cJSON *winner_json(const ArchitectureSearch *s)
{
    const KnownNetwork *winner = s->winner;
    cJSON *json = nn_architecture_json(s->space, winner->values, s->experiment->options.model);
    cJSON_AddNumberToObject(json, "parameters", winner->parameters);
    cJSON_AddNumberToObject(json, "flops", winner->flops);
    if (s->max_latency > 0)
        cJSON_AddItemToObject(json, "latency", nn_json_float(winner->latency));
    return json;
}

static void warn_of_a_tie(const ArchitectureSearch *s)
{
    bool all_tie = s->entries.count > 1 && !s->plan->log_probability;
    for (int64_t i = 1; all_tie && i < s->entries.count; i++)
        all_tie = quality(s, s->entries.items[i]) == quality(s, s->entries.items[0]) &&
                  nn_reward_of(s, s->entries.items[i], NN_QUICK_SCORE) ==
                      nn_reward_of(s, s->entries.items[0], NN_QUICK_SCORE);
    if (all_tie)
        nn_warn(
            "all %ld networks have the same %s, so the cheapest were preferred; train longer%s%s",
            (long)s->entries.count, metric_name(s).text,
            nn_quick_score_is_full(s) ? "" : ", raise score_batches",
            s->model->metric ? "" : ", or monitor another metric");
}

/* After a few passes only, it may have been that no network needed the choice. */
static void warn_of_idle_choices(const ArchitectureSearch *s)
{
    Buffer names = {0};
    for (int64_t i = 0; i < s->space->choices.count; i++) {
        const ChoiceSpec *choice = s->space->choices.items[i];
        if (nn_has_alternatives(choice) && !s->space->is_asked.items[choice->first])
            nn_appendf(&names, "%s, ", choice->name);
    }
    if (names.size && s->run->state.step - s->run->first_step >= TELLING_STEPS)
        nn_warn("`forward` never asked what was chosen for %sso the scores say nothing of that",
                names.data);
    nn_buffer_free(&names);
}

bool nn_write_search_results(const ArchitectureSearch *s)
{
    const KnownNetwork *winner = s->winner;
    KnownNetworks front = find_front(s);
    if (write_table(s, "candidates.csv", &s->entries) && write_table(s, "front.csv", &front) &&
        (!front.count || write_plot(s, &front)))
        nn_write_architecture(nn_job_directory(s->run), winner_json(s), s->space, winner->values);
    free(front.items);
    if (!nn_ok())
        return false;
    char *choices = nn_architecture_text(s->space, winner->values);
    Buffer command = training_command(s);
    nn_info("Found, among %ld networks: %s", (long)s->entries.count, choices);
    nn_info(
        "It has %.0f parameters and %.0f multiply-adds%s. Its scores here are with shared weights",
        winner->parameters, winner->flops,
        s->max_latency > 0 ? nn_short_text(", and takes %.3g ms", winner->latency).text : "");
    warn_of_a_tie(s);
    warn_of_idle_choices(s);
    s->run->next_step = nn_phrase("To train the network that was found: %s", command.data);
    nn_buffer_free(&command);
    free(choices);
    return true;
}
