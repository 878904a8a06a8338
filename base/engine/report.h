/* One call logs anything, from a model's `forward` or from a trainer:
 *
 *   a number              a metric: averaged between log lines in a step, final in `evaluate`
 *   a Tensor              a histogram, or a metric if it has one element
 *   nn_images(tensor)     the first few of [batch, height, width, channels], side by side
 *   a Drawing's address   a picture
 *   a string              text
 *
 * Metrics go to the log, metrics.jsonl and TensorBoard; the rest to TensorBoard. Only numbers are
 * taken at every step. The rest is taken once between log lines, so it costs next to nothing. */
#pragma once

#include "base/autograd/tensor.h"
#include "base/formats/drawing.h"

typedef struct {
    Tensor batch;
} Images;

#define nn_images(tensor) ((Images){tensor})

/* clang-format off */
#define nn_log(name, value) \
    _Generic((value), Tensor: nn_log_tensor, Images: nn_log_images, \
             Drawing *: nn_log_drawing, const Drawing *: nn_log_drawing, \
             char *: nn_log_text, const char *: nn_log_text, default: nn_log_number)(name, value)
/* clang-format on */

void nn_log_number(const char *name, double value);
void nn_log_tensor(const char *name, Tensor x);
void nn_log_images(const char *name, Images images);
void nn_log_drawing(const char *name, const Drawing *drawing);
void nn_log_text(const char *name, const char *text);
