#include "base/training/non_finite.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/autograd/extent.h"
#include "base/autograd/graph.h"

/* No sound network has values beyond the first, weights beyond the second, or data beyond the
 * third. */
static const float HUGE_VALUE = 1e12F, GROWN_WEIGHT = 1e3F, UNSCALED_DATA = 1e4F;

typedef struct {
    char *what;
    const char *advice; /* NULL: an overflow, whose advice depends on the weights and the data */
    bool is_of_data;
} Fault;

/* Values, or a gradient, that are huge or not finite. */
typedef struct {
    uint32_t serial; /* of the memory's owner */
    bool is_gradient, is_finite;
    int64_t fault;
} Taint;

struct Detector {
    Observer observer;
    const Network *network;
    bool is_trained;
    NN_ARRAY(Fault) faults;
    NN_ARRAY(Taint) taints;
    int64_t first_fault; /* that made a NaN, or -1 */
    float largest_datum;
    Phrase largest_datum_place, verdict;
};

static const char BAD_DATA[] =
    "mend that example, or have the loader refuse or fill in such values",
                  HUGE_DATA[] = "mend that example, or scale the data to about 1 in the loader";

static bool is_open(const Detector *d)
{
    return nn_ok() && !*d->verdict.text;
}

static int64_t add_fault(Detector *d, Phrase what, const char *advice)
{
    NN_PUSH(d->faults, (Fault){nn_copy_text(what.text), .advice = advice});
    return d->faults.count - 1;
}

static const Taint *find_taint(const Detector *d, const Slot *slot, bool is_gradient)
{
    for (int64_t i = d->taints.count - 1; i >= 0; i--)
        if (d->taints.items[i].serial == slot->owner->serial &&
            d->taints.items[i].is_gradient == is_gradient)
            return &d->taints.items[i];
    return NULL;
}

static void taint(Detector *d, const Slot *slot, bool is_gradient, Extent extent, int64_t fault)
{
    NN_PUSH(d->taints, (Taint){slot->owner->serial, is_gradient, extent.first_bad < 0, fault});
    if (extent.nans && d->first_fault < 0)
        d->first_fault = fault;
}

/* Zero for what has no such memory. */
static Extent extent_of(const Slot *slot, bool of_gradient)
{
    const float *memory = !slot         ? NULL
                          : of_gradient ? slot->owner->grad.memory
                                        : slot->owner->data.memory;
    return memory ? nn_extent_on_device(memory + slot->offset, slot->count)
                  : (Extent){.first_bad = -1};
}

/* How wrong: 0 for sound, then huge, infinite and NaN. */
static int gravity(Extent e)
{
    return e.nans ? 3 : e.infinities ? 2 : e.size >= HUGE_VALUE;
}

static ShortText worst_of(Extent e)
{
    return e.nans         ? nn_short_text("NaN")
           : e.infinities ? nn_short_text("an infinity")
                          : nn_short_text("numbers as large as %.2g", e.size);
}

/* The fault of values that no op made is their own. */
static int64_t fault_of(Detector *d, const Slot *slot, bool is_gradient, Extent e)
{
    const Taint *known = find_taint(d, slot, is_gradient);
    if (known)
        return known->fault;
    const char *name = slot->owner->name;
    int64_t fault;
    if (name && !is_gradient)
        fault =
            add_fault(d, nn_phrase("the weight %s holds %s", name, worst_of(e).text),
                      d->is_trained ? NULL : "look at its Init, or at the file it was loaded from");
    else
        fault = add_fault(d,
                          nn_phrase("a tensor %s that no op made holds %s",
                                    nn_shape_text(slot->shape).text, worst_of(e).text),
                          "look at what nn_floats, nn_constant and nn_carry are given");
    taint(d, slot, is_gradient, e, fault);
    return fault;
}

/* The gravest of what an op has read. */
typedef struct {
    const Slot *slot;
    bool is_gradient;
    Extent extent;
} Suspect;

static void consider(Suspect *worst, const Slot *slot, bool is_gradient)
{
    Extent e = extent_of(slot, is_gradient);
    if (slot && slot->owner->is_buffer && e.first_bad < 0)
        return; /* a huge running variance is only a symptom */
    if (slot && (gravity(e) > gravity(worst->extent) ||
                 (gravity(e) == gravity(worst->extent) && e.size > worst->extent.size)))
        *worst = (Suspect){slot, is_gradient, e};
}

static Suspect worst_operand(const ObservedOp *op)
{
    Suspect worst = {.extent.first_bad = -1};
    for (uint32_t i = op->first_slot; op->is_backward && i < op->end_slot; i++)
        consider(&worst, nn_result_at(i), true);
    for (int64_t i = 0; i < op->inputs.count; i++)
        consider(&worst, nn_slot(op->inputs.items[i]), false);
    return worst;
}

