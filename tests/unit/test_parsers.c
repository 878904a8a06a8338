/* Every fuzz target on its seeds, and on seeded damage to them. */
#include "tests/fuzz/targets.h"

enum { ROUNDS = 150 };

TEST(seeds_are_read_and_damaged_ones_are_read_sanely_or_refused)
{
    for (int i = 0; target_at(i); i++) {
        const Target *target = target_at(i);
        Buffer seed = {0};
        int refused = 0;
        for (int variant = 0; target->seed(&seed, variant); variant++, seed.size = 0) {
            if (!target->feed((const uint8_t *)seed.data, seed.size))
                fail_msg("%s refused its seed %d", target->name, variant);
            for (uint64_t round = 0; round < ROUNDS; round++) {
                Buffer damaged = {0};
                nn_append(&damaged, seed.data, seed.size);
                mutate(&damaged, &(Rng){.key = round});
                refused += !target->feed((const uint8_t *)damaged.data, damaged.size);
                nn_buffer_free(&damaged);
            }
        }
        assert_true(refused > 0);
        nn_buffer_free(&seed);
    }
}

RUN_TESTS(CASE(seeds_are_read_and_damaged_ones_are_read_sanely_or_refused))
