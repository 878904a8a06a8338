/* Requests to a model with named fields or noise, which fill a whole example. */
#include <float.h>
#include <string.h>

#include "base/formats/base64.h"
#include "base/input/parse.h"
#include "base/input/pixels.h"
#include "base/runtime/predict.h"

static Example begin_example(const Experiment *e, Request *request)
{
    size_t size = nn_example_size(&e->data);
    nn_buffer_free(&request->input);
    request->input = (Buffer){nn_alloc(size, 1), size, size};
    Example example = nn_example_at((Examples){&e->data, request->input.data, 1}, 0);
    nn_clear_example(example);
    return example;
}

/* NULL unless the model needs just one. */
static const FieldSpec *only_field(const Experiment *e)
{
    return nn_needed_fields(&e->ports) == 1 ? e->ports.inputs.items[0].field : NULL;
}

static Phrase needed_names(const Experiment *e)
{
    TextList names = {0};
    for (const InputPort *port = e->ports.inputs.items;
         port < e->ports.inputs.items + e->ports.inputs.count; port++) {
        bool is_row = port->field && port->field->kind == NN_AS_ROW;
        for (int64_t i = 0; is_row && i < e->data.columns.count; i++)
            if (!e->data.columns.items[i].unused)
                nn_list_add(&names, e->data.columns.items[i].name);
        if (!is_row && !port->is_mask)
            nn_list_add(&names, port->name.text);
    }
    Phrase listed = nn_phrase("%s", nn_some_names(&names).text);
    nn_list_free(&names);
    return listed;
}

typedef struct {
    const InputPort *port;
    void *values;
    int64_t count;
} Filling;

static bool take_number(Filling *filling, const cJSON *item)
{
    const InputPort *port = filling->port;
    int64_t id,
        most = port->field && port->field->classes ? port->field->classes - 1 : INT32_MAX - 1;
    if (filling->count == nn_shape_count(port->shape))
        return nn_bad_input("expected at most the shape %s", nn_shape_text(port->shape).text);
    if (port->type == NN_I32 && !nn_json_count(item, most, &id))
        return nn_bad_input("expected ids from 0 to %ld", (long)most);
    if (port->type == NN_I32)
        ((int32_t *)filling->values)[filling->count++] = (int32_t)id;
    else if (cJSON_IsNumber(item) && fabs(item->valuedouble) <= FLT_MAX)
        ((float *)filling->values)[filling->count++] = (float)item->valuedouble;
    else
        return nn_bad_input("expected finite numbers");
    return true;
}

/* Lists below the first must have the sizes of the shape's axes. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by the rank */
static bool take_numbers(Filling *filling, const cJSON *item, int axis)
{
    Shape shape = filling->port->shape;
    if (!cJSON_IsArray(item))
        return take_number(filling, item);
    if (axis && (axis >= shape.rank || cJSON_GetArraySize(item) != shape.dim[axis]))
        return nn_bad_input("expected the shape %s, nested or flat", nn_shape_text(shape).text);
    for (const cJSON *inner = item->child; inner; inner = inner->next)
        if (!take_numbers(filling, inner, axis + 1))
            return false;
    return true;
}

static bool read_numbers(const InputPort *port, const cJSON *value, Example example)
{
    const FieldSpec *f = port->field;
    Filling filling = {port, .values = nn_values_in(example, f)};
    if (!take_numbers(&filling, value, 0))
        return false;
    int64_t all = nn_shape_count(f->shape), step = f->is_sequence ? all / f->shape.dim[0] : all;
    if (f->is_sequence ? filling.count % step : filling.count != all)
        return nn_bad_input("expected the shape %s, got %ld values", nn_shape_text(f->shape).text,
                            (long)filling.count);
    DataSpec own = nn_spec_of_image(example.among.spec, f);
    if (f->kind == NN_AS_IMAGE)
        return nn_store_value_image(&own, filling.values, f->shape, filling.values);
    nn_standardise(example, f->name);
    return !f->is_sequence || nn_set_length(example, f->name, filling.count / step);
}

