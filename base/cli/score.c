/* Scores given architectures with a search's shared weights, as the search scored its candidates.
 */
#include <string.h>

#include "base/cli/cli.h"
#include "base/model/architecture.h"
#include "base/search/strategy.h"
#include "base/storage/storage.h"
#include "base/training/monitor.h"

typedef NN_ARRAY(int *) Architectures;

/* Numbers that are all below 10 may be written as one word. */
static void read_line(const ArchitectureSearch *s, const char *line, const char *place, int *values)
{
    GivenArchitecture given;
    Buffer spaced = {0};
    bool is_word = s->decisions > 1 && !line[strspn(line, "0123456789")];
    for (const char *c = line; *c; c++)
        nn_appendf(&spaced, "%c%s", *c, is_word ? " " : "");
    if (strchr(line, '='))
        nn_architecture_from_text(line, place, &given);
    else
        nn_architecture_from_numbers(nn_buffer_text(&spaced), place, &given);
    if (nn_ok())
        nn_fit_architecture(s->space, &given, values);
    nn_free_given(&given);
    nn_buffer_free(&spaced);
}

static Architectures read_list(const ArchitectureSearch *s, const char *path)
{
    Architectures list = {0};
    Buffer text = {0};
    Path local = nn_fetched(path);
    char *rest = nn_ok() && nn_read_text(local.text, &text) ? text.data : NULL;
    for (int number = 1; rest && nn_ok(); number++) {
        char *line = strsep(&rest, "\n");
        line += strspn(line, " \t");
        for (size_t size = strlen(line); size && strchr(" \t", line[size - 1]); size--)
            line[size - 1] = '\0';
        if (!*line || *line == '#')
            continue;
        NN_PUSH(list, nn_copy_architecture(s, NULL));
        read_line(s, line, nn_phrase("%s:%d", path, number).text, list.items[list.count - 1]);
    }
    if (!list.count)
        nn_bad_input("%s: expected an architecture on each line, but there is none", path);
    nn_buffer_free(&text);
    return list;
}

static void print_score(ArchitectureSearch *s, int *values)
{
    KnownNetwork network = {values, .latency = NAN};
    Metrics metrics;
    nn_count_costs(s, &network);
    if (s->max_latency > 0)
        network.latency = nn_measure_latency(s, values);
    Pass pass = nn_begin_pass(NN_EVALUATE);
    nn_score_network(s, values, NN_QUICK_SCORE, &metrics);
    nn_end_pass(pass);
    if (!nn_ok())
        return;
    network.metric[NN_QUICK_SCORE] = nn_monitored_value(s, &metrics);
    cJSON *json = cJSON_CreateObject();
    cJSON_AddItemToObject(json, "choices", nn_choices_json(s->space, values));
    cJSON_AddNumberToObject(json, "reward", nn_reward_of(s, &network, NN_QUICK_SCORE));
    if (s->plan->log_probability)
        cJSON_AddNumberToObject(json, "log_probability",
                                s->plan->log_probability(s->state, s, values));
    cJSON_AddNumberToObject(json, "parameters", network.parameters);
    cJSON_AddNumberToObject(json, "flops", network.flops);
    if (s->max_latency > 0)
        cJSON_AddItemToObject(json, "latency", nn_json_float(network.latency));
    nn_print_json(nn_add_metrics_to(json, &metrics));
    fflush(stdout);
}

static void score_list(Run *run, const char *path)
{
    ArchitectureSearch *s = run->experiment->search;
    run->only_scoring = false; /* which would leave `monitor` out */
    nn_apply_monitor(run);
    run->only_scoring = true;
    Architectures list = read_list(s, path);
    for (int64_t i = 0; i < list.count; i++) {
        if (nn_ok())
            print_score(s, list.items[i]);
        free(list.items[i]);
    }
    free(list.items);
}

int nn_score_command(Invocation *call)
{
    Config own;
    if (!nn_take_flags(call, &own, NULL, NULL) || !nn_expect_words(call, 2, 2)) {
        if (call->wants_help)
            puts("\nEach line of FILE is an architecture: \"op=k3 skips=0,2\", or the candidates' "
                 "numbers in order.\nOptions are those of the search, such as --score_batches.");
        return 0;
    }
    nn_aim_at_saved(call);
    Experiment e;
    Run run = {0};
    if (nn_configure(&e, call->registry, &call->flags, NN_FOR_SCORING) && nn_open_data(&e) &&
        nn_build_model(&e) &&
        (nn_is_open(e.network.space) ||
         nn_bad_input("%s is no search among a model's choices; `trellis eval` scores it",
                      call->words.items[0])) &&
        nn_setup_run(&run, &e, true))
        score_list(&run, call->words.items[1]);
    nn_close_run(&run);
    nn_close_experiment(&e);
    return 0;
}
