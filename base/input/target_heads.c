#include "base/input/target_heads.h"

static void add_head(Heads *heads, Builder *b, int inputs, const FieldSpec *target)
{
    int i = heads->count++;
    heads->of[i].name = target->name;
    heads->of[i].layer =
        nn_new_linear(nn_as_head(b), i ? nn_short_text("head%d", i + 1).text : "head", inputs,
                      target->classes ? target->classes : (int)nn_shape_count(target->shape));
    heads->of[i].apply = target->classes              ? nn_classify
                         : target->kind == NN_AS_TAGS ? nn_tag
                                                      : nn_regress;
}

Heads nn_new_heads(Builder *b, int inputs, const DataSpec *data)
{
    Heads heads = {0};
    const FieldSpecs *fields = &data->fields;
    if (data->unlabelled)
        nn_bad_input("label_key: this model needs labels");
    add_head(&heads, b, inputs,
             &(FieldSpec){.kind = fields->count > 1 ? fields->items[1].kind : NN_AS_NUMBERS,
                          .shape = data->target,
                          .classes = data->classes});
    for (int64_t i = 2; nn_ok() && i < fields->count; i++) {
        if (fields->items[i].role == NN_TARGET_FIELD && heads.count == NN_MOST_OUTPUTS)
            nn_bad_input("a model can predict up to %d targets", NN_MOST_OUTPUTS);
        else if (fields->items[i].role == NN_TARGET_FIELD)
            add_head(&heads, b, inputs, &fields->items[i]);
    }
    return heads;
}

static Output apply_head(Tensor x, const Heads *heads, int i, Tensor target)
{
    return heads->of[i].apply == nn_classify
               ? nn_classify_smoothed(x, heads->of[i].layer, target, heads->label_smoothing)
               : heads->of[i].apply(x, heads->of[i].layer, target);
}

Output nn_heads(Tensor x, const Heads *heads, const Batch *batch)
{
    Output output = apply_head(x, heads, 0, batch->target);
    for (int i = 1; i < heads->count; i++) {
        const char *name = heads->of[i].name;
        output = nn_with_head(output, name, apply_head(x, heads, i, nn_field(batch, name)));
    }
    return output;
}
