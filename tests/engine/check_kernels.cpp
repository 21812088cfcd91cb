// Runs every format and kernel set on odd shapes, beside llama.cpp's own operations.
// Each tensor and packed matrix is an allocation of its exact size, so that AddressSanitizer sees any overrun.
// Usage: check_kernels BACKENDS. It prints the kernel sets that it ran.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <random>

#include "ggml-backend.h"
#include "kernels/takeover.h"

static std::deque<std::vector<uint8_t>> allocations;
static std::mt19937 generator(0);

static uint8_t * allocate(size_t bytes) { return allocations.emplace_back(bytes).data(); }

// In place of pages.cpp, whose one large mapping would hide an overrun.
kernels::Arena::Arena(size_t capacity) : capacity(capacity) {}
kernels::Arena::~Arena() {}
uint8_t * kernels::Arena::take(size_t bytes) { return allocate(bytes); }
void kernels::release_mapped(const void *, size_t) {}

static ggml_tensor * random_tensor(ggml_context * context, ggml_type type, int columns, int rows, int planes = 1) {
    ggml_tensor * tensor = ggml_new_tensor_3d(context, type, columns, rows, planes);
    std::vector<float> values(ggml_nelements(tensor));
    std::normal_distribution<float> normal;
    for (float & value : values) {
        value = normal(generator);
    }
    tensor->data = allocate(ggml_nbytes(tensor));
    ggml_quantize_chunk(type, values.data(), tensor->data, 0, rows * planes, columns, nullptr);
    return tensor;
}

static const float * computed(ggml_context * context, ggml_tensor * node, int threads) {
    ggml_backend_t backend = ggml_backend_init_by_name("CPU", nullptr);
    auto set_threads = ggml_backend_reg_get_proc_address(ggml_backend_reg_by_name("CPU"), "ggml_backend_set_n_threads");
    ((ggml_backend_set_n_threads_t) set_threads)(backend, threads);
    node->data = allocate(ggml_nbytes(node));
    ggml_cgraph * graph = ggml_new_graph(context);
    ggml_build_forward_expand(graph, node);
    ggml_backend_graph_compute(backend, graph);
    ggml_backend_free(backend);
    return (const float *) node->data;
}

static void expect_alike(ggml_context * context, ggml_tensor * ours, ggml_tensor * theirs, int threads, float slack) {
    const float * found = computed(context, ours, threads);
    const float * expected = computed(context, theirs, 1);
    for (int64_t at = 0; at < ggml_nelements(ours); at++) {
        if (ours->op != GGML_OP_CUSTOM || !(std::fabs(found[at] - expected[at]) <= slack)) {
            fprintf(stderr, "%s of %s: %g, not %g\n", ggml_op_name(theirs->op), ggml_type_name(theirs->src[0]->type),
                    found[at], expected[at]);
            exit(1);
        }
    }
}

static void check_products(ggml_context * context, kernels::PackedWeights & packed, int threads) {
    for (ggml_type type : {GGML_TYPE_Q4_0, GGML_TYPE_Q8_0, GGML_TYPE_Q4_K, GGML_TYPE_Q5_K, GGML_TYPE_Q6_K}) {
        for (auto [rows, blocks, tokens] : {std::tuple{1, 1, 1}, {15, 3, 2}, {33, 1, 3}, {96, 5, 4}, {67, 17, 131}}) {
            int columns = blocks * (int) ggml_blck_size(type);
            ggml_tensor * weights = random_tensor(context, type, columns, rows);
            ggml_tensor * inputs = random_tensor(context, GGML_TYPE_F32, columns, tokens);
            ggml_tensor * ours = ggml_mul_mat(context, weights, inputs);
            kernels::Takeover takeover(packed, threads);
            takeover.take_matmul(ours, packed.pack(weights, threads));
            expect_alike(context, ours, ggml_mul_mat(context, weights, inputs), threads, 0.06f * std::sqrt(columns));
        }
    }
}

