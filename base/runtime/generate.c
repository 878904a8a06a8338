/* Perplexity and autoregressive generation, for a batch of texts. Each text takes a lane, and reads
 * its prompt and then the tokens that it samples. They are sorted longest first, so a finished text
 * drops off the end of the batch and no padding is needed. */
#include <math.h>
#include <string.h>

#include "base/input/lanes.h"
#include "base/input/vocabulary.h"
#include "base/ops/kv_cache.h"
#include "base/runtime/predict.h"

enum { MOST_PROBABILITIES = 1 << 21 }; /* read back at once */
enum { TURN_STEPS = 64 };              /* before other requests get theirs */
enum { CACHED_STEPS = 256 };           /* at once, since each has a probability for every token */

struct Text {
    Request *request;
    NN_ARRAY(int32_t) ids;
    int64_t given, steps, done;
    float *states[NN_MAX_STATES]; /* on the host, between turns; NULL for zeros */
    KvCache cache;                /* likewise parked there */
    int64_t cached_from;          /* the step that the cache begins with */
    double loss;
    Rng rng;
    cJSON *next_words;
    Decoder decoder;
    Buffer continuation;
    bool has_stopped; /* at a stop token */
};

/* The tokenizer's own tokens that end this text. */
static TokenIds ends_of(const Text *text)
{
    const Tokenizer *tokenizer = text->decoder.vocabulary.tokenizer;
    return tokenizer && !text->request->ignore_eos ? tokenizer->ends : (TokenIds){0};
}

static void stream_news(Text *text)
{
    TextStream *stream = &text->request->stream;
    if (!stream->take || text->continuation.size <= stream->taken)
        return;
    stream->take(stream->context, text->request, text->continuation.data + stream->taken);
    stream->taken = text->continuation.size;
}

static void add_token(Text *text, int32_t id)
{
    TokenIds ends = ends_of(text);
    text->has_stopped = text->request->has_stop_token && id == text->request->stop_token;
    for (int64_t i = 0; i < ends.count; i++)
        text->has_stopped |= id == ends.items[i];
    if (text->has_stopped) {
        text->steps = text->done;
        return;
    }
    NN_PUSH(text->ids, id);
    nn_decode_token(&text->decoder, id, &text->continuation);
    stream_news(text);
}

/* `p` is what the model expects after the next word; if the word after that is given, only of it.
 */
static void take_prediction(const DataSpec *data, Text *text, const float *p)
{
    int64_t step = text->done++;
    if (step + 1 < text->given) {
        text->loss -= log((double)*p);
        return;
    }
    if (step + 1 == text->given)
        nn_add_likeliest(text->next_words, "word", data, p, text->request->top);
    if (text->request->words)
        add_token(text, nn_sample_token(p, data->classes, text->request->sampling, &text->rng));
}

/* Runs each text's next `fresh` steps, with the `again` before them as context. */
static void run_steps(const Experiment *e, Lanes *lanes, Text *const *texts, int64_t again,
                      int64_t fresh)
{
    int steps = (int)(again + fresh), count = lanes->count;
    int32_t *ids = nn_alloc((size_t)steps * (size_t)count, sizeof *ids);
    for (int i = 0; i < steps * count; i++)
        ids[i] = texts[i % count]->ids.items[texts[i % count]->done - again + i / count];
    int64_t rows = fresh * count, classes = e->data.classes;
    float *p = nn_resize(NULL, (size_t)(rows * classes), sizeof *p), *next = p;
    Pass pass = nn_begin_pass(NN_EVALUATE);
    const float *all = nn_data(nn_run_prediction(e, lanes, nn_ids(NN_SHAPE(steps, count), ids)));
    for (int64_t row = 0; nn_ok() && row < rows; row++) {
        const Text *text = texts[row % count];
        int64_t after = text->done + row / count + 1, size = after < text->given ? 1 : classes;
        const float *from = all + (again * count + row) * classes +
                            (after < text->given ? text->ids.items[after] : 0);
        e->device->download(e->device, next, from, (size_t)size * sizeof *p);
        next += size;
    }
    nn_wait();
    nn_end_pass(pass);
    next = p;
    for (int64_t row = 0; nn_ok() && row < rows; row++) {
        Text *text = texts[row % count];
        int64_t size = text->done + 1 < text->given ? 1 : classes;
        take_prediction(&e->data, text, next);
        next += size;
    }
    free(p);
    free(ids);
}

