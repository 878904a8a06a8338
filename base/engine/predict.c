#include "base/engine/predict.h"

#include <limits.h>
#include <math.h>

#include "base/data/lanes.h"

bool nn_can_predict(const Experiment *e)
{
    if (e->network.why_no_predictions)
        return nn_bad_input("%s: %s", nn_short_path(e->options.load_path).text,
                            e->network.why_no_predictions);
    return e->loader->loader->parse ||
           nn_bad_input("the %s loader has no `parse`, so it cannot read new input",
                        e->loader->name);
}

static Path class_name(const DataSpec *data, int id)
{
    const TextList *names = &data->class_names.list;
    return id < names->count ? nn_path("%.4000s", names->items[id]) : nn_path("%d", id);
}

/* The likeliest class that ranks below `after`, which may be -1. Ties go by id. */
static int next_likeliest(const float *p, int classes, int after)
{
    int best = -1;
    for (int id = 0; id < classes; id++) {
        bool ranks_below = after < 0 || p[id] < p[after] || (p[id] == p[after] && id > after);
        if (ranks_below && (best < 0 || p[id] > p[best]))
            best = id;
    }
    return best;
}

static void add_likeliest(cJSON *list, const char *key, const DataSpec *data, const float *p,
                          int count)
{
    for (int id = -1; count-- > 0 && (id = next_likeliest(p, data->classes, id)) >= 0;) {
        cJSON *item = cJSON_CreateObject();
        cJSON_AddStringToObject(item, key, class_name(data, id).text);
        cJSON_AddNumberToObject(item, "probability", p[id]);
        cJSON_AddItemToArray(list, item);
    }
}

static int draw(const float *p, int classes, float temperature, Rng *rng)
{
    int likeliest = next_likeliest(p, classes, -1);
    double total = 0;
    for (int id = 0; temperature > 0 && id < classes; id++)
        total += pow((double)p[id] / p[likeliest], 1.0 / temperature);
    double left = total * nn_random_unit(rng);
    for (int id = 0; temperature > 0 && id < classes; id++)
        if ((left -= pow((double)p[id] / p[likeliest], 1.0 / temperature)) < 0)
            return id;
    return likeliest;
}

static Output run_model(const Experiment *e, Lanes *lanes, Tensor input, Tensor target)
{
    Batch batch = nn_make_batch(lanes, input, target, nn_dim(input, 0));
    return nn_ok() ? e->model->forward(e->model_state, &batch) : (Output){0};
}

/* Feeds the ids that have a successor; returns their mean loss. */
static double read_text(const Experiment *e, Lanes *lanes, const int32_t *ids, int64_t count)
{
    double total = 0;
    for (int64_t first = 0; first < count - 1 && nn_ok(); first += e->options.sequence_length) {
        Shape shape = NN_SHAPE((int)NN_MIN(e->options.sequence_length, count - 1 - first), 1);
        Pass pass = nn_begin_pass(NN_EVALUATE);
        Tensor input = nn_ids(shape, ids + first), target = nn_ids(shape, ids + first + 1);
        total += (double)nn_value(run_model(e, lanes, input, target).loss) * shape.dim[0];
        nn_end_pass(pass);
    }
    return total / (double)(count - 1);
}

static void read_next(const Experiment *e, Lanes *lanes, int32_t id, float *p)
{
    Pass pass = nn_begin_pass(NN_EVALUATE);
    Tensor prediction = run_model(e, lanes, nn_ids(NN_SHAPE(1, 1), &id), NN_NONE).prediction;
    if (nn_is_none(prediction) || nn_count(prediction) != e->data.classes)
        nn_fail("without targets, the model's forward must return a probability for each word");
    nn_read(prediction, p);
    nn_end_pass(pass);
}

static void continue_text(const Experiment *e, Lanes *lanes, const Buffer *input, Request request,
                          cJSON *answer)
{
    const DataSpec *data = &e->data;
    const int32_t *ids = (const int32_t *)input->data;
    int64_t count = (int64_t)(input->size / sizeof *ids);
    cJSON_AddNumberToObject(answer, "perplexity", exp(read_text(e, lanes, ids, count)));
    float *p = nn_alloc((size_t)data->classes, sizeof *p);
    read_next(e, lanes, ids[count - 1], p);
    add_likeliest(cJSON_AddArrayToObject(answer, "next_words"), "word", data, p, request.top);

    Buffer text = {0};
    Rng rng = {.key = nn_mix_text((uint64_t)e->options.seed, "continuation")};
    for (int i = 0; i < request.words && nn_ok(); i++) {
        int id = draw(p, data->classes, request.temperature, &rng);
        nn_appendf(&text, "%s%s", i ? " " : "", class_name(data, id).text);
        read_next(e, lanes, id, p);
    }
    cJSON_AddStringToObject(answer, "continuation", nn_buffer_text(&text));
    nn_buffer_free(&text);
    free(p);
}

static void predict_example(const Experiment *e, Lanes *lanes, const Buffer *input, int top,
                            cJSON *answer)
{
    const DataSpec *data = &e->data;
    Shape shape = nn_with_first_dim(1, data->input);
    const void *values = input->data;
    Pass pass = nn_begin_pass(NN_EVALUATE);
    Tensor x = data->input_type == NN_I32 ? nn_ids(shape, values) : nn_floats(shape, values);
    Tensor prediction = run_model(e, lanes, x, NN_NONE).prediction;
    if (nn_is_none(prediction))
        nn_fail("without targets, the model's forward must return a prediction");
    int count = (int)NN_MIN(nn_count(prediction), INT_MAX);
    float *p = nn_alloc((size_t)count, sizeof *p);
    nn_read(prediction, p);
    nn_end_pass(pass);
    if (data->classes && count == data->classes) {
        cJSON_AddStringToObject(answer, "class",
                                class_name(data, next_likeliest(p, count, -1)).text);
        add_likeliest(cJSON_AddArrayToObject(answer, "classes"), "class", data, p, top);
    } else {
        cJSON_AddItemToObject(answer, "prediction", cJSON_CreateFloatArray(p, count));
    }
    free(p);
}

cJSON *nn_predict(Experiment *e, Request request)
{
    const DataSpec *data = &e->data;
    Buffer input = {0};
    Lanes lanes = {.network = &e->network, .count = 1};
    cJSON *answer = cJSON_CreateObject();
    size_t example_size = (size_t)nn_shape_count(data->input) * NN_ELEMENT_SIZE;
    if (!e->loader->loader->parse(e->loader_state, data, request.bytes, request.size, &input))
        nn_bad_input("the %s loader cannot read this input", e->loader->name);
    else if (data->sequence &&
             (data->input.rank || data->input_type != NN_I32 || data->classes < 1))
        nn_bad_input("only sequences of ids can be continued");
    else if (data->sequence ? input.size < example_size : input.size != example_size)
        nn_bad_input("expected an input of shape %s, got %zu values",
                     nn_shape_text(data->input).text, input.size / NN_ELEMENT_SIZE);
    else if (data->sequence)
        continue_text(e, &lanes, &input, request, answer);
    else
        predict_example(e, &lanes, &input, request.top, answer);
    nn_free_lanes(&lanes);
    nn_buffer_free(&input);
    if (nn_ok())
        return answer;
    cJSON_Delete(answer);
    return NULL;
}