static bool is_encoded(const char *text)
{
    Buffer start = {0};
    bool is_image = nn_decode_base64(nn_short_text("%.32s", text).text, &start) &&
                    nn_is_encoded_image(start.data, start.size);
    nn_clear_error();
    nn_buffer_free(&start);
    return is_image || nn_starts_with(text, "data:");
}

static bool read_image(const Experiment *e, const char *name, const char *text, Request *request,
                       Example example)
{
    bool is_file = request->folder && nn_ok() && !is_encoded(text);
    Path path = !is_file       ? (Path){""}
                : *text == '/' ? nn_path("%s", text)
                               : nn_path("%s/%s", request->folder, text);
    Buffer bytes = {0};
    if ((is_file ? nn_read_file(path.text, &bytes) : nn_decode_base64(text, &bytes)) &&
        !nn_store_image(example, name, bytes.data, bytes.size) && is_file)
        nn_fail_in("%s", path.text);
    nn_note_image_size(e, bytes.data, bytes.size, request);
    nn_buffer_free(&bytes);
    return nn_ok();
}

static bool read_field(const Experiment *e, const InputPort *port, const cJSON *value,
                       Request *request, Example example)
{
    const FieldSpec *f = port->field;
    const char *text = nn_json_text(value, "b64", cJSON_GetStringValue(value));
    if (nn_is_text_field(f) && (text || cJSON_IsNull(value)))
        return nn_store_text_cell(example, f->name, nn_trimmed(text ? text : ""));
    if (nn_is_text_field(f) && example.among.spec->columns.count &&
        (cJSON_IsNumber(value) || cJSON_IsBool(value))) { /* a cell such as 42, and no token's id */
        char *printed = cJSON_PrintUnformatted(value);
        bool stored = nn_store_text_cell(example, f->name, nn_trimmed(printed ? printed : ""));
        cJSON_free(printed);
        return stored;
    }
    if (f->kind == NN_AS_IMAGE && text)
        return read_image(e, f->name, text, request, example);
    if (!text || nn_shape_count(f->shape) != 1 || !f->names.list.count)
        return read_numbers(port, value, example);
    int32_t id = *(int32_t *)nn_values_in(example, f) = nn_find_name(&f->names, text, strlen(text));
    return id >= 0 || nn_bad_input("\"%s\" is none of %s", nn_excerpt(text).text,
                                   nn_some_names(&f->names.list).text);
}

static bool read_noise(const InputPort *port, const cJSON *value, Request *request)
{
    size_t size = (size_t)nn_shape_count(port->shape) * sizeof(float);
    request->noise[port->noise] = (Buffer){nn_alloc(size, 1), size, size};
    Filling filling = {port, .values = request->noise[port->noise].data};
    return take_numbers(&filling, value, 0) &&
           (filling.count == nn_shape_count(port->shape) ||
            nn_bad_input("expected the shape %s", nn_shape_text(port->shape).text));
}

/* NOLINTNEXTLINE(misc-no-recursion): a string holds JSON only if that is an object */
static bool is_input(const Experiment *e, const char *name)
{
    for (int64_t i = 0; i < e->ports.inputs.count; i++)
        if (strcmp(e->ports.inputs.items[i].name.text, name) == 0)
            return true;
    return false;
}

static bool read_members(const Experiment *e, const cJSON *instance, Request *request)
{
    const FieldSpec *only = only_field(e);
    if (!only && !cJSON_IsObject(instance))
        return nn_bad_input("expected an object with %s", needed_names(e).text);
    for (const cJSON *member = nn_needed_fields(&e->ports) ? NULL : instance->child; member;
         member = member->next)
        if (!is_input(e, member->string) && strcmp(member->string, "id") != 0)
            return nn_bad_input("the model has no input \"%s\"; it has %s",
                                nn_excerpt(member->string).text, needed_names(e).text);
    Example example = begin_example(e, request);
    for (const InputPort *port = e->ports.inputs.items;
         nn_ok() && port < e->ports.inputs.items + e->ports.inputs.count; port++) {
        const cJSON *value =
            cJSON_IsObject(instance) ? nn_json_get(instance, port->name.text) : NULL;
        bool is_bare =
            port->field && only && (!cJSON_IsObject(instance) || nn_json_get(instance, "b64"));
        if (port->is_mask || (!port->field && !value))
            continue;
        if (port->field && port->field->kind == NN_AS_ROW)
            nn_read_row(&e->data, instance, example.input);
        else if (!value && !is_bare)
            nn_bad_input("there is no value for %s; expected %s", port->name.text,
                         needed_names(e).text);
        else if (!(port->field ? read_field(e, port, is_bare ? instance : value, request, example)
                               : read_noise(port, value, request)))
            nn_fail_in("%s", port->name.text);
    }
    return nn_ok();
}

