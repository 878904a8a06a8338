/* The table of layers, from a trace of one forward pass. An op that repeats, as in a loop over
 * time, has one row. */
#include <string.h>

#include "base/check/check.h"

typedef struct {
    char *layer;
    const char *op;
    Shape shape;
    int64_t parameters, frozen, uses;
} Row;

typedef NN_ARRAY(Row) Rows;

static const Slot *find_weight(const Network *network, const char *name)
{
    for (int64_t i = 0; i < network->weights.count; i++)
        if (network->weights.items[i].name == name)
            return nn_slot(network->weights.items[i].tensor);
    return NULL;
}

/* A shared weight counts where it is first used. */
static Row row_of(const TracedOp *op, const Network *network, Names *counted)
{
    Row row = {.op = op->name, .shape = op->results.items[0].shape, .uses = 1};
    if (strcmp(op->name, "linear_cross_entropy") ==
        0) { /* its logits say more than its loss does */
        row.op = "linear, and the loss";
        row.shape = nn_with_last_dim(nn_without_last_dim(op->inputs.items[0].shape),
                                     op->inputs.items[1].shape.dim[0]);
    }
    for (const TracedTensor *x = op->inputs.items; x && x < op->inputs.items + op->inputs.count;
         x++) {
        if (!x->weight)
            continue;
        if (!row.layer)
            row.layer = nn_copy_span(x->weight, (size_t)nn_layer_name_size(x->weight));
        int64_t before = counted->list.count;
        const Slot *weight = find_weight(network, x->weight);
        if (nn_add_name(counted, x->weight, strlen(x->weight)) != before || !weight ||
            weight->is_buffer)
            continue;
        row.parameters += nn_shape_count(x->shape);
        row.frozen += weight->needs_grad ? 0 : nn_shape_count(x->shape);
    }
    row.layer = row.layer ? row.layer : nn_copy_text("");
    return row;
}

static bool is_same(const Row *a, const Row *b)
{
    return strcmp(a->layer, b->layer) == 0 && strcmp(a->op, b->op) == 0 &&
           nn_same_shape(a->shape, b->shape);
}

/* A row without weights repeats an earlier one only if it comes after the same layer. */
static void add_row(Rows *rows, Row row, int64_t *latest)
{
    for (int64_t i = *row.layer ? 0 : *latest + 1;
         i < rows->count && (*row.layer || !*rows->items[i].layer); i++) {
        if (is_same(&rows->items[i], &row)) {
            rows->items[i].uses++;
            rows->items[i].parameters += row.parameters;
            rows->items[i].frozen += row.frozen;
            *latest = *row.layer ? i : *latest;
            free(row.layer);
            return;
        }
    }
    *latest = *row.layer ? rows->count : *latest;
    NN_PUSH(*rows, row);
}

static void print_inputs(const Batch *batch, int width)
{
    const FieldSpecs *fields = &batch->spec->fields;
    for (int64_t i = 0; i < fields->count; i++) {
        const FieldSpec *field = &fields->items[i];
        if (field->role == NN_INPUT_FIELD)
            printf("%-*s  %-26s  %s%s\n", width, "",
                   field->is_plain ? "input" : nn_phrase("input %s", field->name).text,
                   nn_shape_text(nn_shape(i ? batch->fields[i] : batch->input)).text,
                   field->is_sequence ? ", with a mask" : "");
    }
}

static bool is_read(const Trace *trace, Tensor x)
{
    for (const TracedOp *op = trace->items; op && op < trace->items + trace->count; op++)
        for (int64_t j = 0; j < op->inputs.count; j++)
            if (op->inputs.items[j].handle.serial == x.serial)
                return true;
    return false;
}

static void report_unread_fields(Check *check, const Trace *trace, const Batch *batch)
{
    const FieldSpecs *fields = &batch->spec->fields;
    TextList unread = {0};
    for (int64_t i = 0; i < fields->count; i++) {
        const FieldSpec *field = &fields->items[i];
        bool is_learnt = field->role == NN_INPUT_FIELD || field->role == NN_TARGET_FIELD;
        if (is_learnt && !field->is_plain && !is_read(trace, batch->fields[i]))
            nn_list_add(&unread, field->name);
    }
    if (unread.count)
        nn_report_check(check, "Fields", NN_DOUBTFUL, "no op reads %s",
                        nn_some_names(&unread).text);
    nn_list_free(&unread);
}

static void print_rows(const Rows *rows, const Batch *batch)
{
    int width = (int)strlen("Layer");
    for (int64_t i = 0; i < rows->count; i++)
        width = NN_MAX(width, (int)strlen(rows->items[i].layer));
    printf("\n%-*s  %-26s  %-22s %12s\n", width, "Layer", "Op", "Output", "Parameters");
    print_inputs(batch, width);
    for (const Row *row = rows->items; row && row < rows->items + rows->count; row++) {
        ShortText op = row->uses > 1 ? nn_short_text("%s x%ld", row->op, (long)row->uses)
                                     : nn_short_text("%s", row->op);
        printf("%-*s  %-26s  %-*s", width, row->layer, op.text, row->parameters ? 22 : 0,
               nn_shape_text(row->shape).text);
        if (row->parameters)
            printf(" %12ld", (long)row->parameters);
        if (row->frozen && row->frozen == row->parameters)
            printf("  frozen");
        else if (row->frozen)
            printf("  %ld train", (long)(row->parameters - row->frozen));
        printf("\n");
    }
}

/* After a mistake, the rows up to it are still printed. */
void nn_print_layers(Check *check, const Batch *batch)
{
    const Network *network = &check->experiment->network;
    Trace trace = {0};
    Pass pass = nn_begin_pass(NN_DROPOUT);
    nn_trace_into(&trace);
    nn_forward(check->run, batch);
    nn_trace_into(NULL);
    nn_end_pass(pass);

    Rows rows = {0};
    Names counted = {0};
    int64_t latest = -1, used = 0, all = nn_parameter_count(network);
    for (const TracedOp *op = trace.items; op && op < trace.items + trace.count; op++) {
        check->detaches |= strcmp(op->name, "detach") == 0;
        if (!op->results.count || !op->inputs.count || (op->is_view && !op->inputs.items[0].weight))
            continue;
        Row row = row_of(op, network, &counted);
        used += row.parameters;
        add_row(&rows, row, &latest);
    }
    print_rows(&rows, batch);
    if (nn_ok() && used < all)
        printf("%ld parameters, of which this pass used %ld\n", (long)all, (long)used);
    else if (nn_ok())
        printf("%ld parameters\n", (long)all);
    printf("\n");
    fflush(stdout);
    report_unread_fields(check, &trace, batch);
    for (int64_t i = 0; i < rows.count; i++)
        free(rows.items[i].layer);
    free(rows.items);
    nn_free_names(&counted);
    nn_free_trace(&trace);
}