static void check_attention(ggml_context * context, kernels::PackedWeights & packed, int threads) {
    for (auto [tokens, heads, cache_heads, key_size, value_size, cells] :
         {std::tuple{1, 4, 4, 64, 64, 64}, {7, 6, 2, 80, 48, 192}, {2, 2, 1, 16, 16, 128}, {150, 9, 3, 32, 128, 256}}) {
        ggml_tensor * queries = random_tensor(context, GGML_TYPE_F32, key_size, tokens, heads);
        ggml_tensor * keys = random_tensor(context, GGML_TYPE_F16, key_size, cells, cache_heads);
        ggml_tensor * values = random_tensor(context, GGML_TYPE_F16, value_size, cells, cache_heads);
        ggml_tensor * mask = random_tensor(context, GGML_TYPE_F16, cells, tokens);
        ggml_tensor * ours = ggml_flash_attn_ext(context, queries, keys, values, mask, 0.2f, 0, 0);
        ggml_tensor * theirs = ggml_flash_attn_ext(context, queries, keys, values, mask, 0.2f, 0, 0);
        kernels::Takeover takeover(packed, threads);
        takeover.take_attention(ours);
        expect_alike(context, ours, theirs, threads, 0.03f);
    }
}

static void check_convolution(ggml_context * context, kernels::PackedWeights & packed, int threads) {
    for (auto [sequences, channels, tokens, width] : {std::tuple{1, 16, 16, 4}, {3, 80, 37, 3}}) {
        ggml_tensor * inputs = random_tensor(context, GGML_TYPE_F32, tokens + width - 1, channels, sequences);
        ggml_tensor * weights = random_tensor(context, GGML_TYPE_F32, width, channels);
        ggml_tensor * ours = ggml_ssm_conv(context, inputs, weights);
        kernels::Takeover takeover(packed, threads);
        takeover.take_convolution(ours);
        expect_alike(context, ours, ggml_ssm_conv(context, inputs, weights), threads, 1e-5f);
    }
}

static void check_delta_rule(ggml_context * context, kernels::PackedWeights & packed, int threads) {
    // Small keys keep the state from growing.
    auto small = [&](int columns, int rows, int planes) {
        ggml_tensor * tensor = random_tensor(context, GGML_TYPE_F32, columns, rows, planes);
        for (int64_t at = 0; at < ggml_nelements(tensor); at++) {
            ((float *) tensor->data)[at] /= 8;
        }
        return tensor;
    };
    for (auto [tokens, heads, key_heads, size, snapshots] : {std::tuple{1, 1, 1, 16, 1}, {3, 4, 2, 48, 8}, {37, 3, 3, 32, 4}}) {
        ggml_tensor * queries = small(size, key_heads, tokens);
        ggml_tensor * keys = small(size, key_heads, tokens);
        ggml_tensor * values = random_tensor(context, GGML_TYPE_F32, size, heads, tokens);
        ggml_tensor * gates = small(1, heads, tokens);
        ggml_tensor * rates = small(1, heads, tokens);
        ggml_tensor * state = random_tensor(context, GGML_TYPE_F32, size, size, heads);
        ggml_tensor * ours = ggml_gated_delta_net(context, queries, keys, values, gates, rates, state, snapshots);
        ggml_tensor * theirs = ggml_gated_delta_net(context, queries, keys, values, gates, rates, state, snapshots);
        kernels::Takeover takeover(packed, threads);
        takeover.take_delta_rule(ours);
        expect_alike(context, ours, theirs, threads, 1e-4f);
    }
}

int main(int, char ** arguments) {
    ggml_backend_load_all_from_path(arguments[1]);
    for (const char * name : {"avx512-vnni", "avx-vnni", "avx2"}) {
        const kernels::KernelSet * set = kernels::kernel_set_named(name);
        if (!set) {
            continue;
        }
        for (int threads : {1, 3}) {
            ggml_context * context = ggml_init({64 << 20, nullptr, true});
            kernels::PackedWeights packed(*set, 0);
            check_products(context, packed, threads);
            check_attention(context, packed, threads);
            check_convolution(context, packed, threads);
            check_delta_rule(context, packed, threads);
            ggml_free(context);
        }
        puts(name);
    }
}