static void load_states(const Experiment *e, Lanes *lanes, int lane, const Text *text)
{
    for (int i = 0; i < e->network.state_count && text->states[i] && nn_carried(lanes, i); i++) {
        size_t width = (size_t)e->network.states[i].width;
        e->device->upload(e->device, nn_carried(lanes, i) + lane * width, text->states[i],
                          width * sizeof(float));
    }
}

static void keep_states(const Experiment *e, Lanes *lanes, int lane, Text *text)
{
    for (int i = 0; nn_ok() && i < e->network.state_count; i++) {
        size_t width = (size_t)e->network.states[i].width;
        text->states[i] = nn_resize(text->states[i], width, sizeof(float));
        e->device->download(e->device, text->states[i], nn_carried(lanes, i) + lane * width,
                            width * sizeof(float));
    }
    e->device->synchronize(e->device);
}

static int64_t steps_left(const Text *text)
{
    return text->steps - text->done;
}

/* Of those, the ones whose words are known. */
static int64_t steps_ready(const Text *text)
{
    return NN_MIN(text->ids.count, text->steps) - text->done;
}

static void run_together(const Experiment *e, Text *const *texts, int count)
{
    Lanes lanes = {.network = &e->network, .count = count};
    for (int i = 0; i < count; i++)
        load_states(e, &lanes, i, texts[i]);
    for (int64_t taken = 0, steps; nn_ok() && steps_left(texts[0]) && taken < TURN_STEPS;
         taken += steps) {
        while (!steps_left(texts[lanes.count - 1]))
            lanes.count--;
        steps = NN_MIN(e->options.sequence_length,
                       NN_MAX(MOST_PROBABILITIES / e->data.classes / lanes.count, 1));
        for (int i = 0; i < lanes.count; i++)
            steps = NN_MIN(steps, steps_ready(texts[i]));
        if (!steps) /* one has stopped in the middle of the batch; the next turn does without it */
            break;
        run_steps(e, &lanes, texts, 0, steps);
    }
    for (int i = 0; i < count; i++)
        if (steps_left(texts[i]))
            keep_states(e, &lanes, i, texts[i]);
    lanes.count = count;
    nn_free_lanes(&lanes);
}

static int64_t window_of(const Experiment *e)
{
    return e->network.context_length ? e->network.context_length : e->options.sequence_length;
}

/* Adds steps to the cache, for their keys alone. */
static void refill_cache(const Experiment *e, Lanes *lanes, const int32_t *ids, int steps)
{
    Pass pass = nn_begin_pass(NN_EVALUATE);
    nn_run_prediction(e, lanes, nn_ids(NN_SHAPE(steps, 1), ids));
    nn_end_pass(pass);
}

/* A cache spares a model the steps that it has seen, until the window moves: then every step has
 * another context than it had, so its keys are of no more use. Returns the steps that it ran. */
static int64_t run_with_cache(const Experiment *e, Text *text, int64_t seen, int64_t fresh)
{
    if (text->cached_from != text->done - seen)
        nn_empty_cache(&text->cache);
    text->cached_from = text->done - seen;
    int64_t missing = seen - text->cache.length, again = missing;
    Lanes lanes = {.network = &e->network, .count = 1, .cache = &text->cache};
    for (; nn_ok() && again >= CACHED_STEPS; again -= CACHED_STEPS)
        refill_cache(e, &lanes, text->ids.items + text->done - again, CACHED_STEPS);
    fresh = NN_MIN(fresh, CACHED_STEPS - again);
    if (nn_ok())
        run_steps(e, &lanes, &text, again, fresh);
    nn_free_lanes(&lanes);
    return missing + fresh;
}

/* A model that attends or convolves over its context window is scored window by window, as in
 * evaluation. If it carries nothing, each new word comes from the whole window before it. Returns
 * the steps that it ran. */
static int64_t run_window(const Experiment *e, Text *text)
{
    int64_t window = window_of(e), seen = text->done % window;
    int64_t fresh = NN_MIN(window - seen, steps_ready(text)), scored = text->given - 1 - text->done;
    if (!e->network.state_count && text->ids.count > window) {
        seen = scored > 0 ? seen : window - 1;
        fresh = scored > 0 ? NN_MIN(fresh, scored) : 1;
    }
    if (e->uses_cache)
        return run_with_cache(e, text, seen, fresh);
    Lanes lanes = {.network = &e->network, .count = 1};
    load_states(e, &lanes, 0, text);
    run_steps(e, &lanes, &text, seen, fresh);
    if (text->done % window == 0)
        keep_states(e, &lanes, 0, text);
    nn_free_lanes(&lanes);
    return seen + fresh;
}

