// Folds LANES vectors at once, which costs far less than folding each alone.
#pragma once

namespace kernels {
namespace {

// Lane i of the result joins all the lanes of vector i. The vectors are overwritten.
template <Floats Join(Floats, Floats)>
INLINE Floats fold_each(Floats (&vectors)[LANES]) {
    transpose(vectors);
    UNROLL for (int half = LANES / 2; half > 0; half /= 2) {
        UNROLL for (int i = 0; i < half; i++) {
            vectors[i] = Join(vectors[i], vectors[i + half]);
        }
    }
    return vectors[0];
}

}  // namespace
}  // namespace kernels
