#include "base/transfer/copying.h"

#include <string.h>

#include "base/autograd/graph.h"
#include "base/core/values.h"

#define FLOAT_TYPES "F32|F16|BF16"
enum { F32, F16, BF16 };
/* Values that are converted at once. A transpose reads whole cache lines if it takes this many rows
 * together. */
enum { PIECE = 1 << 16, FEWEST_ROWS = 16 };

static bool has_axes(const StoredTensor *stored, const char *axes)
{
    return axes && (int)strlen(axes) == stored->shape.rank;
}

Shape nn_permuted_shape(const StoredTensor *stored, const char *axes)
{
    Shape shape = stored->shape;
    if (!has_axes(stored, axes))
        return shape;
    for (int i = 0; i < shape.rank; i++)
        if (!strchr(axes, '0' + i)) {
            nn_fail("the axes \"%s\" for %s are no permutation", axes, stored->name);
            return shape;
        }
    for (int i = 0; i < shape.rank; i++)
        shape.dim[i] = stored->shape.dim[axes[i] - '0'];
    return shape;
}

bool nn_holds_floats(const StoredTensor *stored)
{
    return nn_find_choice(FLOAT_TYPES, stored->dtype) >= 0;
}

/* The bits of a float32. The data may be unaligned. */
static inline uint32_t bits_at(const char *data, int type, int64_t index)
{
    uint32_t bits;
    uint16_t half;
    if (type == F32) {
        memcpy(&bits, data + index * 4, sizeof bits);
        return bits;
    }
    memcpy(&half, data + index * 2, sizeof half);
    if (type == BF16)
        return (uint32_t)half << 16;
    uint32_t size = half & 0x7FFFU;
    float subnormal = (float)size * 0x1p-24F;
    memcpy(&bits, &subnormal, sizeof bits);
    bits = size < 0x400 ? bits : (size << 13) + (size < 0x7C00 ? 112U << 23 : 224U << 23);
    return bits | (uint32_t)(half & 0x8000U) << 16;
}

/* Where the values of our rows lie among theirs. */
typedef struct {
    int64_t width, row_stride;
    int64_t *offsets; /* within a row; NULL if the tensor is in our order */
} Layout;

static Layout lay_out(StoredRows rows)
{
    Shape theirs = rows.stored->shape, ours = nn_permuted_shape(rows.stored, rows.axes);
    int64_t width = nn_shape_count(nn_without_dim(ours, 0));
    if (!has_axes(rows.stored, rows.axes) || !nn_ok())
        return (Layout){width, width, NULL};
    int64_t strides[NN_MAX_RANK] = {0};
    for (int i = 0; i < ours.rank; i++)
        strides[i] = nn_split_at(theirs, rows.axes[i] - '0').inner;
    Layout layout = {width, strides[0], nn_alloc((size_t)width, sizeof(int64_t))};
    for (int64_t j = 0; j < width; j++)
        for (int64_t axis = ours.rank - 1, rest = j; axis > 0; rest /= ours.dim[axis--])
            layout.offsets[j] += rest % ours.dim[axis] * strides[axis];
    return layout;
}

/* Inlined for each type, so that no loop asks which it is. */
static inline void convert(uint32_t *restrict out, const char *data, int type, Layout layout,
                           int64_t count)
{
    for (int64_t i = 0; !layout.offsets && i < count * layout.width; i++)
        out[i] = bits_at(data, type, i);
    for (int64_t j = 0; layout.offsets && j < layout.width; j++)
        for (int64_t row = 0; row < count; row++)
            out[row * layout.width + j] =
                bits_at(data, type, row * layout.row_stride + layout.offsets[j]);
}

static bool are_finite(const uint32_t *bits, int64_t count)
{
    const uint32_t exponent = 0x7F800000;
    uint32_t any = 0;
    for (int64_t i = 0; i < count; i++)
        any |= (bits[i] & exponent) == exponent;
    return !any;
}

bool nn_copy_rows(StoredRows rows, float *memory)
{
    Device *device = nn_graph()->device;
    const StoredTensor *stored = rows.stored;
    int type = nn_find_choice(FLOAT_TYPES, stored->dtype);
    Layout layout = lay_out(rows);
    int64_t step = layout.offsets ? FEWEST_ROWS : NN_MAX(PIECE / layout.width, 1);
    int64_t row_size = layout.row_stride * (int64_t)nn_dtype_size(stored->dtype);
    uint32_t *staging =
        nn_alloc((size_t)(NN_MIN(step, rows.count) * layout.width), sizeof *staging);
    for (int64_t done = 0; nn_ok() && done < rows.count; done += step) {
        int64_t count = NN_MIN(step, rows.count - done);
        const char *data = (const char *)stored->data + (rows.first + done) * row_size;
        if (type == F32)
            convert(staging, data, F32, layout, count);
        else if (type == F16)
            convert(staging, data, F16, layout, count);
        else
            convert(staging, data, BF16, layout, count);
        if (!are_finite(staging, count * layout.width))
            nn_bad_input("%s: %s holds NaN or an infinity", rows.file->path.text,
                         nn_excerpt(stored->name).text);
        device->upload(device, memory + done * layout.width, staging,
                       (size_t)(count * layout.width) * sizeof *staging);
        if (!layout.offsets)
            nn_release_stored(rows.file, data, (size_t)(count * row_size));
    }
    nn_release_stored(rows.file, stored->data, stored->size);
    free(staging);
    free(layout.offsets);
    return nn_ok();
}
