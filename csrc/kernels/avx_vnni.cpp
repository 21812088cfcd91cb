#include "vectors_256.h"

namespace kernels {
namespace {

INLINE Ints add_byte_products(Ints sums, Ints unsigned_bytes, Ints signed_bytes) {
    return _mm256_dpbusd_avx_epi32(sums, unsigned_bytes, signed_bytes);
}
INLINE Ints add_pair_products(Ints sums, Ints a, Ints b) { return _mm256_dpwssd_avx_epi32(sums, a, b); }

}  // namespace
}  // namespace kernels

#include "products_vnni.h"

#include "all_kernels.h"

const kernels::KernelSet kernels::AVX_VNNI_KERNELS = kernels::all_kernels();
