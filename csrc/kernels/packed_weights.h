// A model's matrices in the layout that the kernels read. Every context on the model shares them.
#pragma once

#include <mutex>
#include <unordered_map>

#include "ggml.h"
#include "kernel_set.h"
#include "pages.h"

namespace kernels {

// The set of this name, or null if this build or this processor lacks it.
const KernelSet * kernel_set_named(const char * name);

struct PackedMatrix {
    const MatmulKernel * kernel;
    const uint8_t * panels;
    size_t panel_bytes;
    int panel_count;
};

class PackedWeights {
public:
    // `model_bytes` is the size of all the model's tensors.
    PackedWeights(const KernelSet & set, size_t model_bytes);

    // Packs the matrix when first asked. Null if no kernel takes it, or if it is not part of a mapped file.
    const PackedMatrix * find(const ggml_tensor * weights, int threads);
    // The same for any matrix, whose own memory is left alone.
    const PackedMatrix * pack(const ggml_tensor * weights, int threads);

    const KernelSet & set;

private:
    // Told of each part of a matrix that has been read.
    using Release = void (*)(const void * start, size_t bytes);
    const PackedMatrix * pack(const ggml_tensor * weights, int threads, Release release);

    Arena arena;
    std::mutex mutex;
    std::unordered_map<const void *, PackedMatrix> matrices;
};

}  // namespace kernels
