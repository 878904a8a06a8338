/* Scoring and continuing texts. Each takes a lane, and reads its own words and then those that it
 * draws. The longest come first, so that a lane that is done simply drops off the end. */
#include <string.h>

#include "base/data/lanes.h"
#include "base/engine/predict.h"

enum { MOST_PROBABILITIES = 1 << 21 }; /* read back at once */

typedef struct {
    Request *request;
    NN_ARRAY(int32_t) ids;
    int64_t given, steps;
    double loss;
    Rng rng;
    cJSON *next_words;
} Text;

static int32_t draw(const float *p, int classes, float temperature, Rng *rng)
{
    int likeliest = 0;
    for (int id = 1; id < classes; id++)
        likeliest = p[id] > p[likeliest] ? id : likeliest;
    double total = 0;
    for (int id = 0; temperature > 0 && id < classes; id++)
        total += powf(p[id] / p[likeliest], 1 / temperature);
    double left = total * nn_random_unit(rng);
    for (int id = 0; temperature > 0 && id < classes; id++)
        if ((left -= powf(p[id] / p[likeliest], 1 / temperature)) < 0)
            return id;
    return likeliest;
}

/* `p` is what the model expects after the word at `step`. */
static void take_prediction(const DataSpec *data, Text *text, int64_t step, const float *p)
{
    if (step + 1 < text->given) {
        text->loss -= log(p[text->ids.items[step + 1]]);
        return;
    }
    if (step + 1 == text->given)
        nn_add_likeliest(text->next_words, "word", data, p, text->request->top);
    if (text->request->words)
        NN_PUSH(text->ids, draw(p, data->classes, text->request->temperature, &text->rng));
}

/* Runs the steps from `first` to `end`, and takes the predictions from `wanted` on. */
static void run_steps(const Experiment *e, Lanes *lanes, Text *texts, int64_t first, int64_t wanted,
                      int64_t end)
{
    int steps = (int)(end - first), count = lanes->count;
    int32_t *ids = nn_alloc((size_t)steps * (size_t)count, sizeof *ids);
    for (int i = 0; i < steps * count; i++)
        ids[i] = texts[i % count].ids.items[first + i / count];
    int64_t rows = (end - wanted) * count, classes = e->data.classes;
    float *p = nn_resize(NULL, (size_t)(rows * classes), sizeof *p);
    Pass pass = nn_begin_pass(NN_EVALUATE);
    Tensor all = nn_run_prediction(e, lanes, nn_ids(NN_SHAPE(steps, count), ids));
    nn_read(
        nn_rows(nn_reshape(all, NN_SHAPE(steps, -1)), (int)(wanted - first), (int)(end - wanted)),
        p);
    nn_end_pass(pass);
    for (int64_t row = 0; nn_ok() && row < rows; row++)
        take_prediction(&e->data, &texts[row % count], wanted + row / count, p + row * classes);
    free(p);
    free(ids);
}

static void run_recurrent(const Experiment *e, Text *texts, int count)
{
    Lanes lanes = {.network = &e->network, .count = count};
    for (int64_t step = 0, end; nn_ok() && step < texts[0].steps; step = end) {
        while (texts[lanes.count - 1].steps <= step)
            lanes.count--;
        int64_t affordable = NN_MAX(MOST_PROBABILITIES / e->data.classes / lanes.count, 1);
        end = step + NN_MIN(e->options.sequence_length, affordable);
        for (int i = 0; i < lanes.count; i++)
            end = NN_MIN(end, NN_MIN(texts[i].ids.count, texts[i].steps));
        run_steps(e, &lanes, texts, step, step, end);
    }
    lanes.count = count;
    nn_free_lanes(&lanes);
}

/* A model that carries nothing sees one window. The text is scored window by window, as in
 * evaluation, and each new word comes from the whole window before it. */
static void run_windows(const Experiment *e, Text *text)
{
    Lanes lanes = {.network = &e->network, .count = 1};
    int64_t window = e->options.sequence_length;
    for (int64_t first = 0; nn_ok() && first < text->given - 1; first += window)
        run_steps(e, &lanes, text, first, first, NN_MIN(first + window, text->given - 1));
    for (int64_t end = text->given; nn_ok() && end <= text->steps; end++)
        run_steps(e, &lanes, text, NN_MAX(end - window, 0), end - 1, end);
}

static int compare_lengths(const void *a, const void *b)
{
    int64_t one = ((const Text *)a)->steps, other = ((const Text *)b)->steps;
    return (one < other) - (one > other);
}

static cJSON *describe(const DataSpec *data, const Text *text)
{
    cJSON *answer = cJSON_CreateObject();
    cJSON_AddItemToObject(answer, "perplexity",
                          nn_json_float(exp(text->loss / (double)(text->given - 1))));
    cJSON_AddItemToObject(answer, "next_words", text->next_words);
    Buffer words = {0};
    for (int64_t i = text->given; i < text->ids.count; i++)
        nn_appendf(&words, "%s%s", words.size ? " " : "",
                   nn_class_name(data, text->ids.items[i]).text);
    if (text->request->words)
        cJSON_AddStringToObject(answer, "continuation", nn_buffer_text(&words));
    nn_buffer_free(&words);
    return answer;
}

bool nn_continue_texts(const Experiment *e, Request *const *requests, int count)
{
    Text *texts = nn_alloc((size_t)count, sizeof *texts);
    for (int i = 0; i < count; i++) {
        Request *request = requests[i];
        int64_t given = (int64_t)(request->input.size / sizeof(int32_t));
        texts[i] = (Text){request, .given = given, .steps = given + NN_MAX(request->words - 1, 0),
                          .rng.key = nn_mix_text(request->seed, "continuation"),
                          .next_words = cJSON_CreateArray()};
        for (int64_t j = 0; j < given; j++) {
            int32_t id = ((const int32_t *)request->input.data)[j];
            if (id < 0 || id >= e->data.classes)
                nn_bad_input("got the id %d, but there are only %d words", id, e->data.classes);
            NN_PUSH(texts[i].ids, id);
        }
    }
    qsort(texts, (size_t)count, sizeof *texts, compare_lengths);
    if (e->network.state_count)
        run_recurrent(e, texts, count);
    for (int i = 0; i < count; i++) {
        if (!e->network.state_count)
            run_windows(e, &texts[i]);
        texts[i].request->answer = describe(&e->data, &texts[i]);
        free(texts[i].ids.items);
    }
    free(texts);
    return nn_ok();
}
