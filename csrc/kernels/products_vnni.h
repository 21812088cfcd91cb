// Sums of products of bytes, where one instruction adds four of them to each 32-bit lane.
#pragma once

namespace kernels {
namespace {

// Weights are unsigned and have `Bits` bits.
template <int Bits>
struct Products {
    Ints sums;

    INLINE void start(const InputGroup & inputs, int zero_point) { sums = all_ints(inputs.starts[zero_point]); }
    INLINE void add(Ints weights, Ints inputs, int) {
        sums = add_byte_products(sums, weights, inputs);
        keep_in_register(sums);
    }
    INLINE Ints total() const { return sums; }
};

}  // namespace
}  // namespace kernels
