/* What the two files of direct convolution share. */
#pragma once

#include "base/device/cpu/cpu.h"
#include "base/device/cpu/patches.h"

/* x with its padding, perhaps in scratch memory. Its `data` is NULL after an error. */
Images nn_bordered_input(Cpu *cpu, const Convolution *c);
void nn_filter_gradients(Cpu *cpu, const Convolution *c);
