/* A block's threads, as fibers. A warp runs on until it reaches a barrier, so a missing barrier
 * shows as one warp reading what another has yet to write. */
#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <random>
#include <vector>

#include "tests/emulation/emulation.h"
#include "tests/emulation/fiber.h"

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace
{

enum { WARP = 32, MOST_THREADS = 1024, STACK_SIZE = 64 << 10 };
enum State { NEW, READY, AT_SHUFFLE, AT_BARRIER, DONE };

struct Thread {
    Fiber fiber;
    char *stack;
    dim3 index;
    State state;
    float offered, received;
    int distance;
};

Thread threads[MOST_THREADS], *current;
Fiber scheduler;
std::vector<char *> free_stacks;
const std::function<void()> *body;

void pause_thread(State state)
{
    current->state = state;
    switch_fiber(current->fiber, scheduler);
}

void thread_main()
{
    (*body)();
    pause_thread(DONE);
}

void resume(Thread &thread)
{
    if (thread.state == NEW) {
        if (free_stacks.empty())
            free_stacks.push_back(new char[STACK_SIZE + 4096]);
        thread.stack = free_stacks.back();
        free_stacks.pop_back();
        /* Staggered, or every stack would fall on the same few cache lines. */
        start_fiber(thread.fiber, thread.stack, STACK_SIZE + (&thread - threads) % 16 * 256,
                    thread_main);
    }
    current = &thread;
    threadIdx = thread.index;
    switch_fiber(scheduler, thread.fiber);
    if (thread.state == DONE)
        free_stacks.push_back(thread.stack);
}

std::vector<unsigned> order_of(size_t count)
{
    static std::mt19937 random(1);
    static const bool shuffles = getenv("EMULATED_SHUFFLE");
    std::vector<unsigned> order(count);
    std::iota(order.begin(), order.end(), 0);
    if (shuffles)
        std::shuffle(order.begin(), order.end(), random);
    return order;
}

void run_warp(Thread *lanes, unsigned count, const std::vector<unsigned> &order)
{
    while (true) {
        unsigned shuffling = 0;
        for (unsigned lane : order) {
            if (lane < count && lanes[lane].state <= READY)
                resume(lanes[lane]);
            shuffling += lane < count && lanes[lane].state == AT_SHUFFLE;
        }
        if (!shuffling)
            return;
        if (shuffling != WARP)
            die("only %u lanes of a warp reached a shuffle", shuffling);
        for (unsigned lane = 0; lane < WARP; lane++) {
            lanes[lane].received = lanes[lane ^ lanes[lane].distance].offered;
            lanes[lane].state = READY;
        }
    }
}

void run_block(unsigned count, const std::vector<unsigned> &warps,
               const std::vector<unsigned> &lanes)
{
    for (unsigned i = 0; i < count; i++)
        threads[i].state = NEW;
    while (true) {
        for (unsigned warp : warps)
            run_warp(threads + warp * WARP, std::min<unsigned>(WARP, count - warp * WARP), lanes);
        auto waiting = std::count_if(threads, threads + count,
                                     [](const Thread &t) { return t.state == AT_BARRIER; });
        if (!waiting)
            return;
        if (waiting != count)
            die("only %ld of %u threads reached a barrier", (long)waiting, count);
        for (unsigned i = 0; i < count; i++)
            threads[i].state = READY;
    }
}

dim3 position(size_t index, dim3 extent)
{
    return dim3(index % extent.x, index / extent.x % extent.y, index / extent.x / extent.y);
}

} // namespace

void __syncthreads()
{
    pause_thread(AT_BARRIER);
}

float __shfl_xor_sync(unsigned mask, float value, int distance)
{
    if (mask != 0xFFFFFFFF || distance < 0 || distance >= WARP)
        die("only shuffles within a whole warp are emulated");
    current->offered = value;
    current->distance = distance;
    pause_thread(AT_SHUFFLE);
    return current->received;
}

void run_grid(dim3 blocks, dim3 extent, const std::function<void()> &thread)
{
    gridDim = blocks;
    blockDim = extent;
    body = &thread;
    unsigned count = extent.x * extent.y * extent.z;
    for (unsigned i = 0; i < count; i++)
        threads[i].index = position(i, extent);
    std::vector<unsigned> warps = order_of((count + WARP - 1) / WARP), lanes = order_of(WARP);
    for (unsigned block : order_of((size_t)blocks.x * blocks.y * blocks.z)) {
        blockIdx = position(block, blocks);
        run_block(count, warps, lanes);
    }
}