static Extent operand_extent(const ObservedOp *op, int index)
{
    return extent_of(index < op->inputs.count ? nn_slot(op->inputs.items[index]) : NULL, false);
}

typedef struct {
    ShortText from;
    const char *advice;
} Cause;

/* For an op that was given what lies outside its domain. Otherwise `advice` is NULL. */
static Cause domain_error(const ObservedOp *op)
{
    bool is_log = strcmp(op->name, "ln") == 0, is_root = strcmp(op->name, "sqrt") == 0;
    Extent x = operand_extent(op, 0);
    if ((is_log || is_root) && x.low < 0)
        return (Cause){nn_short_text("the %s of a negative number (%.3g)",
                                     is_log ? "logarithm" : "square root", x.low),
                       "make its input positive first, as with nn_softplus or nn_square"};
    if (is_log && x.low < 1 / HUGE_VALUE)
        return (Cause){nn_short_text("the logarithm of %.3g", x.low),
                       "for probabilities use nn_log_softmax or a loss on logits; otherwise add a "
                       "little first, as in nn_ln(nn_shift(x, 1e-6F))"};
    if (is_root && op->is_backward && x.low < 1 / HUGE_VALUE)
        return (Cause){nn_short_text("the slope of the square root at %.3g", x.low),
                       "add a little first, as in nn_sqrt(nn_shift(x, 1e-6F))"};
    if (strcmp(op->name, "div") == 0 && (operand_extent(op, 1).zeros || x.size < GROWN_WEIGHT))
        return (Cause){
            nn_short_text("a division by %szero", operand_extent(op, 1).zeros ? "" : "nearly "),
            "keep the divisor away from zero, as in nn_div(a, nn_shift(b, 1e-6F))"};
    if (strcmp(op->name, "exp") == 0 && !op->is_backward)
        return (Cause){nn_short_text("the exponential of %.3g", x.high),
                       "bound its input, as with nn_tanh, or use nn_softmax, nn_log_softmax or "
                       "nn_softplus, which cannot overflow"};
    return (Cause){0};
}

/* The fault behind `made`, which the op wrote. */
static int64_t blame(Detector *d, const ObservedOp *op, Extent made)
{
    Suspect worst = worst_operand(op);
    int read = gravity(worst.extent);
    Cause cause = read < 2 ? domain_error(op) : (Cause){0};
    int64_t inherited = worst.slot && read && !cause.advice
                            ? fault_of(d, worst.slot, worst.is_gradient, worst.extent)
                            : -1;
    if (inherited >= 0 && (read > 1 || gravity(made) == 1))
        return inherited;
    Phrase what = nn_phrase("%s made %s in the %s pass", nn_place_of(op).text, worst_of(made).text,
                            op->is_backward ? "backward" : "forward");
    if (inherited >= 0) {
        Fault earlier = d->faults.items[inherited];
        int64_t fault = add_fault(
            d, nn_phrase("%s, an overflow, since %s", what.text, earlier.what), earlier.advice);
        d->faults.items[fault].is_of_data = earlier.is_of_data;
        return fault;
    }
    if (cause.advice)
        return add_fault(d, nn_phrase("%s, from %s", what.text, cause.from.text), cause.advice);
    if (worst.extent.size >= GROWN_WEIGHT)
        return add_fault(
            d, nn_phrase("%s, from numbers as large as %.2g", what.text, worst.extent.size), NULL);
    return add_fault(d, nn_phrase("%s, from ordinary numbers", what.text),
                     "look at the constants that it is given, or at its kernel if it is your own");
}

static void inspect(Detector *d, const ObservedOp *op, const Slot *slot)
{
    const Taint *known = op->is_backward ? find_taint(d, slot, true) : NULL;
    if (known && !known->is_finite)
        return;
    Extent made = extent_of(slot, op->is_backward);
    if (gravity(made) > (known != NULL))
        taint(d, slot, op->is_backward, made, blame(d, op, made));
}

static void after_op(void *context, const ObservedOp *op)
{
    for (uint32_t i = op->first_slot; !op->is_backward && i < op->end_slot; i++)
        if (nn_result_at(i))
            inspect(context, op, nn_result_at(i));
    for (int64_t i = 0; op->is_backward && i < op->inputs.count; i++) {
        const Slot *input = nn_slot(op->inputs.items[i]);
        if (input && input->owner->delayed) /* or it would fall to a later op */
            nn_finish_products(input->owner);
        if (input && input->needs_grad)
            inspect(context, op, input);
    }
}

static void on_loss(void *context, Tensor loss)
{
    nn_detect_in_loss(context, loss);
}

Detector *nn_start_detector(const Network *network, bool is_trained)
{
    Detector *d = nn_alloc(1, sizeof *d);
    d->observer = (Observer){.after = after_op, .loss = on_loss, .context = d};
    d->network = network;
    d->is_trained = is_trained;
    d->first_fault = -1;
    nn_start_observing(&d->observer);
    return d;
}

