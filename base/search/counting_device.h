/* A device that computes nothing, and counts what it is asked for. All that is read from it is 0.
 */
#pragma once

#include "base/device/device.h"

typedef struct {
    Device device;
    double multiply_adds; /* of products and convolutions */
    double elements;      /* that kernels went over */
} CountingDevice;

/* It needs no closing. */
CountingDevice nn_counting_device(void);
