// The primitives for AVX-512 with VNNI.
#pragma once

#include <immintrin.h>

#include "inlining.h"
#include "kernel_set.h"

namespace kernels {
namespace {

using Ints = __m512i;
using Floats = __m512;
constexpr int LANES = 16;
// Side by side in a tile, as the registers allow.
constexpr int PANEL_VECTORS = 3;
constexpr int ATTENTION_VECTORS = 4;

INLINE Ints load_ints(const void * from) { return _mm512_loadu_si512(from); }
INLINE Ints all_ints(int32_t value) { return _mm512_set1_epi32(value); }
INLINE Ints bit_and(Ints a, Ints b) { return _mm512_and_si512(a, b); }
INLINE Ints bit_or(Ints a, Ints b) { return _mm512_or_si512(a, b); }
INLINE Ints shift_left(Ints a, int bits) { return _mm512_slli_epi32(a, bits); }
INLINE Ints shift_right(Ints a, int bits) { return _mm512_srli_epi32(a, bits); }
INLINE Ints shift_right_signed(Ints a, int bits) { return _mm512_srai_epi32(a, bits); }
INLINE Ints add_ints(Ints a, Ints b) { return _mm512_add_epi32(a, b); }
INLINE Ints larger_ints(Ints a, Ints b) { return _mm512_max_epi32(a, b); }
INLINE Ints add_byte_products(Ints sums, Ints unsigned_bytes, Ints signed_bytes) {
    return _mm512_dpbusd_epi32(sums, unsigned_bytes, signed_bytes);
}
INLINE Ints add_pair_products(Ints sums, Ints a, Ints b) { return _mm512_dpwssd_epi32(sums, a, b); }
INLINE void store_as_bytes(int8_t * to, Ints a) { _mm_storeu_si128((__m128i *) to, _mm512_cvtsepi32_epi8(a)); }
INLINE int32_t sum_of_ints(Ints a) { return _mm512_reduce_add_epi32(a); }
INLINE int32_t largest_of_ints(Ints a) { return _mm512_reduce_max_epi32(a); }

INLINE Floats load(const float * from) { return _mm512_loadu_ps(from); }
INLINE Floats load_halves(const void * from) { return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *) from)); }
INLINE void store(float * to, Floats a) { _mm512_storeu_ps(to, a); }
INLINE Floats all(float value) { return _mm512_set1_ps(value); }
INLINE Floats to_floats(Ints a) { return _mm512_cvtepi32_ps(a); }
INLINE Ints rounded(Floats a) { return _mm512_cvtps_epi32(a); }
INLINE Floats floats_from_bits(Ints a) { return _mm512_castsi512_ps(a); }
INLINE Ints bits_from_floats(Floats a) { return _mm512_castps_si512(a); }
INLINE Floats add(Floats a, Floats b) { return _mm512_add_ps(a, b); }
INLINE Floats subtract(Floats a, Floats b) { return _mm512_sub_ps(a, b); }
INLINE Floats multiply(Floats a, Floats b) { return _mm512_mul_ps(a, b); }
INLINE Floats divide(Floats a, Floats b) { return _mm512_div_ps(a, b); }
INLINE Floats larger(Floats a, Floats b) { return _mm512_max_ps(a, b); }
INLINE Floats add_product(Floats sum, Floats a, Floats b) { return _mm512_fmadd_ps(a, b, sum); }
INLINE Floats subtract_product(Floats sum, Floats a, Floats b) { return _mm512_fnmadd_ps(a, b, sum); }
INLINE float sum_of(Floats a) { return _mm512_reduce_add_ps(a); }
INLINE float largest_of(Floats a) { return _mm512_reduce_max_ps(a); }

INLINE void transpose(Floats (&rows)[LANES]) {
    Floats other[LANES];
    UNROLL for (int i = 0; i < LANES; i += 2) {
        other[i] = _mm512_unpacklo_ps(rows[i], rows[i + 1]);
        other[i + 1] = _mm512_unpackhi_ps(rows[i], rows[i + 1]);
    }
    UNROLL for (int i = 0; i < LANES; i += 4) {
        UNROLL for (int j = 0; j < 2; j++) {
            rows[i + 2 * j] = _mm512_shuffle_ps(other[i + j], other[i + j + 2], 0x44);
            rows[i + 2 * j + 1] = _mm512_shuffle_ps(other[i + j], other[i + j + 2], 0xee);
        }
    }
    UNROLL for (int i = 0; i < LANES; i += 8) {
        UNROLL for (int j = i; j < i + 4; j++) {
            other[j] = _mm512_shuffle_f32x4(rows[j], rows[j + 4], 0x88);
            other[j + 4] = _mm512_shuffle_f32x4(rows[j], rows[j + 4], 0xdd);
        }
    }
    UNROLL for (int j = 0; j < 8; j++) {
        rows[j] = _mm512_shuffle_f32x4(other[j], other[j + 8], 0x88);
        rows[j + 8] = _mm512_shuffle_f32x4(other[j], other[j + 8], 0xdd);
    }
}

}  // namespace
}  // namespace kernels
