#include "base/model/renaming.h"

#include <string.h>

static const struct {
    const char *ours, *theirs, *old;
} endings[] = {
    {".scale", ".weight", ".gamma"},
    {".shift", ".bias", ".beta"},
    {".mean", ".running_mean", NULL},
    {".variance", ".running_var", NULL},
};

/* What follows the pattern in the name: nothing, or a dot and more. NULL unless it matches. */
static const char *match(const char *pattern, const char *name, int numbers[NN_MOST_NAME_NUMBERS])
{
    enum { MOST_DIGITS = 9 };
    for (int count = 0; *pattern; pattern++) {
        size_t size = *pattern == '#' ? strspn(name, "0123456789") : *pattern == *name;
        if (!size || size > MOST_DIGITS)
            return NULL;
        if (*pattern == '#' && count < NN_MOST_NAME_NUMBERS)
            numbers[count++] = (int)strtol(name, NULL, 10);
        name += size;
    }
    return !*name || *name == '.' ? name : NULL;
}

static ShortText fill(const char *pattern, const int *numbers, const char *ending)
{
    Buffer text = {0};
    for (int count = 0; *pattern; pattern++)
        if (*pattern == '#' && count < NN_MOST_NAME_NUMBERS)
            nn_appendf(&text, "%d", numbers[count++]);
        else
            nn_append(&text, pattern, 1);
    ShortText name = nn_short_text("%s%s", nn_buffer_text(&text), ending);
    nn_buffer_free(&text);
    return name;
}

int nn_their_names(const Family *family, const void *model, const char *ours,
                   TheirName found[NN_MOST_JOINED])
{
    int count = 0;
    for (const Rename *row = family->names; row->theirs && count < NN_MOST_JOINED; row++) {
        int numbers[NN_MOST_NAME_NUMBERS] = {0};
        const char *ending = row->ours ? match(row->ours, ours, numbers) : NULL, *old = NULL;
        if (!ending || (*ending && strchr(ending + 1, '.')))
            continue;
        for (int i = 0; i < NN_COUNT(endings); i++) {
            if (strcmp(ending, endings[i].ours) == 0) {
                ending = endings[i].theirs;
                old = endings[i].old;
            }
        }
        if (family->renumber && strchr(row->ours, '#'))
            family->renumber(model, numbers);
        found[count++] =
            (TheirName){fill(row->theirs, numbers, ending),
                        old ? fill(row->theirs, numbers, old) : (ShortText){""}, row->axes, row};
    }
    return count;
}

bool nn_is_skipped(const Family *family, const char *theirs)
{
    const char *prefix = family->optional_prefix ? family->optional_prefix : "";
    int numbers[NN_MOST_NAME_NUMBERS];
    for (const Rename *row = family->names; row->theirs; row++)
        if (!row->ours && (match(row->theirs, theirs, numbers) ||
                           (nn_starts_with(row->theirs, prefix) &&
                            match(row->theirs + strlen(prefix), theirs, numbers))))
            return true;
    return nn_ends_with(theirs, ".num_batches_tracked");
}
