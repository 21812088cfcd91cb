// Runs a context's matrix products, attention and recurrent layers on our kernels, in llama.cpp's graph and threads.
//
// ggml's scheduler shows each node to a callback before it computes any. Ours turns the nodes that we can do
// faster into custom operations. llama.cpp does not promise that this works, so a test holds it at the pin.
#pragma once

#include <atomic>
#include <map>
#include <tuple>
#include <vector>

#include "packed_weights.h"

namespace kernels {

class Takeover {
public:
    Takeover(PackedWeights & weights, int threads) : weights(weights), threads(threads) {}

    // A `ggml_backend_sched_eval_callback`, whose data is a Takeover.
    static bool on_node(ggml_tensor * node, bool asking, void * takeover);

    // Each returns whether it has made the node a custom operation.
    bool take_matmul(ggml_tensor * node, const PackedMatrix * matrix);
    bool take_attention(ggml_tensor * node);
    bool take_convolution(ggml_tensor * node);
    bool take_delta_rule(ggml_tensor * node);

    size_t matmuls_taken = 0;
    size_t attentions_taken = 0;

private:
    struct MatmulNode {
        Takeover * owner;
        const PackedMatrix * matrix;
        bool inputs_are_quantized;  // By the product before, as for keys after queries.
    };
    struct AttentionNode {
        Takeover * owner;
        float scale;
    };

    static void run_matmul(ggml_tensor * node, int thread, int threads, void * data);
    static void run_attention(ggml_tensor * node, int thread, int threads, void * data);
    static void run_convolution(ggml_tensor * node, int thread, int threads, void * data);
    static void run_delta_rule(ggml_tensor * node, int thread, int threads, void * data);
    static void make_custom(ggml_tensor * node, ggml_custom_op_t function, void * data);
    void quantize_inputs(const ggml_tensor * source, const MatmulKernel & kernel);
    void leave(int threads);

    PackedWeights & weights;
    int threads;
    const ggml_tensor * last_input = nullptr;
    const MatmulKernel * last_kernel = nullptr;
    std::map<std::pair<const PackedMatrix *, bool>, MatmulNode> matmul_nodes;
    std::map<float, AttentionNode> attention_nodes;
    std::vector<InputGroup> inputs;
    std::vector<float> scratch;
    size_t scratch_floats_per_thread = 0;

    // Threads claim the parts of one operation from these, so that a slow thread holds up no more than one part.
    alignas(64) std::atomic<int> next_tile{0};
    alignas(64) std::atomic<int> finished_tiles{0};
    alignas(64) std::atomic<int> next_part{0};
    alignas(64) std::atomic<int> threads_gone{0};
};

}  // namespace kernels
