#include "base/kernels/dropout.h"

#include <limits.h>

#include "base/autograd/graph.h"
#include "base/ops/common.h"

typedef struct {
    const Kernel *kernel;
    Grid grid;
    DropoutArgs args;
    Tensor x, y, ids;
    bool takes_ids;
} Dropout;

static void backward(const void *saved)
{
    const Dropout *op = saved;
    DropoutArgs args = op->args;
    args.x = nn_grad(op->y);
    args.out = nn_grad_out(op->x);
    nn_launch(op->kernel, &args, op->grid);
}

static Tensor apply(const char *name, Dropout op, float rate, const char *site)
{
    if (!(rate >= 0 && rate < 1))
        nn_fail("%s %s: the rate must be from 0 to below 1, got %g", name, site, rate);
    if (nn_ok() && (!nn_training() || rate == 0 || nn_graph()->without_dropout))
        return op.x;
    if (!nn_begin_op(name, op.x))
        return NN_NONE;
    if (op.takes_ids) {
        if (nn_add_ids(op.ids, INT_MAX) && nn_count(op.ids) != op.grid.rows)
            return nn_refuse("expected an id for each row of %s, got %s", nn_describe(op.x).text,
                             nn_describe(op.ids).text);
        op.args.ids = nn_id_data(op.ids);
    }
    op.y = nn_result(nn_shape(op.x));
    op.args.out.data = nn_data(op.y);
    op.args.x = nn_data(op.x);
    op.args.key = nn_own_random_key(site);
    op.args.rate = rate;
    nn_launch(op.kernel, &op.args, op.grid);
    nn_end_op(backward, &op, sizeof op);
    return op.y;
}

Tensor nn_dropout(Tensor x, float rate, const char *site)
{
    return apply("dropout", (Dropout){&nn_dropout_kernel, nn_flat_grid(x), .x = x}, rate, site);
}

Tensor nn_locked_dropout(Tensor x, float rate, const char *site)
{
    int steps = nn_dim(x, 0);
    Dropout op = {&nn_dropout_kernel, {steps, nn_count(x) / steps, 1}, .x = x};
    return apply("locked_dropout", op, rate, site);
}

Tensor nn_word_dropout(Tensor x, Tensor ids, float rate, const char *site)
{
    Dropout op = {&nn_drop_rows_kernel, nn_row_grid(x), .x = x, .ids = ids, .takes_ids = true};
    return apply("word_dropout", op, rate, site);
}

Tensor nn_drop_path(Tensor x, float rate, const char *site)
{
    int examples = nn_dim(x, 0);
    Dropout op = {&nn_drop_rows_kernel, {examples, nn_count(x) / examples, 1}, .x = x};
    return apply("drop_path", op, rate, site);
}
