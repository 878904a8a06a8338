/* Uniformly random tokens, for benchmarks: `--dataloader random_tokens`. */
#include "base/dataloader.h"

typedef struct {
    int vocabulary_size;
    int64_t token_count;
} RandomTokens;

static const Option options[] = {
    NN_INT(RandomTokens, vocabulary_size, 10000, "different tokens", .min = 1),
    NN_INT(RandomTokens, token_count, 2240000, "tokens in each split", .min = 1, .max = 1e15),
    {0},
};

static bool open_tokens(void *self, const DataSource *source, DataSpec *spec)
{
    (void)source;
    const RandomTokens *tokens = self;
    spec->input_type = spec->target_type = NN_I32;
    spec->classes = tokens->vocabulary_size;
    spec->sequence = true;
    for (int split = 0; split < NN_SPLIT_COUNT; split++)
        spec->count[split] = tokens->token_count;
    return true;
}

static bool read_token(const void *self, Split split, int64_t index, Rng *rng, Example example)
{
    (void)rng; /* it differs by example, and one example's target is the next one's input */
    const RandomTokens *tokens = self;
    Rng stream = {split, (uint64_t)index};
    *(int32_t *)example.input = (int32_t)nn_random_below(&stream, tokens->vocabulary_size);
    *(int32_t *)example.target = (int32_t)nn_random_below(&stream, tokens->vocabulary_size);
    return true;
}

const BaseDataLoader random_tokens_dataloader = {
    .info = {.help = "random tokens, for benchmarks",
             .size = sizeof(RandomTokens),
             .options = options},
    .open = open_tokens,
    .read = read_token,
};
