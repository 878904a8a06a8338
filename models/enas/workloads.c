/* What `trellis bench` times: an epoch of one long phase. */
#include "models/enas/enas.h"

#define SIZE(hidden, nodes)                                                                        \
    "--dataloader random_tokens --shared_hid " #hidden " --shared_embed " #hidden                  \
    " --num_blocks " #nodes
/* Of a forward pass: 35 by 64 tokens go through that many [2H, H] weights, and the output layer. */
#define FORWARD(hidden, weights) (2.0 * 35 * 64 * (hidden) * (2 * (hidden) * (weights) + 10000))

#define TRAIN(name, hidden, nodes)                                                                 \
    {name, SIZE(hidden, nodes) " --shared_max_step 1e9", .flops = 3 * FORWARD(hidden, (nodes) + 1)}
/* After step 0 come controller updates: the reward's forward pass, which looks the input's product
 * up, plus sampling the cell and training the controller. */
#define REWARD(name, hidden, nodes)                                                                \
    {name, SIZE(hidden, nodes) " --shared_max_step 1 --controller_max_step 1e9", 1,                \
     .flops = FORWARD(hidden, nodes)}
#define RETRAIN(name, hidden, nodes, cell)                                                         \
    {name, SIZE(hidden, nodes) " --shared_max_step 1e9 --mode single --cell=" cell,                \
     .flops = 3 * FORWARD(hidden, (nodes) + 1)}

/* Node j reads node (j - 1) / 2. Flags are split at spaces, so commas separate the nodes. */
#define FOUR_NODES "tanh,ReLU(0),identity(0),sigmoid(1)"
#define EIGHT_NODES FOUR_NODES ",tanh(1),ReLU(2),identity(2),sigmoid(3)"
#define TWELVE_NODES EIGHT_NODES ",tanh(3),ReLU(4),identity(4),sigmoid(5)"

/* A search's weight update at the paper's size. The step's cost depends on the network, so it is
 * always the same one, with each op equally often. As in tests/bench/torch_enas_images.py. */
#define IMAGES(space, numbers)                                                                     \
    {"enas-" space "-train",                                                                       \
     "--network_type cnn --cnn_space " space " --strategy random --dataloader random_images "      \
     "--random_crop 0 --random_flip false",                                                        \
     .network = (numbers)}
#define MACRO_NETWORK                                                                              \
    "0 3 1 4 0 1 1 1 0 0 2 0 1 0 1 5 1 0 0 1 0 3 0 0 1 0 1 0 0 1 0 0 1 0 0 1 5 0 1 0 0 1 0 1 0 "   \
    "2 1 0 1 0 0 1 0 0 1 1 0 1 0 1 0 0 1 0 1 0 4 1 0 0 1 0 1 0 0 1 0 0"
#define MICRO_NETWORK                                                                              \
    "0 0 1 3 1 1 2 4 0 2 1 0 3 3 0 1 4 4 1 2 1 1 0 2 0 4 2 0 1 3 3 1 0 0 2 2 5 3 1 4"

const Workload enas_workloads[] = {
    TRAIN("enas-small-train", 32, 4),
    REWARD("enas-small-reward", 32, 4),
    RETRAIN("enas-small-retrain", 32, 4, FOUR_NODES),
    TRAIN("enas-medium-train", 200, 8),
    REWARD("enas-medium-reward", 200, 8),
    RETRAIN("enas-medium-retrain", 200, 8, EIGHT_NODES),
    TRAIN("enas-paper-train", 1000, 12),
    REWARD("enas-paper-reward", 1000, 12),
    RETRAIN("enas-paper-retrain", 1000, 12, TWELVE_NODES),
    IMAGES("macro", MACRO_NETWORK),
    IMAGES("micro", MICRO_NETWORK),
    {0},
};