/* A loader's own `parse` gives the input fields in order, and may end a last one that is a sequence
 * early. */
static bool parse_by_loader(const Experiment *e, const char *bytes, size_t size, Request *request)
{
    Buffer parsed = {0};
    Example example = begin_example(e, request);
    if (!e->loader->loader->parse(e->loader_state, &e->data, bytes, size, &parsed))
        nn_bad_input("the %s loader cannot read this input", e->loader->name);
    size_t used = 0;
    for (const FieldSpec *f = e->data.fields.items;
         nn_ok() && f < e->data.fields.items + e->data.fields.count; f++) {
        size_t taken = NN_MIN(f->size, parsed.size - used),
               step = f->size / (f->is_sequence ? (size_t)f->shape.dim[0] : 1);
        if (f->role != NN_INPUT_FIELD)
            continue;
        if (f->is_sequence ? taken % step : taken != f->size)
            nn_fail("the %s loader's `parse` gave too little for the field %s", e->loader->name,
                    f->name);
        memcpy(nn_values_in(example, f), nn_buffer_text(&parsed) + used, taken);
        used += taken;
        if (f->is_sequence)
            nn_set_length(example, f->name, (int64_t)(taken / step));
    }
    if (used < parsed.size)
        nn_fail("the %s loader's `parse` gave more than the input fields hold", e->loader->name);
    nn_buffer_free(&parsed);
    return nn_ok();
}

/* A lone text may itself start with a brace. */
static bool is_object_with(const char *bytes, size_t size, const char *key)
{
    cJSON *json = size && *bytes == '{' ? cJSON_ParseWithLength(bytes, size) : NULL;
    bool has_key = nn_json_get(json, key);
    cJSON_Delete(json);
    return has_key;
}

/* NOLINTNEXTLINE(misc-no-recursion): a string holds JSON only if that is an object */
bool nn_parse_fields(const Experiment *e, const char *bytes, size_t size, Request *request)
{
    const FieldSpec *only = only_field(e);
    bool has_own = e->loader->loader->parse && e->loader->loader->parse != nn_parse_input;
    if (only && nn_is_text_field(only) && !has_own && !is_object_with(bytes, size, only->name))
        return nn_store_text_cell(begin_example(e, request), only->name, (Field){bytes, size});
    if (size && *bytes == '{') {
        cJSON *instance = nn_parse_json(bytes, size, "the input");
        bool read = instance && read_members(e, instance, request);
        cJSON_Delete(instance);
        return read;
    }
    if (!nn_needed_fields(&e->ports))
        return nn_bad_input("the model takes no input: ask for samples, or give an object with %s",
                            needed_names(e).text);
    if (has_own)
        return parse_by_loader(e, bytes, size, request);
    if (only && only->kind == NN_AS_IMAGE)
        return nn_store_image(begin_example(e, request), only->name, bytes, size);
    if (e->data.columns.count)
        return nn_parse_input(e->loader_state, &e->data, bytes, size, &request->input);
    return nn_bad_input("expected a JSON object with %s", needed_names(e).text);
}

bool nn_read_fields(const Experiment *e, const cJSON *instance, Request *request)
{
    const FieldSpec *only = only_field(e);
    if (cJSON_IsString(instance) && (!only || only->kind != NN_AS_IMAGE))
        return nn_parse_fields(e, instance->valuestring, strlen(instance->valuestring), request);
    return read_members(e, instance, request);
}
