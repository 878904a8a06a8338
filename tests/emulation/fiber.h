/* Switching stacks. swapcontext makes a system call each time, which is far too slow for a switch
 * at every thread, so x86-64 has a version of its own. */
#pragma once

#include <cstddef>

#if defined(__x86_64__)

struct Fiber {
    void *stack_pointer, *frame_pointer, *next_instruction;
};

inline void start_fiber(Fiber &fiber, char *stack, size_t size, void (*entry)())
{
    /* As if a call had pushed its return address. */
    fiber = {stack + size - sizeof(void *), nullptr, reinterpret_cast<void *>(entry)};
}

/* Every other register is declared lost, so the compiler saves what it needs. */
inline __attribute__((always_inline)) void switch_fiber(Fiber &from, Fiber &to)
{
    Fiber *leaving = &from, *entering = &to;
    __asm__ volatile("lea 1f(%%rip), %%rax\n"
                     "mov %%rsp, 0(%0)\n mov %%rbp, 8(%0)\n mov %%rax, 16(%0)\n"
                     "mov 0(%1), %%rsp\n mov 8(%1), %%rbp\n jmp *16(%1)\n"
                     "1:"
                     : "+D"(leaving), "+S"(entering)
                     :
                     : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14",
                       "r15", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
                       "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15",
                       "memory", "cc");
}

#else

#include <ucontext.h>

using Fiber = ucontext_t;

inline void start_fiber(Fiber &fiber, char *stack, size_t size, void (*entry)())
{
    getcontext(&fiber);
    fiber.uc_stack.ss_sp = stack;
    fiber.uc_stack.ss_size = size;
    makecontext(&fiber, entry, 0);
}

inline void switch_fiber(Fiber &from, Fiber &to)
{
    swapcontext(&from, &to);
}

#endif
