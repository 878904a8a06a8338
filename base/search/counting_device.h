/* A device that counts what it is asked for. It computes nothing, and all that is read from it is
 * 0, unless it has a real one to hand the work to. */
#pragma once

#include "base/device/device.h"

typedef struct {
    Device device;
    Device *real;
    bool was_read;
    double multiply_adds; /* of products and convolutions */
    double elements;      /* that kernels went over */
} CountingDevice;

/* `real` may be NULL. It needs no closing. */
CountingDevice nn_counting_device(Device *real);
