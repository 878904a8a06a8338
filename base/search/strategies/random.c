/* Random search with weight sharing (Li and Talwalkar, 2019): each step trains a network that is
 * drawn uniformly, and the best of many such draws wins. That is what every slot does by default.
 */
#include "base/search/strategy.h"

const Strategy nn_random_strategy = {.info = {.help = "the best of many uniform draws"}};
