#include "base/commands/launch/layout.h"

#include <ctype.h>
#include <string.h>

#include "base/commands/launch/launch.h"
#include "base/core/values.h"
#include "base/dist/team.h"

enum { MOST_PROCESSES = 4096 };

const Option nn_layout_options[] = {
    NN_INT(Layout, workers, -1,
           "besides the master; -1 makes a process for each GPU or slot, or two on the CPU",
           .min = -1, .max = MOST_PROCESSES),
    NN_INT(Layout, ps, 0, "parameter servers, for asynchronous training", .max = MOST_PROCESSES),
    NN_TEXT(Layout, gpus, NULL, "ids such as 0,2, or none; by default all"),
    NN_TEXT(Layout, hostfile, NULL, "machines to run on, a line of \"HOST slots=N\" for each",
            .path = NN_READ_PATH),
    {0},
};

static TextList split(const char *text, const char *separators)
{
    TextList words = {0};
    while (*(text += strspn(text, separators))) {
        size_t size = strcspn(text, separators);
        NN_PUSH(words, nn_copy_span(text, size));
        text += size;
    }
    return words;
}

/* Ids are nvidia-smi's, or count within the cards that a scheduler has set aside. */
static bool show_only(const char *list)
{
    const char *given = getenv("CUDA_VISIBLE_DEVICES");
    TextList ids = split(list, ", "), visible = split(given ? given : "", ",");
    Buffer chosen = {0};
    for (int64_t i = 0, id; nn_ok() && i < ids.count; i++) {
        if (!nn_parse_integer(ids.items[i], &id) || id < 0) {
            nn_bad_input("--gpus: expected ids such as 0,2, or none, got \"%s\"", list);
        } else if (given && id >= visible.count) {
            nn_bad_input(
                "--gpus: there is no GPU with the id %ld: ids count from 0 within CUDA_VISIBLE_DEVICES=%s",
                (long)id, given);
        } else {
            Path card = given ? nn_path(",%s,", visible.items[id]) : nn_path(",%ld,", (long)id);
            if (strstr(nn_buffer_text(&chosen), card.text))
                nn_bad_input("--gpus: %ld is listed twice", (long)id);
            nn_appendf(&chosen, "%s", card.text + (i > 0));
        }
    }
    if (nn_ok() && chosen.size) {
        if (!given)
            setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", true);
        setenv("CUDA_VISIBLE_DEVICES", nn_path("%.*s", (int)chosen.size - 2, chosen.data + 1).text,
               true);
    }
    /* CUDA stops at the first id that it lacks. With none, opening the device will say why. */
    int found = nn_ok() ? nn_count_cards() : 0;
    if (!ids.count || (found && found < ids.count))
        nn_bad_input("--gpus: there is no GPU with the id \"%s\"; `nvidia-smi -L` lists the ids",
                     ids.count ? ids.items[found] : "");
    nn_list_free(&ids);
    nn_list_free(&visible);
    nn_buffer_free(&chosen);
    return nn_ok();
}

static void read_host(const TextList *words, TextList *slots)
{
    int64_t count = 1;
    const char *host = words->items[0];
    if (!nn_is_host_name(strchr(host, '@') ? strchr(host, '@') + 1 : host))
        nn_bad_input("expected a host's name, got \"%s\"", host);
    for (int64_t i = 1; i < words->count; i++) {
        const char *word = words->items[i];
        bool is_count = strncasecmp(word, "slots=", strlen("slots=")) == 0;
        if (is_count ? !nn_parse_integer(strchr(word, '=') + 1, &count) || count < 1 ||
                           count > MOST_PROCESSES
                     : strncasecmp(word, "max", strlen("max")) != 0) /* Open MPI's max_slots */
            nn_bad_input("expected slots=N, with N from 1 to %d, got \"%s\"", MOST_PROCESSES, word);
    }
    while (nn_ok() && count--)
        nn_list_add(slots, host);
}

TextList nn_read_slots(const char *path)
{
    Buffer text;
    TextList slots = {0};
    nn_read_text(path, &text);
    char *rest = text.data;
    for (int number = 1; nn_ok() && rest; number++) {
        char *line = strsep(&rest, "\n");
        TextList words = split(strsep(&line, "#"), " \t");
        if (words.count)
            read_host(&words, &slots);
        if (!nn_ok())
            nn_fail_in("%s:%d", path, number);
        nn_list_free(&words);
    }
    if (!slots.count)
        nn_bad_input("%s lists no host", path);
    nn_buffer_free(&text);
    return slots;
}

TextList nn_visible_cards(void)
{
    const char *given = getenv("CUDA_VISIBLE_DEVICES");
    TextList cards = split(given ? given : "", ",");
    int count = NN_MAX(nn_count_cards(), 1);
    while (cards.count > count) /* CUDA stops at the first id that it lacks */
        free(cards.items[--cards.count]);
    for (int i = 0; !given && i < count; i++)
        NN_PUSH(cards, nn_format("%d", i));
    return cards;
}

int nn_choose_cards(const Layout *layout, Settings *flags)
{
    RunOptions asked = {0};
    bool is_asked = nn_peek_device(flags, &asked.device),
         refuses = layout->gpus && nn_same_name(layout->gpus, "none");
    if (is_asked && layout->gpus && refuses != (asked.device == NN_DEVICE_CPU))
        nn_bad_input("--gpus: it contradicts --device");
    if (nn_ok() && layout->gpus && !refuses)
        show_only(layout->gpus);
    bool on_gpus = layout->gpus ? !refuses
                   : is_asked   ? asked.device == NN_DEVICE_CUDA
                                : nn_count_cards() > 0;
    if (nn_ok() && !on_gpus && !is_asked && !refuses)
        nn_info("No GPU can be used here, so this runs on the CPU");
    nn_add_flag(flags, "device", on_gpus ? "cuda" : "cpu");
    return on_gpus ? NN_MAX(nn_count_cards(), 1) : 0;
}

bool nn_plan_layout(Layout *layout, Settings *flags)
{
    int cards = nn_choose_cards(layout, flags);
    TextList slots = nn_ok() && layout->hostfile ? nn_read_slots(layout->hostfile) : (TextList){0};
    if (layout->workers < 0)
        layout->workers = slots.count ? (int)NN_MAX(slots.count - 1 - layout->ps, 0)
                          : cards     ? cards - 1
                                      : 1;
    for (int rank = 0; slots.count && rank < nn_process_count(layout); rank++)
        nn_list_add(&layout->hosts, slots.items[rank % slots.count]);
    nn_list_free(&slots);
    if (nn_process_count(layout) > 1 && !nn_has_mpi())
        nn_open_wire(0); /* which says so */
    return nn_ok();
}

int nn_process_count(const Layout *layout)
{
    return 1 + layout->workers + layout->ps;
}

Path nn_layout_text(const Layout *layout)
{
    return nn_path("master, %d worker%s and %d ps", layout->workers,
                   layout->workers == 1 ? "" : "s", layout->ps);
}

bool nn_is_host_name(const char *text)
{
    bool is_name = *text && *text != '-';
    for (; *text; text++)
        is_name = is_name && (isalnum((unsigned char)*text) || strchr(".-_:", *text));
    return is_name;
}
