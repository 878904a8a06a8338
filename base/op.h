/* The header for a custom op: kernels (see kernel.h) and the calls that record them (see tape.h).
 * Keep kernels in a header whose name ends in "_kernels.h", which includes only
 * base/kernels/scalar.h, so that every device can compile it. */
#pragma once

#include "base/autograd/tape.h"
#include "base/kernels/scalar.h"
#include "base/ops/common.h"
