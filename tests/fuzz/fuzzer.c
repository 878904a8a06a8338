/* libFuzzer's entry. FUZZ_TARGET names the target, whose seeds go to corpus/; without it, the
 * names are listed. */
#include "tests/fuzz/targets.h"

static const Target *chosen;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    const char *name = getenv("FUZZ_TARGET");
    for (int i = 0; (chosen = target_at(i)) && (!name || strcmp(chosen->name, name) != 0); i++)
        if (!name)
            puts(chosen->name);
    if (!chosen)
        exit(name ? 2 : 0);
    nn_limit_verbosity(NN_LOG_ERROR);
    Buffer seed = {0};
    for (int variant = 0; chosen->seed(&seed, variant); variant++, seed.size = 0)
        nn_write_file(nn_path("corpus/seed%d", variant).text, seed.data, seed.size);
    nn_buffer_free(&seed);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    chosen->feed(bytes, size);
    return 0;
}
