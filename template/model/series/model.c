/* my_model: forecasts a time series. CHANGE marks what to make your own. It sees each column as
 * changes from its last value, in units of their own size, so a trend that leaves the training
 * range does no harm. */
#include "base/model.h"

/* CHANGE: the options and the layers. */
typedef struct {
    int hidden_size, labels;
    float dropout;
    Shape future;
    Linear hidden, head;
} Model;

static const Option options[] = {
    NN_INT(Model, hidden_size, 64, "units beside the linear path", .min = 1),
    NN_FLOAT(Model, dropout, 0.1, "dropout of those", .max = 0.95),
    {0},
};

/* CHANGE: make the layers. The window and the targets arrive standardised. */
static void build(void *self, Builder *b, const DataSpec *data)
{
    Model *m = self;
    int in = (int)nn_shape_count(data->input), out = (int)nn_shape_count(data->target);
    m->future = data->target;
    m->labels = data->target.rank == 2 ? data->target.dim[1] : 1; /* the input's first columns */
    m->hidden = nn_new_linear(b, "hidden", in, m->hidden_size);
    m->head =
        nn_new_linear(nn_as_head(b), "head", in + m->hidden_size, out, .init = NN_CONSTANT(0));
}

/* CHANGE: use them. There is nothing to free, no backward pass and no error to check. */
static Output forward(const void *self, const Batch *batch)
{
    const Model *m = self;
    Tensor past = batch->input; /* [batch, window, columns] */
    int count = nn_dim(past, 0);
    Tensor last = nn_slice(past, 1, nn_dim(past, 1) - 1, 1), change = nn_sub(past, last);
    Tensor size = nn_reshape(nn_mean_axis(nn_square(change), 1), NN_SHAPE(count, 1, -1));
    size = nn_sqrt(nn_shift(size, 1e-8F));
    Tensor x = nn_flatten(nn_div(change, size));
    Tensor bent = nn_dropout(nn_relu(nn_linear(x, m->hidden)), m->dropout, "hidden");
    Tensor y = nn_linear(nn_concat(NN_TENSORS(x, bent), -1), m->head);
    y = nn_mul(nn_reshape(y, NN_SHAPE(count, -1, m->labels)), nn_slice(size, 2, 0, m->labels));
    y = nn_add(y, nn_slice(last, 2, 0, m->labels));
    return nn_regress_values(nn_reshape(y, nn_with_first_dim(count, m->future)), batch->target);
}

const BaseModel my_model_model = {
    .info = {.help = "forecasts a time series from a window of its past",
             .size = sizeof(Model),
             .options = options},
    .build = build,
    .forward = forward,
    .takes = NN_SERIES_DATA,
};
