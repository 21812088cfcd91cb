#include "packed_weights.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <future>
#include <string_view>
#include <vector>

#include "ggml-backend.h"

#ifdef HAS_X86_KERNELS
#ifdef _MSC_VER
#include <intrin.h>
#else
#include <cpuid.h>
#endif
#endif

namespace kernels {

static constexpr size_t BYTES_PER_PACKING_TASK = 2 << 20;

#ifdef HAS_X86_KERNELS

static bool ggml_uses(std::string_view name) {
    ggml_backend_reg_t cpu = ggml_backend_reg_by_name("CPU");
    auto features = (ggml_backend_get_features_t) ggml_backend_reg_get_proc_address(cpu, "ggml_backend_get_features");
    for (ggml_backend_feature * feature = features(cpu); feature->name; feature++) {
        if (name == feature->name) {
            return true;
        }
    }
    return false;
}

// ggml does not list it where it uses AVX-512.
static bool has_avx_vnni() {
    unsigned registers[4] = {};
#ifdef _MSC_VER
    __cpuidex((int *) registers, 7, 1);
#else
    __get_cpuid_count(7, 1, &registers[0], &registers[1], &registers[2], &registers[3]);
#endif
    return registers[0] >> 4 & 1;
}

const KernelSet * kernel_set_named(const char * name) {
    std::string_view wanted = name;
    if (!ggml_uses("AVX2") || !ggml_uses("FMA") || !ggml_uses("F16C")) {
        return nullptr;
    }
    if (wanted == "avx512-vnni" && ggml_uses("AVX512_VNNI")) {
        return &AVX512_VNNI_KERNELS;
    }
    if (wanted == "avx-vnni" && has_avx_vnni()) {
        return &AVX_VNNI_KERNELS;
    }
    return wanted == "avx2" ? &AVX2_KERNELS : nullptr;
}

#else

const KernelSet * kernel_set_named(const char *) { return nullptr; }

#endif

static const MatmulKernel * kernel_for(const KernelSet & set, ggml_type type) {
    switch (type) {
        case GGML_TYPE_Q4_0: return &set.matmuls[Q4_0];
        case GGML_TYPE_Q8_0: return &set.matmuls[Q8_0];
        case GGML_TYPE_Q4_K: return &set.matmuls[Q4_K];
        case GGML_TYPE_Q5_K: return &set.matmuls[Q5_K];
        case GGML_TYPE_Q6_K: return &set.matmuls[Q6_K];
        default: return nullptr;
    }
}

// An adapter's matrices are not: they end with their context, and their memory cannot be read again once let go.
static bool is_mapped(const ggml_tensor * tensor) {
    return tensor->buffer && strcmp(ggml_backend_buffer_name(tensor->buffer), "CPU_Mapped") == 0;
}

// With room for the rows that fill up each matrix's last panel.
static size_t packed_bytes(size_t model_bytes) { return model_bytes + model_bytes / 32 + (64 << 20); }

PackedWeights::PackedWeights(const KernelSet & set, size_t model_bytes) : set(set), arena(packed_bytes(model_bytes)) {}

const PackedMatrix * PackedWeights::find(const ggml_tensor * weights, int threads) {
    if (!is_mapped(weights) || weights->view_src || !ggml_is_matrix(weights) || !ggml_is_contiguous(weights)) {
        return nullptr;
    }
    std::lock_guard<std::mutex> lock(mutex);
    if (auto found = matrices.find(weights->data); found != matrices.end()) {
        return &found->second;
    }
    return pack(weights, threads, release_mapped);
}

const PackedMatrix * PackedWeights::pack(const ggml_tensor * weights, int threads) {
    return pack(weights, threads, [](const void *, size_t) {});
}

const PackedMatrix * PackedWeights::pack(const ggml_tensor * weights, int threads, Release release) {
    const MatmulKernel * kernel = kernel_for(set, weights->type);
    int rows = (int) weights->ne[1];
    int panel_count = (rows + set.panel_rows - 1) / set.panel_rows;
    size_t panel_bytes = weights->nb[1] * set.panel_rows;
    uint8_t * panels = kernel ? arena.take(panel_count * panel_bytes) : nullptr;
    if (!panels) {
        return nullptr;
    }

    const uint8_t * source = (const uint8_t *) weights->data;
    auto pack_part = [&](int part, int parts) {
        int first = panel_count * part / parts;
        size_t released = first * panel_bytes;
        for (int panel = first; panel < panel_count * (part + 1) / parts; panel++) {
            size_t at = panel * panel_bytes;
            // Or the largest matrix would be held twice for a moment.
            if (at - released >= BYTES_PER_PACKING_TASK) {
                release(source + released, at - released);
                released = at;
            }
            int count = std::min(set.panel_rows, rows - panel * set.panel_rows);
            kernel->pack(source + at, weights->nb[1], count, panels + at);
        }
    };
    int parts = (int) std::clamp<size_t>(panel_count * panel_bytes / BYTES_PER_PACKING_TASK + 1, 1, threads);
    std::vector<std::future<void>> others;
    for (int part = 1; part < parts; part++) {
        others.push_back(std::async(std::launch::async | std::launch::deferred, pack_part, part, parts));
    }
    pack_part(0, parts);
    for (auto & other : others) {
        other.get();
    }
    release(source, ggml_nbytes(weights));
    return &(matrices[weights->data] = {kernel, panels, panel_bytes, panel_count});
}

}  // namespace kernels
