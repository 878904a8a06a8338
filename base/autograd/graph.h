/* The state behind tensor handles: a device, its pool, the weights and the tape. Each thread has
 * one current graph, which is why ops take no context. For the framework only. */
#pragma once

#include "base/autograd/memory_pool.h"
#include "base/autograd/observer.h"
#include "base/autograd/tape.h"
#include "base/autograd/trace.h"

/* Memory from the pool that a deferred GEMM may still need after its tensor has gone. */
typedef struct {
    float *memory;
    int holds;
    bool expired;
} Lease;

typedef struct Slot Slot;

/* Of a linear layer's weight; see layers/adapters.h. */
typedef struct {
    Tensor a, b; /* [rank, inputs] and [outputs, rank] */
    float scale;
} Adapter;

/* Of a norm, over the steps of a job. Checkpoints store these numbers. */
enum { NN_NOT_RUN, NN_NEVER_TRAINED, NN_TRAINED };

struct Slot {
    uint32_t serial; /* 0 once released */
    DataType type;
    Shape shape;
    int64_t count;
    int id_limit; /* ids are below this */
    bool needs_grad, is_workspace;
    Slot *owner; /* of the memory: the slot itself, unless it is a view */
    int64_t offset;
    const char *origin; /* the name of the last weight that went into it, for messages */

    /* An owner's */
    Lease data, grad;
    bool is_standardised; /* a batch's labels, which are thus no probabilities */
    bool spent;           /* a backward pass has been through it */
    uint32_t version;     /* counts changes to a weight */
    int32_t *host_ids;    /* a copy of ids from the host, which gives a view its own limit */
    Span packed[2];       /* by whether it is used transposed */
    int delayed;          /* deferred GEMMs that have yet to add to its gradient */
    char *name;           /* a weight's; weights outlive passes */

    /* A weight's; see training/frozen.h. */
    Adapter *adapter; /* or NULL */
    bool is_buffer, is_frozen;
    const void *optimizer;
    int64_t history; /* a running mean's */
};

/* Slots lie in blocks, so that their addresses are stable. */
typedef struct {
    NN_ARRAY(Slot *) blocks;
    uint32_t count;
} Slots;

typedef struct {
    const char *name;
    Backward *backward;
    size_t saved_at;
    uint32_t first_slot, end_slot;
    int64_t first_read, end_read;
    bool all_reduces; /* its backward pass is a collective call */
} Node;

/* An op's gradient is right only while the weights that it read are as they were. */
typedef struct {
    const Slot *weight;
    uint32_t version;
} WeightRead;

/* weight's gradient += transpose(y's gradient) * x */
typedef struct {
    Tensor weight;
    Slot *x, *y;
} DelayedProduct;

/* The one GEMM of weights alone whose result is cached between passes. */
typedef struct {
    const Slot *of[3];
    Span result;
} KeptProduct;

typedef struct {
    uint64_t site;
    uint64_t uses;
} SiteUse;

/* A backward hook, for overlapping all-reduce with the backward pass. It is called before the pass
 * and after each node. */
typedef struct {
    void (*notify)(void *context, int64_t nodes_left);
    void *context;
} BackwardHook;

/* A norm with running statistics that has run in training since the step began. */
typedef struct {
    Slot *buffer;           /* that holds the mean */
    const Slot *keepers[2]; /* it is trained if either of these is */
    float *mean, *variance;
    float *before; /* [2][width], from the pool; NULL if they have not moved */
    int64_t width;
    bool awaits_gradient;
} NormUse;

/* The process group that shares each mini-batch. */
typedef struct {
    void (*all_reduce)(void *context, double *values, int64_t count); /* sums, in place */
    void *context;
    int size;
} RankReducer;

/* When the rows that an op sees are only this rank's part of a batch that all are running. */
typedef enum { NN_NOT_SHARDED, NN_SHARDED_IN_TRAINING, NN_ALWAYS_SHARDED } Sharding;

typedef struct {
    Device *device;
    Pool pool;
    Slots weights, temporaries;
    uint32_t last_serial;

    PassMode mode;
    float progress; /* see nn_training_progress */
    bool without_dropout, exporting;
    bool with_full_softmax; /* for checks: a sample of classes would move with the weights */
    int64_t first_node;     /* of the innermost pass */
    NN_ARRAY(Node) tape;
    NN_ARRAY(WeightRead) reads;
    char *saved;
    size_t saved_size, saved_capacity;
    Node op; /* the one being run */
    bool op_needs_grad, op_has_weight;
    const char *op_origin;
    Trace *trace;       /* or NULL */
    Observer *observer; /* likewise */
    NN_ARRAY(DelayedProduct) delayed;
    KeptProduct kept;
    bool keeps_one_copy; /* of each float32 weight, and so packs none */

    /* Between the framework and the heads, for one call of a model's `forward`. */
    Tensor example_weights;
    bool has_read_weights;
    bool wants_predictions; /* along with the loss */

    BackwardHook backward_hook; /* of the next backward pass */

    bool has_frozen_weights; /* by the run's options, so that they need no gradient */
    bool guards_statistics;  /* the engine commits or rolls back norm_uses after each step */
    NN_ARRAY(NormUse) norm_uses;

    /* In a distributed job. */
    RankReducer group;
    Sharding sharding;
    int rank;
    float share;      /* this rank's fraction of the latest mini-batch */
    bool sums_shares; /* so a loss is weighted by it */

    uint64_t seed, step_key;
    NN_ARRAY(SiteUse) sites;
} Graph;

enum { NN_WEIGHT_BIT = 1 << 30 };

/* Makes the new graph current. It does not own the device. */
Graph *nn_new_graph(Device *device, uint64_t seed);
void nn_free_graph(Graph *graph);
Graph *nn_graph(void);
void nn_use_graph(Graph *graph);
/* Of the device's products, between passes: NN_FP32, or what an earlier call returned. Returns the
 * precision that it replaces. */
Precision nn_set_precision(Precision precision);

/* Random numbers from here on depend on the seed, these two values and the site alone. */
void nn_restart_random(uint64_t purpose, uint64_t step);

/* NULL, with an error, if the handle is empty or stale. */
Slot *nn_slot(Tensor x);
Slot *nn_slot_at(const Slots *slots, uint32_t index);
/* A slot without memory; NULL after an error. */
Slot *nn_new_slot(Slots *slots, DataType type, Shape shape, Tensor *handle);
/* A temporary with undefined contents. */
Tensor nn_new_tensor(DataType type, Shape shape);
size_t nn_slot_bytes(const Slot *slot);
void nn_release_slot(Slot *slot);
void nn_expire(const Slot *owner, Lease *lease);
void nn_drop_packed(Slot *owner, bool transposed);
void nn_drop_kept_product(void);

/* Runs the deferred GEMMs of one owner, or of all if it is NULL. */
void nn_finish_products(const Slot *owner);

/* Zeroed device memory that outlives steps; NULL after an error. */
float *nn_device_floats(int64_t count);
void nn_release_floats(float *memory, int64_t count);
