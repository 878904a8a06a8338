/* Tensors and reverse-mode automatic differentiation, on an eager tape.
 *
 * A Tensor is a checked handle. Ops make new ones; nobody frees them. They last until the pass in
 * which they were made ends, and the engine runs each step in a pass of its own. After an error
 * every op does nothing and returns NN_NONE, so a model needs no checks.
 *
 * A handle is a slot and a serial number, not a pointer: the memory pool reuses addresses, so a
 * stale pointer would look valid. */
#pragma once

#include "base/core/error.h"
#include "base/core/shape.h"

typedef struct {
    uint32_t slot, serial;
} Tensor;

#define NN_NONE ((Tensor){0})

static inline bool nn_is_none(Tensor x)
{
    return x.serial == 0;
}

Shape nn_shape(Tensor x);
/* A negative axis counts from the end. */
int nn_dim(Tensor x, int axis);
int64_t nn_count(Tensor x);

Tensor nn_constant(Shape shape, float value);
Tensor nn_floats(Shape shape, const float *values);
/* Ids of classes or of embedding rows. A negative one is padding. */
Tensor nn_ids(Shape shape, const int32_t *ids);
/* One or the other. */
Tensor nn_upload(DataType type, Shape shape, const void *values);

/* Copy the elements to the host, as floats or int32_t. Reading waits for the device, so where a
 * step needs several values, ask for them with nn_read_later and wait once. `host` must live
 * until then. */
void nn_read(Tensor x, void *host);
void nn_read_later(Tensor x, void *host);
void nn_wait(void);
/* Reads a tensor of one element; NaN after an error. */
float nn_value(Tensor x);

/* Picks a macro's form by the number of its arguments. */
#define NN_THIRD(first, second, third, ...) third

/* nn_print(x) or nn_print("name", x): shape, statistics and values, on standard error. */
#define nn_print(...)                                                                              \
    NN_THIRD(__VA_ARGS__, nn_print_tensor(__VA_ARGS__),                                            \
             nn_print_tensor(#__VA_ARGS__, __VA_ARGS__), 0)
void nn_print_tensor(const char *name, Tensor x);

/* Views share their source's memory and gradient, and cost nothing. One dimension of `shape` may
 * be -1, for whatever is left. */
Tensor nn_reshape(Tensor x, Shape shape);
/* [batch, ...] to [batch, the rest]. */
Tensor nn_flatten(Tensor x);
/* x[first : first + count], along the first axis. */
Tensor nn_rows(Tensor x, int first, int count);
/* x[index], without the first axis. */
Tensor nn_at(Tensor x, int index);
/* A view through which no gradient flows. Like any view, it goes when its source does. */
Tensor nn_detach(Tensor x);

typedef enum {
    NN_EVALUATE = 0,
    NN_GRADIENTS = 1, /* record ops for nn_backward */
    NN_DROPOUT = 2,   /* and whatever else a model does only in training */
    NN_TRAIN = NN_GRADIENTS | NN_DROPOUT,
} PassMode;

typedef struct {
    uint32_t first_slot;
    int64_t outer_first_node;
    PassMode outer_mode;
} Pass;

/* Passes nest. Ending one releases the tensors made in it; gradients of weights stay. */
Pass nn_begin_pass(PassMode mode);
void nn_end_pass(Pass pass);
bool nn_training(void);
/* The share of the run's steps that are done once this one is, for what changes during training. */
float nn_training_progress(void);
/* The pass is being traced for ONNX: a custom op should compute the same with other ops. */
bool nn_exporting(void);

/* Accumulates the gradient of a scalar in each weight that it depends on, through the ops of the
 * innermost pass. It frees their activations: of those, only scalars can be read afterwards. */
void nn_backward(Tensor loss);

/* Optional, for a long loop: when no gradient is recorded, nn_forget releases the tensors made
 * since nn_mark, except those listed, so that the next round reuses memory that is still cached. */
typedef struct {
    uint32_t slot;
} Mark;

#define NN_TENSORS(...)                                                                            \
    (Tensor[]){__VA_ARGS__}, (int)(sizeof((Tensor[]){__VA_ARGS__}) / sizeof(Tensor))
#define nn_forget(mark, ...) nn_forget_except(mark, NN_TENSORS(__VA_ARGS__))

Mark nn_mark(void);
void nn_forget_except(Mark mark, const Tensor *kept, int count);
