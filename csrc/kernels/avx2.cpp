#include "vectors_256.h"

namespace kernels {
namespace {

INLINE Ints add_pair_products(Ints sums, Ints a, Ints b) { return add_ints(sums, _mm256_madd_epi16(a, b)); }
INLINE Ints widened(Ints shorts) { return _mm256_madd_epi16(shorts, _mm256_set1_epi16(1)); }

// Without VNNI, products are summed in 16 bits for as many steps as cannot overflow.
template <int Bits>
struct Products {
    static constexpr int STEPS = 128 >> Bits;
    Ints sums;
    Ints shorts;

    INLINE void start(const InputGroup & inputs, int zero_point) { sums = all_ints(inputs.starts[zero_point]); }
    INLINE void add(Ints weights, Ints inputs, int step) {
        Ints pairs = _mm256_maddubs_epi16(weights, inputs);
        shorts = step % STEPS == 0 ? pairs : _mm256_add_epi16(shorts, pairs);
        keep_in_register(shorts);
        if (step % STEPS == STEPS - 1) {
            sums = add_ints(sums, widened(shorts));
        }
    }
    INLINE Ints total() const { return sums; }
};

// A pair of whole unsigned bytes would overflow at once, so these weights are made signed again.
template <>
struct Products<8> {
    Ints sums;

    INLINE void start(const InputGroup & inputs, int) { sums = all_ints(inputs.starts[NO_ZERO_POINT]); }
    INLINE void add(Ints weights, Ints inputs, int) {
        Ints signed_weights = _mm256_xor_si256(weights, _mm256_set1_epi8(-128));
        Ints pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(signed_weights), _mm256_sign_epi8(inputs, signed_weights));
        sums = add_ints(sums, widened(pairs));
        keep_in_register(sums);
    }
    INLINE Ints total() const { return sums; }
};

}  // namespace
}  // namespace kernels

#include "all_kernels.h"

const kernels::KernelSet kernels::AVX2_KERNELS = kernels::all_kernels();
