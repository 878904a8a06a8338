/* Batch-norm statistics for one of the networks that share weights, whose running averages mix all
 * of them. For the framework only; each thread has its own. */
#pragma once

#include <stdbool.h>

/* From here on a batch norm uses its batch's statistics in any pass, and its running ones become
 * their mean. A frozen one stays as it is. */
void nn_begin_estimating_statistics(void);
/* Whether any norm has run since. */
bool nn_has_estimated_statistics(void);
/* Norms work as usual again, with the estimates. */
void nn_end_estimating_statistics(void);
/* Puts back what they replaced. */
void nn_restore_statistics(void);
