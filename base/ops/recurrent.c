#include "base/kernels/recurrent.h"

#include "base/ops/common.h"

typedef struct {
    Tensor gates, cell;
    LstmState next;
    LstmArgs args;
} LstmOp;

static void lstm_backward(const void *saved)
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
    nn_end_op(lstm_backward, &op, sizeof op);
    return op.next;
}

typedef struct {
    Tensor from_input, from_hidden, hidden, next;
    GruArgs args;
} GruOp;

static void gru_backward(const void *saved)
{
    const GruOp *op = saved;
    GruArgs args = op->args;
    args.d_next = nn_grad(op->next);
    args.d_from_input = nn_grad_sum(op->from_input);
    args.d_from_hidden = nn_grad_sum(op->from_hidden);
    args.d_hidden = nn_grad_sum(op->hidden);
    nn_launch(&nn_gru_backward_kernel, &args, nn_row_grid(op->hidden));
}

Tensor nn_gru_gates(Tensor from_input, Tensor from_hidden, Tensor hidden)
{
    if (!nn_begin_op("gru", from_input, from_hidden, hidden))
        return NN_NONE;
    Grid grid = nn_row_grid(hidden);
    if (!nn_same_shape(nn_shape(from_input), nn_shape(from_hidden)) ||
        nn_row_grid(from_input).rows != grid.rows || nn_row_grid(from_input).cols != 3 * grid.cols)
        return nn_refuse("the gates %s and %s must be three times as wide as the state %s",
                         nn_describe(from_input).text, nn_describe(from_hidden).text,
                         nn_describe(hidden).text);
    GruOp op = {from_input, from_hidden, hidden, .next = nn_result(nn_shape(hidden))};
    op.args = (GruArgs){nn_data(from_input), nn_data(from_hidden), nn_data(hidden),
                        .next = nn_data(op.next), .width = grid.cols};
    nn_launch(&nn_gru_kernel, &op.args, grid);
    nn_end_op(gru_backward, &op, sizeof op);
    return op.next;
}
