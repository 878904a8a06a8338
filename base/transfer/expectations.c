#include "base/transfer/expectations.h"

#include <string.h>

#include "base/input/vocabulary.h"
#include "base/runtime/saved.h"
#include "base/tokenizer/tokenizer.h"

#define END_KEY "eos_token_id"
#define GENERATION_END_KEY "generation_config.json:" END_KEY

static void take_end_tokens(Pretrained *p, Tokenizer *tokenizer)
{
    const char *key = nn_config(p, GENERATION_END_KEY) ? GENERATION_END_KEY : END_KEY;
    const cJSON *json = nn_config(p, key);
    /* A small GPT-2 often keeps the default of 50256, which it can never give. */
    if (json && cJSON_IsNumber(json) && json->valuedouble >= p->vocabulary)
        return;
    if (json && !nn_set_end_tokens(tokenizer, json))
        nn_refuse_setting(p, key, "expected ids below %ld", (long)tokenizer->tokens.list.count);
}

static bool take_tokenizer(Source *s, const Config *config)
{
    const Binding *option = nn_find_option(config, "tokenizer");
    TextList paths = option ? nn_paths_to_read(option) : (TextList){0};
    if (!nn_read_source_tokenizer(s) ||
        !nn_use_tokenizer(&s->own.data, paths.count ? paths.items[0] : NULL))
        return false;
    return s->own.data.tokenizer ||
           nn_bad_input("%s has no " NN_TOKENIZER_FILE "; name one with --tokenizer", s->name.text);
}

static void add_text_column(DataSpec *data, const char *name, int length)
{
    NN_PUSH(data->columns, (Column){nn_copy_text(name), .unused = true, .is_field = true});
    nn_add_field(data, (FieldSpec){name, .kind = NN_AS_SUBWORDS, .shape = NN_SHAPE(length)});
}

bool nn_describe_foreign_data(Source *s, const Config *config)
{
    Pretrained *p = &s->config;
    DataSpec *data = &s->own.data;
    if (p->reads == NN_READS_RUNNING_TEXT) {
        if (!take_tokenizer(s, config))
            return false;
        take_end_tokens(p, data->tokenizer);
        if (data->tokenizer->tokens.list.count > p->vocabulary)
            return nn_bad_input("%s: the tokenizer has %ld tokens, but the weights are for %d",
                                s->name.text, (long)data->tokenizer->tokens.list.count,
                                p->vocabulary);
        data->sequence = true;
        data->input_type = data->target_type = NN_I32;
        data->classes = p->vocabulary;
        return nn_complete_fields(data);
    }
    if (p->reads == NN_READS_TEXTS && take_tokenizer(s, config)) {
        add_text_column(data, "text", p->longest_text);
        if (p->reads_pairs)
            add_text_column(data, "text_pair", p->longest_text);
    } else if (p->reads == NN_READS_IMAGES) {
        data->input = p->image;
        data->reading.resizing =
            (Resizing){p->is_bicubic ? NN_PILLOW_BICUBIC : NN_PILLOW_BILINEAR, p->crop};
    }
    data->class_names = p->class_names;
    p->class_names = (Names){0};
    data->classes = p->classes;
    data->target_type = p->classes ? NN_I32 : NN_F32;
    data->target = p->values > 1 ? NN_SHAPE(p->values) : NN_SCALAR;
    data->unlabelled = !p->classes && !p->values;
    return nn_ok() && (nn_complete_fields(data) || nn_fail_in("%s", s->name.text));
}

/* Other data finds the usual ranges by itself, in whichever of them it is. */
static bool is_own_range(Range range)
{
    bool is_usual = range.low == 0
                        ? range.high == 1 || range.high == 255 || range.high == 65535
                        : range.low == -range.high && (range.high == 1 || range.high == 0.5F);
    return range.high > range.low && !is_usual;
}

static void expect_inputs(Experiment *e, DataSpec *theirs)
{
    DataSpec *data = &e->data;
    for (int64_t i = theirs->fields.count - 1; i >= 0; i--) {
        const FieldSpec *f = &theirs->fields.items[i];
        if (f->role == NN_INPUT_FIELD && f->kind == NN_AS_IMAGE)
            data->expected.image = f->shape;
        if (f->role == NN_INPUT_FIELD && f->kind == NN_AS_SUBWORDS)
            data->expected.text_length = NN_MAX(data->expected.text_length, f->shape.dim[0]);
    }
    data->reading.resizing = theirs->reading.resizing;
    data->reading.background = theirs->reading.background;
    Range range = theirs->pixel_values;
    if (is_own_range(range) && !e->options.pixel_range.count)
        nn_set_option(&e->config, "pixel_range",
                      nn_short_text("%.9g,%.9g", range.low, range.high).text);
    data->tokenizer = theirs->tokenizer;
    theirs->tokenizer = NULL;
    data->classes = theirs->sequence ? theirs->classes : 0;
    data->hold_out = theirs->hold_out;
    memcpy(data->sketches, theirs->sketches, sizeof data->sketches);
}

bool nn_expect_source_data(Experiment *e)
{
    Source *s = nn_source_of(e);
    if (s->kind == NN_FOREIGN_SOURCE && !nn_describe_foreign_data(s, &e->config))
        return false;
    if (s->kind == NN_OWN_SOURCE) { /* so that what it was trained on stays out of validation */
        e->saved_directory = s->own.saved_directory;
        e->saved_data_digest = s->own.saved_data_digest;
        nn_read_saved_options(e->saved_directory.text, &e->saved_options);
    }
    if (s->kind != NN_OWN_SOURCE || !(s->keeps_inputs || s->own.data.sequence)) {
        expect_inputs(e, &s->own.data);
        return nn_ok();
    }
    nn_read_manifest(e, e->saved_directory.text, false);
    e->data.reading.as_format_1 = false;
    e->output_kind = NN_UNKNOWN_OUTPUT;
    return nn_ok();
}
