#include "base/core/patterns.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

enum { MOST_SUGGESTED = 4 };

bool nn_matches_parts(const char *pattern, const char *name)
{
    char *whole = nn_format("?(*.)%s?(.*)", pattern);
    bool matches = fnmatch(whole, name, FNM_EXTMATCH) == 0;
    free(whole);
    return matches;
}

TextList nn_split_patterns(const char *option, const char *text)
{
    TextList items = {0};
    for (const char *item = text; item; item = strchr(item, ',') ? strchr(item, ',') + 1 : NULL) {
        item += strspn(item, " ");
        size_t size = strcspn(item, ",");
        while (size && item[size - 1] == ' ')
            size--;
        if (size)
            NN_PUSH(items, nn_copy_span(item, size));
        else
            nn_bad_input("%s: \"%s\" has an empty pattern; in YAML, one with a ! needs quotes",
                         option, nn_excerpt(text).text);
    }
    return items;
}

/* To the nearest run of whole parts of the name. */
static int distance_to_parts(const char *pattern, const char *name)
{
    int least = INT_MAX;
    for (const char *first = name; *first; first++) {
        for (size_t size = 1; (first == name || first[-1] == '.') && first[size - 1]; size++) {
            if (first[size] && first[size] != '.')
                continue;
            char *parts = nn_copy_span(first, size);
            least = NN_MIN(least, nn_edit_distance(pattern, parts));
            free(parts);
        }
    }
    return least;
}

static void append_nearest(Buffer *out, const char *pattern, const TextList *names)
{
    int *distances = nn_alloc((size_t)names->count, sizeof *distances);
    for (int64_t i = 0; i < names->count; i++)
        distances[i] = distance_to_parts(pattern, names->items[i]);
    for (int shown = 0; shown < NN_MIN(names->count, MOST_SUGGESTED); shown++) {
        int64_t nearest = 0;
        for (int64_t i = 0; i < names->count; i++)
            nearest = distances[i] < distances[nearest] ? i : nearest;
        nn_appendf(out, "%s%s", shown ? ", " : "; the nearest are ", names->items[nearest]);
        distances[nearest] = INT_MAX;
    }
    free(distances);
}

bool nn_expect_match(const char *option, const char *pattern, const TextList *names,
                     const char *kind)
{
    for (int64_t i = 0; i < names->count; i++)
        if (nn_matches_parts(pattern, names->items[i]))
            return true;
    Buffer nearest = {0};
    append_nearest(&nearest, pattern, names);
    nn_bad_input("%s: \"%s\" matches no %s%s. `trellis check` lists the layers", option,
                 nn_excerpt(pattern).text, kind, nn_buffer_text(&nearest));
    nn_buffer_free(&nearest);
    return false;
}

static const char *without_negation(const char *pattern)
{
    return pattern + (*pattern == '!');
}

bool nn_check_patterns(const char *option, const char *text, const TextList *names,
                       const char *kind)
{
    TextList patterns = nn_split_patterns(option, text);
    for (int64_t i = 0; nn_ok() && i < patterns.count; i++)
        nn_expect_match(option, without_negation(patterns.items[i]), names, kind);
    nn_list_free(&patterns);
    return nn_ok();
}

bool nn_is_chosen_or(const char *text, const char *name, bool otherwise)
{
    TextList patterns = nn_split_patterns("a list of patterns", text);
    bool is_chosen = otherwise;
    for (int64_t i = 0; i < patterns.count; i++)
        if (nn_matches_parts(without_negation(patterns.items[i]), name))
            is_chosen = *patterns.items[i] != '!';
    nn_list_free(&patterns);
    return is_chosen;
}

bool nn_is_chosen(const char *text, const char *name)
{
    return nn_is_chosen_or(text, name, text && text[strspn(text, " ")] == '!');
}
