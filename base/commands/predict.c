/* Prints one JSON line for each text or file. */
#include <limits.h>
#include <string.h>

#include "base/commands/commands.h"
#include "base/engine/predict.h"

typedef struct {
    const char *text;
    int words, top;
    float temperature;
    bool plain;
} PredictFlags;

static const Option options[] = {
    NN_TEXT(PredictFlags, text, NULL, "the input, instead of files"),
    NN_INT(PredictFlags, words, 20, "length of a language model's continuation", .max = 100000),
    NN_FLOAT(PredictFlags, temperature, 0.8,
             "randomness of the continuation; 0 takes the likeliest word"),
    NN_INT(PredictFlags, top, 5, "likeliest classes or next words to list", .min = 1, .max = 1000),
    NN_BOOL(PredictFlags, plain, false, "print only the continuation or the class, not JSON"),
    {0},
};

static void predict_one(Experiment *e, const PredictFlags *flags, const char *file,
                        const char *bytes, size_t size)
{
    Request request = {bytes, size, flags->top, flags->words, flags->temperature};
    cJSON *answer = nn_predict(e, request);
    if (!answer) {
        if (file)
            nn_fail_in("%s", file);
        return;
    }
    const char *brief = nn_json_text(answer, "continuation", nn_json_text(answer, "class", NULL));
    if (flags->plain && brief) {
        bool echoes = !file && e->data.sequence;
        printf("%s%s%s\n", echoes ? bytes : "", echoes ? " " : "", brief);
        cJSON_Delete(answer);
        return;
    }
    cJSON_AddStringToObject(answer, file ? "file" : "text", file ? file : bytes);
    nn_print_json(answer);
}

static void predict_all(Experiment *e, const PredictFlags *flags, const TextList *words)
{
    if (flags->text)
        predict_one(e, flags, NULL, flags->text, strlen(flags->text));
    for (int64_t i = 1; i < words->count && nn_ok(); i++) {
        Buffer content;
        if (nn_read_file(words->items[i], &content))
            predict_one(e, flags, words->items[i], content.data, content.size);
        nn_buffer_free(&content);
    }
}

int nn_predict_command(Invocation *call)
{
    PredictFlags flags = {0};
    Config own;
    Experiment experiment = {0};
    if (nn_take_flags(call, &own, options, &flags) &&
        nn_expect_words(call, flags.text ? 1 : 2, INT_MAX) &&
        nn_configure_saved(&experiment, call, NN_FOR_PREDICTING) && nn_build_model(&experiment) &&
        nn_can_predict(&experiment))
        predict_all(&experiment, &flags, &call->words);
    nn_close_experiment(&experiment);
    nn_free_config(&own);
    return 0;
}
