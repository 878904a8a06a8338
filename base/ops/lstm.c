#include "base/kernels/lstm.h"

#include "base/ops/common.h"

typedef struct {
    Tensor gates, cell;
    LstmState next;
    LstmArgs args;
} LstmOp;

static void backward(const void *saved)
{
    const LstmOp *op = saved;
    LstmArgs args = op->args;
    args.d_hidden = nn_grad(op->next.hidden);
    args.d_next_cell = nn_grad(op->next.cell);
    args.d_gates = nn_grad_sum(op->gates);
    args.d_cell = nn_grad_sum(op->cell);
    nn_launch(&nn_lstm_backward_kernel, &args, nn_row_grid(op->cell));
}

LstmState nn_lstm_gates(Tensor gates, Tensor cell)
{
    if (!nn_begin_op("lstm", gates, cell))
        return (LstmState){0};
    Grid grid = nn_row_grid(cell);
    if (nn_row_grid(gates).rows != grid.rows || nn_row_grid(gates).cols != 4 * grid.cols)
        return (LstmState){.hidden =
                               nn_refuse("the gates %s must be four times as wide as the cell %s",
                                         nn_describe(gates).text, nn_describe(cell).text)};
    LstmOp op = {gates, cell, .args = {nn_data(gates), nn_data(cell), .width = grid.cols}};
    op.next.hidden = nn_result(nn_shape(cell));
    op.next.cell = nn_result(nn_shape(cell));
    op.args.hidden = nn_data(op.next.hidden);
    op.args.next_cell = nn_data(op.next.cell);
    nn_launch(&nn_lstm_kernel, &op.args, grid);
    nn_end_op(backward, &op, sizeof op);
    return op.next;
}
