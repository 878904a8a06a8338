/* The type and extent of a row-major array. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { NN_MAX_RANK = 6, NN_ELEMENT_SIZE = 4 };

typedef enum { NN_F32, NN_I32 } DataType;

typedef struct {
    int rank;
    int dim[NN_MAX_RANK];
} Shape;

#define NN_SHAPE(...) ((Shape){sizeof((int[]){__VA_ARGS__}) / sizeof(int), {__VA_ARGS__}})
#define NN_SCALAR ((Shape){0})

typedef struct {
    char text[224];
} ShapeText;

/* Saturates far above any real memory, so that an absurd shape is refused, not wrapped. */
int64_t nn_shape_count(Shape shape);
bool nn_same_shape(Shape a, Shape b);
/* The last dimension; 1 for a scalar. */
int nn_last_dim(Shape shape);
/* These leave a shape that has no room, or no such dimension, as it is. */
Shape nn_with_first_dim(int size, Shape rest);
Shape nn_with_last_dim(Shape rest, int size);
Shape nn_without_last_dim(Shape shape);
Shape nn_without_dim(Shape shape, int axis);

/* An array as [outer, size, inner], around one axis. */
typedef struct {
    int64_t outer, size, inner;
} AxisSplit;

AxisSplit nn_split_at(Shape shape, int axis);

/* "[35, 64]" */
ShapeText nn_shape_text(Shape shape);
