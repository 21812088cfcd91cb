// The kernels keep their tiles in registers only if every small loop is unrolled and every primitive inlined.
#pragma once

#if defined(_MSC_VER) && !defined(__clang__)
#define INLINE __forceinline
#define UNROLL
#define keep_in_register(vector)
#define read_anew(pointer)
#else
#define INLINE inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
// Stops the compiler from reordering a chain of sums into a tree, whose parts would spill to memory.
#define keep_in_register(vector) asm("" : "+v"(vector))
// Stops the compiler from keeping what it has read there for later, which takes more registers than there are.
#define read_anew(pointer) asm volatile("" : "+r"(pointer))
#endif
