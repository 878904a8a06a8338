/* Declaring a model's weights. A builder is a place in the model's tree of names. */
#pragma once

#include <stddef.h>

#include "base/autograd/tensor.h"

typedef struct Builder Builder;

typedef enum { NN_INIT_DEFAULT, NN_INIT_CONSTANT, NN_INIT_UNIFORM, NN_INIT_NORMAL } InitKind;

/* Initialisation. The values depend on the seed and the weight's name, not on the order of
 * building. */
typedef struct {
    InitKind kind;
    float center, scale;
} Init;

#define NN_CONSTANT(value) ((Init){NN_INIT_CONSTANT, (value), 0})
#define NN_UNIFORM(limit) ((Init){NN_INIT_UNIFORM, 0, (limit)})
#define NN_NORMAL(deviation) ((Init){NN_INIT_NORMAL, 0, (deviation)})

/* Names made through the child start with "NAME.". */
NN_PRINTF(2) Builder *nn_child(Builder *b, const char *format, ...);
/* The same place, for weights that init_from treats apart. A head is for the data's targets: it is
 * loaded only if they are the source's, and otherwise starts anew. */
Builder *nn_as_head(Builder *b);
/* Loaded if the source has them, and otherwise new, as a pooler that only some files hold. */
Builder *nn_as_optional(Builder *b);
/* The default is uniform in [-1 / sqrt(fan_in), 1 / sqrt(fan_in)]. */
Tensor nn_new_weight(Builder *b, const char *name, Shape shape, Init init);

/* Saved with the weights, but not trained, as running statistics are. */
Tensor nn_new_buffer(Builder *b, const char *name, Shape shape, Init init);

/* A hidden state, carried from one mini-batch to the next: `width` floats a lane, zero at first.
 * It belongs to the stream of batches; see nn_state and nn_carry. */
typedef struct {
    int index;
} State;

State nn_new_state(Builder *b, const char *name, int width);

/* An input that the framework draws from the standard normal; see nn_noise. A model whose
 * prediction reads nothing else is sampled. `shape` is of one example. */
typedef struct {
    int index;
} Noise;

Noise nn_new_noise(Builder *b, const char *name, Shape shape);

/* The run's sequence_length: the most steps that a batch of text has. */
int nn_sequence_length(const Builder *b);
/* Has predictions read so many tokens at once, in place of sequence_length: for weights that have
 * learned from longer windows than this run's. */
void nn_set_context_length(Builder *b, int tokens);

/* Where the model's `save` slot put its files, if its weights are going to be loaded; else NULL. */
const char *nn_saved_directory(const Builder *b);
/* The value that an option had when they were saved, or NULL. */
const char *nn_saved_option(const Builder *b, const char *name);
/* Changes an option, as if the user had, so that the run's record says what was really built.
 * NULL unsets a text. */
void nn_override_option(Builder *b, const char *name, const char *value);
/* Records the SHA-256 of something that the model was given, in the run's summary and its export.
 */
void nn_note_given(Builder *b, const char *name, const void *bytes, size_t size);
/* The model as built can be trained and scored, but not asked for predictions. */
void nn_refuse_predictions(Builder *b, const char *reason);
