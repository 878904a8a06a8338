/* The one list of op cases. Every device runs it against plain references in double precision. */
#pragma once

#include "base/op.h"

enum { MAX_CASE_INPUTS = 5 };

typedef struct OpCase OpCase;

typedef struct {
    const OpCase *of;
    const double *in[MAX_CASE_INPUTS];
    /* The inputs before any finite difference, for what an op treats as constant. */
    const double *frozen[MAX_CASE_INPUTS];
    const int32_t *ids;
    uint64_t key; /* of the site "case" */
} Operands;

struct OpCase {
    const char *name;
    Tensor (*run)(const Tensor *in, Tensor ids);
    void (*reference)(const Operands *operands, double *out);
    Shape inputs[MAX_CASE_INPUTS]; /* as many as have a rank */
    Shape ids;                     /* if it has a rank: from -1 to below id_limit */
    int id_limit;
};

extern const OpCase op_cases[];
extern const int op_case_count;
