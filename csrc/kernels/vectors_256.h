// The primitives that AVX2 and AVX-VNNI share.
#pragma once

#include <immintrin.h>

#include "inlining.h"
#include "kernel_set.h"

namespace kernels {
namespace {

using Ints = __m256i;
using Floats = __m256;
constexpr int LANES = 8;
// Side by side in a tile, as the registers allow.
constexpr int PANEL_VECTORS = 2;
constexpr int ATTENTION_VECTORS = 2;

INLINE Ints load_ints(const void * from) { return _mm256_loadu_si256((const __m256i *) from); }
INLINE Ints all_ints(int32_t value) { return _mm256_set1_epi32(value); }
INLINE Ints bit_and(Ints a, Ints b) { return _mm256_and_si256(a, b); }
INLINE Ints bit_or(Ints a, Ints b) { return _mm256_or_si256(a, b); }
INLINE Ints shift_left(Ints a, int bits) { return _mm256_slli_epi32(a, bits); }
INLINE Ints shift_right(Ints a, int bits) { return _mm256_srli_epi32(a, bits); }
INLINE Ints shift_right_signed(Ints a, int bits) { return _mm256_srai_epi32(a, bits); }
INLINE Ints add_ints(Ints a, Ints b) { return _mm256_add_epi32(a, b); }
INLINE Ints larger_ints(Ints a, Ints b) { return _mm256_max_epi32(a, b); }
INLINE void store_as_bytes(int8_t * to, Ints a) {
    __m128i shorts = _mm_packs_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256(a, 1));
    _mm_storel_epi64((__m128i *) to, _mm_packs_epi16(shorts, shorts));
}
INLINE int32_t sum_of_ints(Ints a) {
    __m128i half = _mm_add_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256(a, 1));
    half = _mm_add_epi32(half, _mm_shuffle_epi32(half, 0x4e));
    return _mm_cvtsi128_si32(_mm_add_epi32(half, _mm_shuffle_epi32(half, 0xb1)));
}
INLINE int32_t largest_of_ints(Ints a) {
    __m128i half = _mm_max_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256(a, 1));
    half = _mm_max_epi32(half, _mm_shuffle_epi32(half, 0x4e));
    return _mm_cvtsi128_si32(_mm_max_epi32(half, _mm_shuffle_epi32(half, 0xb1)));
}

INLINE Floats load(const float * from) { return _mm256_loadu_ps(from); }
INLINE Floats load_halves(const void * from) { return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *) from)); }
INLINE void store(float * to, Floats a) { _mm256_storeu_ps(to, a); }
INLINE Floats all(float value) { return _mm256_set1_ps(value); }
INLINE Floats to_floats(Ints a) { return _mm256_cvtepi32_ps(a); }
INLINE Ints rounded(Floats a) { return _mm256_cvtps_epi32(a); }
INLINE Floats floats_from_bits(Ints a) { return _mm256_castsi256_ps(a); }
INLINE Ints bits_from_floats(Floats a) { return _mm256_castps_si256(a); }
INLINE Floats add(Floats a, Floats b) { return _mm256_add_ps(a, b); }
INLINE Floats subtract(Floats a, Floats b) { return _mm256_sub_ps(a, b); }
INLINE Floats multiply(Floats a, Floats b) { return _mm256_mul_ps(a, b); }
INLINE Floats divide(Floats a, Floats b) { return _mm256_div_ps(a, b); }
INLINE Floats larger(Floats a, Floats b) { return _mm256_max_ps(a, b); }
INLINE Floats add_product(Floats sum, Floats a, Floats b) { return _mm256_fmadd_ps(a, b, sum); }
INLINE Floats subtract_product(Floats sum, Floats a, Floats b) { return _mm256_fnmadd_ps(a, b, sum); }
INLINE float sum_of(Floats a) {
    __m128 half = _mm_add_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));
    half = _mm_add_ps(half, _mm_movehl_ps(half, half));
    return _mm_cvtss_f32(_mm_add_ss(half, _mm_movehdup_ps(half)));
}
INLINE float largest_of(Floats a) {
    __m128 half = _mm_max_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));
    half = _mm_max_ps(half, _mm_movehl_ps(half, half));
    return _mm_cvtss_f32(_mm_max_ss(half, _mm_movehdup_ps(half)));
}

INLINE void transpose(Floats (&rows)[LANES]) {
    Floats pairs[LANES], quads[LANES];
    UNROLL for (int i = 0; i < LANES; i += 2) {
        pairs[i] = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
        pairs[i + 1] = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
    }
    UNROLL for (int i = 0; i < LANES; i += 4) {
        UNROLL for (int j = 0; j < 2; j++) {
            quads[i + 2 * j] = _mm256_shuffle_ps(pairs[i + j], pairs[i + j + 2], 0x44);
            quads[i + 2 * j + 1] = _mm256_shuffle_ps(pairs[i + j], pairs[i + j + 2], 0xee);
        }
    }
    UNROLL for (int j = 0; j < 4; j++) {
        rows[j] = _mm256_permute2f128_ps(quads[j], quads[j + 4], 0x20);
        rows[j + 4] = _mm256_permute2f128_ps(quads[j], quads[j + 4], 0x31);
    }
}

}  // namespace
}  // namespace kernels