static void run_alone(const Experiment *e, Text *text)
{
    text->cache.capacity = (int)NN_MIN(window_of(e), text->steps);
    nn_unpark_cache(&text->cache);
    /* A turn that rebuilds a cache still gets its steps. */
    int64_t taken =
        e->uses_cache && text->done < text->cache.capacity ? text->cache.length - text->done : 0;
    while (nn_ok() && steps_left(text) && taken < TURN_STEPS)
        taken += run_window(e, text);
    if (steps_left(text) && text->cache.length < text->cache.capacity)
        nn_park_cache(&text->cache);
    else
        nn_empty_cache(&text->cache);
}

static int compare_lengths(const void *a, const void *b)
{
    int64_t one = steps_left(*(Text *const *)a), other = steps_left(*(Text *const *)b);
    return (one < other) - (one > other);
}

/* Of the prompt's first tokens, those that lie outside the window of the token after it. */
static int64_t dropped_tokens(const Experiment *e, const Text *text)
{
    return e->network.state_count ? 0 : NN_MAX(text->given - window_of(e), 0);
}

static cJSON *describe(const Experiment *e, Text *text)
{
    cJSON *answer = cJSON_CreateObject();
    cJSON_AddItemToObject(answer, "perplexity",
                          nn_json_float(exp(text->loss / (double)(text->given - 1))));
    cJSON_AddItemToObject(answer, "next_words", text->next_words);
    text->next_words = NULL;
    if (dropped_tokens(e, text))
        cJSON_AddNumberToObject(answer, "dropped_tokens", (double)dropped_tokens(e, text));
    if (!text->request->words)
        return answer;
    nn_end_decoding(&text->decoder, &text->continuation);
    stream_news(text);
    cJSON_AddStringToObject(answer, "continuation", text->continuation.data);
    if (text->request->has_stop_token || ends_of(text).count)
        cJSON_AddStringToObject(answer, "finish_reason", text->has_stopped ? "stop" : "length");
    return answer;
}

static Text *begin_text(const DataSpec *data, Request *request)
{
    Text *text = nn_alloc(1, sizeof *text);
    int64_t given = (int64_t)(request->input.size / sizeof(int32_t));
    *text = (Text){request,
                   .given = given,
                   .steps = given + NN_MAX(request->words - 1, 0),
                   .rng.key = nn_mix_text(request->seed, "continuation"),
                   .next_words = cJSON_CreateArray(),
                   .decoder.vocabulary = nn_vocabulary(data, NULL)};
    for (int64_t i = 0; i < given; i++) {
        int32_t id = ((const int32_t *)request->input.data)[i];
        if (id < 0 || id >= data->classes)
            nn_bad_input("got the id %d, but there are only %d words", id, data->classes);
        NN_PUSH(text->ids, id);
        if (data->tokenizer) /* subwords go on from the prompt, perhaps within a character */
            nn_decode_token(&text->decoder, id, &text->continuation);
    }
    nn_buffer_free(&text->continuation);
    return text;
}

void nn_free_text(Request *request)
{
    Text *text = request->text;
    if (!text)
        return;
    for (int i = 0; i < NN_MAX_STATES; i++)
        free(text->states[i]);
    nn_empty_cache(&text->cache);
    cJSON_Delete(text->next_words);
    nn_buffer_free(&text->continuation);
    free(text->ids.items);
    free(text);
    request->text = NULL;
}

bool nn_continue_texts(const Experiment *e, Request *const *requests, int count)
{
    NN_ARRAY(Text *) texts = {0};
    for (int i = 0; i < count; i++) {
        if (!requests[i]->answer && !requests[i]->text)
            requests[i]->text = begin_text(&e->data, requests[i]);
        if (requests[i]->text)
            NN_PUSH(texts, requests[i]->text);
    }
    if (e->is_recurrent && texts.count) {
        qsort(texts.items, (size_t)texts.count, sizeof *texts.items, compare_lengths);
        run_together(e, texts.items, (int)texts.count);
    }
    for (int64_t i = 0; !e->is_recurrent && i < texts.count; i++)
        run_alone(e, texts.items[i]);
    for (int64_t i = 0; i < texts.count; i++) {
        Request *request = texts.items[i]->request;
        if (nn_ok() && !steps_left(request->text))
            request->answer = describe(e, request->text);
        if (!nn_ok() || request->answer)
            nn_free_text(request);
    }
    free(texts.items);
    return nn_ok();
}
