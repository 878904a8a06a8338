#include "base/search/pinned.h"

#include "base/model/architecture.h"
#include "base/search/strategy.h"

static void step(void *self, ArchitectureSearch *s)
{
    (void)self;
    nn_queue_train_step(s->run, s->training, s->optimizer, NULL, NULL);
}

bool nn_pin_network(ArchitectureSearch *s, const char *numbers)
{
    static const Strategy pinned = {.step = step};
    if (!s || !nn_is_open(s->space))
        return nn_bad_input("this workload times a search, so it takes no architecture");
    GivenArchitecture given;
    int *values = nn_copy_architecture(s, NULL);
    nn_architecture_from_numbers(numbers, "the workload's network", &given);
    nn_fit_architecture(s->space, &given, values);
    nn_set_architecture(s->space, values);
    s->plan = &pinned;
    nn_free_given(&given);
    free(values);
    return nn_ok();
}
