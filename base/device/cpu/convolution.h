/* What the files of convolution share. */
#pragma once

#include "base/device/cpu/cpu.h"
#include "base/device/cpu/patches.h"

/* x with its padding, rounded to the device's precision, perhaps in scratch memory. Its `data` is
 * NULL after an error. */
Images nn_bordered_input(Cpu *cpu, const Convolution *c);
/* Likewise, of any images and without padding. */
const float *nn_images_as_operand(Cpu *cpu, const float *images, int batch, int height, int width,
                                  int channels);
/* Room for `count` floats for each thread. NULL after an error. */
Scratch *nn_own_scratch(Cpu *cpu, int64_t count);
void nn_filter_gradients(Cpu *cpu, const Convolution *c);

/* Runs `then` on a finished piece of y. */
void nn_finish_pixels(const Convolution *c, int64_t first, int64_t count, int64_t channel,
                      int64_t channels);

void nn_convolve_depthwise(Cpu *cpu, const Convolution *c);

bool nn_suits_pointwise(const Convolution *c);
void nn_convolve_pointwise(Cpu *cpu, const Convolution *c);

bool nn_suits_winograd(const Convolution *c);
void nn_winograd_forward(Cpu *cpu, const Convolution *c);
void nn_winograd_input_gradient(Cpu *cpu, const Convolution *c);
/* Takes a whole job, if it would suit that method with a few more channels. */
bool nn_winograd_widened(Cpu *cpu, const Convolution *c);
/* The weight's must be wanted. */
void nn_winograd_filter_gradients(Cpu *cpu, const Convolution *c);
