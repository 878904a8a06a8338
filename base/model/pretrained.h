/* Families of pretrained weights: how a model takes the files that others publish.
 *
 * A model lists its families in BaseModel's `families`. Each says which config.json is its own,
 * turns that into options and a way to prepare data, and has a table from their names to ours:
 *
 *     static void configure(Pretrained *p)
 *     {
 *         nn_take(p, "layers", "n_layer", NULL);
 *         nn_give(p, "norm", "layer");
 *         nn_expect(p, "activation_function", "gelu_new");
 *         nn_reads_running_text(p, nn_config_count(p, "vocab_size", 0));
 *     }
 *
 *     static const Rename names[] = {
 *         {"transformer.wte.weight", .ours = "tokens"},
 *         {"transformer.h.#.ln_1", .ours = "block#.attention_norm"},
 *         {"transformer.h.#.attn.c_attn", .ours = "block#.queries", NN_TRANSPOSED},
 *         {"transformer.h.#.attn.c_attn", .ours = "block#.keys", NN_TRANSPOSED},
 *         {"transformer.h.#.attn.c_attn", .ours = "block#.values", NN_TRANSPOSED},
 *         {"transformer.h.#.attn.bias", NN_SKIP},
 *         {0},
 *     };
 *
 * There is no error to check. `build` marks its head with nn_as_head, as nn_new_heads does. */
#pragma once

#include "base/core/shape.h"
#include "base/formats/json.h"

typedef struct Pretrained Pretrained;

/* A row names one weight, or a layer and so all of its weights, by PyTorch's endings: .weight for
 * our .weight and .scale, .bias for .bias and .shift, .running_mean and .running_var. Old .gamma
 * and .beta are read too, and .num_batches_tracked is skipped. Each # is a number, the same on both
 * sides.
 *
 * Rows with the same `theirs` split it, and rows with the same `ours` are joined into it: along our
 * first axis, in the table's order. A row for weights that the model did not build does nothing. */
typedef struct {
    const char *theirs, *ours;
    /* For each of our axes, which of theirs it is. Weights of another rank stay as they are. */
    const char *axes;
} Rename;

#define NN_TRANSPOSED .axes = "10"       /* theirs is [in, out] */
#define NN_CHANNELS_FIRST .axes = "0231" /* theirs is [out, in, height, width] */
#define NN_SKIP .ours = NULL             /* no weight, such as a mask: it is not called left over */

enum { NN_MOST_NAME_NUMBERS = 4 };

typedef struct {
    const char *name; /* for people, and for the record: "GPT-2" */
    /* A config.json is of this family if its `key` is one of `values`: "model_type" and "gpt2", or
     * "architecture" and "vgg16|vgg19". */
    const char *key, *values;
    void (*configure)(Pretrained *p);
    const Rename *names; /* ends with {0} */
    const char *loader;  /* which reads the inputs of an export that `trellis import` makes */

    /* The rest is optional. */
    const char *optional_prefix; /* of the table's names, which some files leave out */
    /* Where they number layers otherwise: turns the numbers in one of our names into those in
     * theirs, in place. There is room for NN_MOST_NAME_NUMBERS. `self` is the model. */
    void (*renumber)(const void *self, int *numbers);
    /* With this, a run with lora_rank writes its adapter for PEFT too: "CAUSAL_LM" or "SEQ_CLS". */
    const char *peft_task;
    /* NULL if the model, as it was built, computes what their class for that task does. */
    const char *(*why_no_peft)(const void *self);
} Family;

/* The rest is for `configure`.
 *
 * A key is one of config.json. Dots go into objects and lists, as in "pretrained_cfg.mean.0", and
 * "modules.json:1.type" is in another file of the folder. A null counts as absent, and so does all
 * of a file that is not there. */

/* NULL if absent. It lasts as long as `p`. */
const cJSON *nn_config(Pretrained *p, const char *key);
/* A value of another type is an error. */
double nn_config_number(Pretrained *p, const char *key, double otherwise);
bool nn_config_flag(Pretrained *p, const char *key, bool otherwise);
const char *nn_config_string(Pretrained *p, const char *key, const char *otherwise);
/* A whole number from 1 up. With an `otherwise` of 0, it must be there. */
int nn_config_count(Pretrained *p, const char *key, int otherwise);
/* The shape of one of their tensors, with or without the optional prefix; rank 0 if it is absent.
 */
Shape nn_their_shape(Pretrained *p, const char *name);

/* Refuses the files, by the setting's name, unless it is absent or one of `values`:
 * "gelu|gelu_new", "false" or "1". With "", it must be absent. Returns the index of the value, and
 * 0 if absent. */
int nn_expect(Pretrained *p, const char *key, const char *values);
/* Refuses them for that setting, and says why. */
NN_PRINTF(3) void nn_refuse_setting(Pretrained *p, const char *key, const char *format, ...);

/* Sets an option that the weights depend on. Another value from the user is an error. */
NN_PRINTF(3) void nn_give(Pretrained *p, const char *option, const char *format, ...);
/* The same, to the value of a key, or if that is absent to `otherwise`. NULL: it must be there. A
 * list becomes its values with commas between them. */
void nn_take(Pretrained *p, const char *option, const char *key, const char *otherwise);
/* Sets an option that the user may change, such as a dropout or a rate that suits fine-tuning. It
 * may be the run's or a loader's, and is dropped if the loader at hand lacks it. */
NN_PRINTF(3) void nn_suggest_option(Pretrained *p, const char *option, const char *format, ...);

/* What the weights read: call one of these four. The first three take the folder's tokenizer.json,
 * with eos_token_id as the end of a text. */

/* One long sequence. `vocabulary` becomes data->classes, and may be more than the tokenizer has. */
void nn_reads_running_text(Pretrained *p, int vocabulary);
/* Text fields, cut at `longest` tokens with [CLS] and the like. An import has one, named "text". */
void nn_reads_texts(Pretrained *p, int longest);
/* The same, but an import has a second one, named "text_pair". */
void nn_reads_text_pairs(Pretrained *p, int longest);
/* Images of that [height, width, channels], unless the user sets image_shape. They are resized as
 * by Pillow's "bilinear" or "bicubic", and the share `crop` in the centre is kept. Pixels arrive
 * from 0 to 1: a mean and a deviation are options of the model, which nn_take can set. */
void nn_reads_images(Pretrained *p, Shape shape, const char *interpolation, double crop);

/* The files have a head for that many classes, which id2label or label_names may name. Without
 * this call, an import of texts or images has no labels: data->unlabelled is set. */
void nn_has_head(Pretrained *p, int count);
/* Or a head that gives that many numbers. */
void nn_has_regression_head(Pretrained *p, int count);
