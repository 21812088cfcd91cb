// Quantizes a token's inputs to 8 bits.
//
// Each group has a scale of its own, but within a run of groups the scales differ only by powers of two. A product
// gets that power for nothing (see `InputGroup`), and is multiplied by the rest, the run's unit, once a run.
#pragma once

#include "float_bits.h"

namespace kernels {
namespace {

constexpr float LEAST_SIZE = 1e-35f;  // The inverse of a smaller one's scale would be infinite.

// The size of a group's largest value. As bits, sizes keep their order, and NaN comes after them all.
INLINE uint32_t size_bits(const float * values) {
    Ints sizes = all_ints(bits_of(LEAST_SIZE));
    UNROLL for (int at = 0; at < GROUP_VALUES; at += LANES) {
        sizes = larger_ints(sizes, bit_and(load_ints(values + at), all_ints(SIZE_BITS)));
    }
    return largest_of_ints(sizes);
}

INLINE void quantize_group(const float * values, float unit, float power, InputGroup & to) {
    Floats inverse = all(1 / (unit * power));
    Ints half_sums[2] = {all_ints(0), all_ints(0)};
    UNROLL for (int at = 0; at < GROUP_VALUES; at += LANES) {
        Ints some = rounded(multiply(load(values + at), inverse));
        store_as_bytes(to.values + at, some);
        half_sums[2 * at / GROUP_VALUES] = add_ints(half_sums[2 * at / GROUP_VALUES], some);
    }
    // Unsigned, since an input that is not finite gives sums that overflow.
    uint32_t first = sum_of_ints(half_sums[0]);
    uint32_t second = sum_of_ints(half_sums[1]);
    uint32_t zero = bits_of(power * WHOLE_NUMBER_ZERO);
    to.starts[NO_ZERO_POINT] = zero;
    to.starts[ZERO_POINT_8] = zero - 8 * (first + second);
    to.starts[ZERO_POINT_128] = zero - 128 * (first + second);
    to.starts[ZERO_POINT_32] = zero - 32 * first;
    to.starts[ZERO_POINT_32_SECOND] = zero - 32 * second;
    to.scaled_sum = power * (float) (int32_t) (first + second);
    to.change_of_unit = unit;
}

template <int RunGroups>
void quantize(const float * values, int groups, InputGroup * to, int stride) {
    for (int first = 0; first < groups; first += RunGroups) {
        int count = groups - first < RunGroups ? groups - first : RunGroups;
        uint32_t sizes[RunGroups];
        uint32_t largest = 0;
        for (int i = 0; i < count; i++) {
            sizes[i] = size_bits(values + (first + i) * GROUP_VALUES);
            largest = sizes[i] > largest ? sizes[i] : largest;
        }
        // The largest group gives most of the error, so it gets the very scale that suits it.
        float scale = float_of(largest) / 127;
        uint32_t power = bits_of(scale) & EXPONENT_BITS;
        float unit = scale / float_of(power);
        for (int i = 0; i < count; i++) {
            // In the place of an exponent: how often the scale can be halved and still hold this group.
            uint32_t halvings = (largest - sizes[i]) & EXPONENT_BITS;
            int group = first + i;
            quantize_group(values + group * GROUP_VALUES, unit, float_of(power - halvings), to[group * stride]);
        }
        if (first > 0) {
            to[(first - 1) * stride].change_of_unit /= unit;
        }
    }
}

}  // namespace
}  // namespace kernels