void nn_detect_in_data(Detector *d, Tensor x, Phrase (*describe)(const void *, int64_t),
                       const void *context)
{
    const Slot *slot = nn_is_none(x) || !is_open(d) ? NULL : nn_slot(x);
    if (!slot || slot->type != NN_F32)
        return;
    float *values = nn_download(nn_data(x), slot->count);
    Extent e = nn_extent_of(values, slot->count);
    int64_t at = NN_MAX(e.first_bad, 0);
    while (e.first_bad < 0 && fabsf(values[at]) < e.size)
        at++;
    if (e.first_bad < 0 && e.size > d->largest_datum) {
        d->largest_datum = e.size;
        d->largest_datum_place = describe(context, at);
    }
    if (gravity(e) && !find_taint(d, slot, false)) {
        Phrase what = nn_phrase("%s holds %s", describe(context, at).text,
                                worst_of(nn_extent_of(values + at, 1)).text);
        taint(d, slot, false, e, add_fault(d, what, e.first_bad < 0 ? HUGE_DATA : BAD_DATA));
        d->faults.items[d->faults.count - 1].is_of_data = true;
    }
    free(values);
}

static Phrase advice_on(const Detector *d, const Fault *fault)
{
    float largest = 0;
    const char *name = "";
    for (int64_t i = 0; d->is_trained && i < d->network->weights.count; i++) {
        const Slot *weight = nn_slot(d->network->weights.items[i].tensor);
        Extent e = extent_of(weight->needs_grad ? weight : NULL, false);
        float size = e.first_bad < 0 ? e.size : INFINITY;
        name = size > largest ? weight->name : name;
        largest = fmaxf(largest, size);
    }
    Phrase data = {""};
    if (d->largest_datum >= UNSCALED_DATA)
        data = nn_phrase("%s holds %.2g, so scale the data to about 1 in the loader",
                         d->largest_datum_place.text, d->largest_datum);
    if (fault->advice && (fault->is_of_data || largest < GROWN_WEIGHT))
        return nn_phrase("%s", fault->advice);
    if (largest >= GROWN_WEIGHT)
        return nn_phrase("training has diverged (%s has grown to %.2g), so try a lower "
                         "learning_rate, or grad_clip%s%s%s%s",
                         name, largest, *data.text ? "; also, " : "", data.text,
                         fault->advice ? "; or else " : "", fault->advice ? fault->advice : "");
    if (*data.text)
        return data;
    return nn_phrase("%s", d->is_trained
                               ? "the numbers grow from op to op, so try a norm or tanh between "
                                 "them, or a lower learning_rate"
                               : "no weight has been updated yet, so look at the initial weights "
                                 "and the model's constants, or add a norm");
}

static void settle(Detector *d, int64_t index)
{
    const Fault *fault = &d->faults.items[index];
    d->verdict = nn_phrase("%s; %s", fault->what, advice_on(d, fault).text);
    d->observer.after = NULL;
}

bool nn_detect_in_loss(Detector *d, Tensor loss)
{
    const Slot *slot = nn_is_none(loss) || !is_open(d) ? NULL : nn_slot(loss);
    Extent e = extent_of(slot, false);
    if (slot && e.first_bad >= 0)
        settle(d, fault_of(d, slot, false, e));
    return *d->verdict.text;
}

bool nn_detect_in_gradients(Detector *d)
{
    Suspect worst = {.extent.first_bad = -1};
    double squares = 0;
    for (int64_t i = 0; is_open(d) && i < d->network->weights.count; i++) {
        const Slot *weight = nn_slot(d->network->weights.items[i].tensor);
        Extent e = extent_of(weight, true);
        squares += (double)weight->count * (e.mean * e.mean + e.deviation * e.deviation);
        consider(&worst, weight, true);
    }
    if (!worst.slot || (worst.extent.first_bad < 0 && squares < FLT_MAX))
        return *d->verdict.text;
    int64_t fault = fault_of(d, worst.slot, true, worst.extent);
    if (worst.extent.first_bad < 0) {
        char *cause = d->faults.items[fault].what;
        d->faults.items[fault].what = nn_format("the gradient's norm overflows, since %s", cause);
        free(cause);
    }
    settle(d, fault);
    return true;
}

Phrase nn_stop_detector(Detector *d)
{
    if (is_open(d) && d->first_fault >= 0) /* it reached something else, such as a metric */
        settle(d, d->first_fault);
    Phrase verdict = d->verdict;
    nn_stop_observing();
    for (int64_t i = 0; i < d->faults.count; i++)
        free(d->faults.items[i].what);
    free(d->faults.items);
    free(d->taints.items);
    free(d);
    return verdict;
}
