#include "takeover.h"

#include <algorithm>
#include <cstring>
#include <exception>
#include <thread>

namespace kernels {

static constexpr int PARTS_PER_THREAD = 4;
// The quantized inputs of one round through the weights should stay in a core's own cache.
static constexpr size_t ROUND_INPUT_BYTES = 512 << 10;
static constexpr int ATTENTION_ROWS = 256;
static constexpr int SPINS_BEFORE_YIELDING = 4096;

static int divide_up(int64_t whole, int64_t part) { return (int) ((whole + part - 1) / part); }

// The parameters of a custom operation are private to ggml, so they are copied from one that it makes.
void Takeover::make_custom(ggml_tensor * node, ggml_custom_op_t function, void * data) {
    alignas(64) char memory[2048];
    ggml_context * context = ggml_init({sizeof memory, memory, true});
    ggml_tensor * custom = ggml_custom_4d(context, GGML_TYPE_F32, 1, 1, 1, 1, nullptr, 0, function, GGML_N_TASKS_MAX, data);
    node->op = custom->op;
    memcpy(node->op_params, custom->op_params, sizeof node->op_params);
    ggml_free(context);
}

bool Takeover::on_node(ggml_tensor * node, bool, void * data) {
    Takeover & self = *(Takeover *) data;
    if (node == self.last_input) {
        self.last_input = nullptr;  // A new graph, in the memory of the last one.
    }
    try {
        if (node->op == GGML_OP_MUL_MAT) {
            self.matmuls_taken += self.take_matmul(node, self.weights.find(node->src[0], self.threads));
        } else if (node->op == GGML_OP_FLASH_ATTN_EXT) {
            self.attentions_taken += self.take_attention(node);
        } else if (node->op == GGML_OP_SSM_CONV) {
            self.take_convolution(node);
        } else if (node->op == GGML_OP_GATED_DELTA_NET) {
            self.take_delta_rule(node);
        }
    } catch (const std::exception &) {
        // Out of memory. The node is as it was, and llama.cpp computes it.
    }
    return false;  // True would cut the graph here, to show us the result.
}

void Takeover::leave(int threads) {
    if (threads_gone.fetch_add(1) + 1 == threads) {
        next_tile = finished_tiles = next_part = threads_gone = 0;
    }
}

// Matrix products.

bool Takeover::take_matmul(ggml_tensor * node, const PackedMatrix * matrix) {
    const ggml_tensor * source = node->src[1];
    if (!matrix || source->type != GGML_TYPE_F32 || source->nb[0] != sizeof(float) || !ggml_is_contiguous(node)) {
        return false;
    }
    inputs.resize(std::max<size_t>(inputs.size(), ggml_nelements(source) / GROUP_VALUES));
    bool reuses = source == last_input && matrix->kernel->quantize == last_kernel->quantize;
    MatmulNode & data = matmul_nodes[{matrix, reuses}] = {this, matrix, reuses};
    make_custom(node, run_matmul, &data);
    // An input of the graph is not shown to `on_node`, which could not tell when it changes.
    last_input = source->op == GGML_OP_NONE ? nullptr : source;
    last_kernel = matrix->kernel;
    return true;
}

void Takeover::quantize_inputs(const ggml_tensor * source, const MatmulKernel & kernel) {
    int tokens = (int) ggml_nrows(source);
    int groups = (int) source->ne[0] / GROUP_VALUES;
    int tiles = divide_up(tokens, TILE_TOKENS);
    for (int tile = next_tile++; tile < tiles; tile = next_tile++) {
        int first = tile * TILE_TOKENS;
        int count = std::min(TILE_TOKENS, tokens - first);
        for (int token = first; token < first + count; token++) {
            int64_t plane = token / source->ne[1];
            size_t offset = token % source->ne[1] * source->nb[1] + plane % source->ne[2] * source->nb[2] +
                            plane / source->ne[2] * source->nb[3];
            const float * values = (const float *) ((const char *) source->data + offset);
            kernel.quantize(values, groups, &inputs[(size_t) first * groups + token - first], count);
        }
        finished_tiles++;
    }
    for (int spins = 0; finished_tiles < tiles; spins++) {
        if (spins >= SPINS_BEFORE_YIELDING) {
            std::this_thread::yield();
        }
    }
}

void Takeover::run_matmul(ggml_tensor * node, int, int threads, void * data) {
    auto [self, matrix, inputs_are_quantized] = *(MatmulNode *) data;
    if (!inputs_are_quantized) {
        self->quantize_inputs(node->src[1], *matrix->kernel);
    }
    int rows = (int) node->ne[0];
    int columns = (int) node->src[1]->ne[0];
    int tokens = (int) ggml_nrows(node);
    int panel_rows = self->weights.set.panel_rows;
    size_t groups = columns / GROUP_VALUES;
    int rounds = divide_up(tokens * groups * sizeof(InputGroup), ROUND_INPUT_BYTES);
    int round_tokens = divide_up(divide_up(tokens, rounds), TILE_TOKENS) * TILE_TOKENS;
    int parts_per_round = std::min(matrix->panel_count, threads * PARTS_PER_THREAD);
    int parts = divide_up(tokens, round_tokens) * parts_per_round;
    auto first_panel = [&, count = matrix->panel_count](int part) { return (int) ((int64_t) count * part / parts_per_round); };

    for (int part = self->next_part++; part < parts;) {
        int first_token = part / parts_per_round * round_tokens;
        int end = first_panel(part % parts_per_round + 1);
        for (int index = first_panel(part % parts_per_round); index < end; index++) {
            int next_index = index + 1;
            if (next_index == end) {
                // Claimed a panel early, so that its weights can be on their way.
                part = self->next_part++;
                next_index = part < parts ? first_panel(part % parts_per_round) : index;
            }
            Panel panel;
            panel.weights = matrix->panels + index * matrix->panel_bytes;
            panel.next_weights = matrix->panels + next_index * matrix->panel_bytes;
            panel.rows = std::min(panel_rows, rows - index * panel_rows);
            panel.columns = columns;
            panel.inputs = &self->inputs[first_token * groups];
            panel.tokens = std::min(round_tokens, tokens - first_token);
            panel.outputs = (float *) node->data + (size_t) first_token * rows + index * panel_rows;
            panel.output_stride = rows;
            matrix->kernel->multiply(panel);
        }
    }
    self->leave(threads);
}

// Attention.

// The sources of ggml's attention. With ROWS, each slice of the queries has its own list of the cache's rows.
enum Source { QUERIES, KEYS, VALUES, MASK, SINKS, ROWS, SOURCE_COUNT };

static bool is_plain_attention(const ggml_tensor * node) {
    const ggml_tensor *queries = node->src[QUERIES], *mask = node->src[MASK];
    bool has_bias_or_cap = node->op_params[1] != 0 || node->op_params[2] != 0;
    if (has_bias_or_cap || node->src[SINKS] || node->src[SOURCE_COUNT] || !mask) {
        return false;
    }
    for (const ggml_tensor * cached : {node->src[KEYS], node->src[VALUES]}) {
        bool fits = cached->ne[0] % MOST_LANES == 0 && cached->ne[2] == node->src[KEYS]->ne[2] && cached->ne[3] == 1;
        if (cached->type != GGML_TYPE_F16 || cached->nb[0] != 2 || !fits) {
            return false;
        }
    }
    return queries->type == GGML_TYPE_F32 && queries->nb[0] == sizeof(float) && mask->type == GGML_TYPE_F16 &&
           mask->ne[0] % TILE_KEYS == 0 && mask->ne[2] == 1 && mask->ne[3] == queries->ne[3];
}

static Attention attention_of(const ggml_tensor * node, int slice, float scale) {
    const ggml_tensor *queries = node->src[QUERIES], *keys = node->src[KEYS], *rows = node->src[ROWS];
    auto strided = [](const ggml_tensor * tensor, int slice) {
        return Strided{(char *) tensor->data + slice * tensor->nb[3], tensor->nb[1], tensor->nb[2]};
    };
    Attention whole;
    whole.queries = strided(queries, slice);
    whole.keys = strided(keys, 0);
    whole.values = strided(node->src[VALUES], 0);
    whole.mask = strided(node->src[MASK], slice);
    whole.outputs = strided(node, slice);
    std::swap(whole.outputs.step, whole.outputs.head);
    whole.cache_rows = rows ? (const int32_t *) ((const char *) rows->data + slice * rows->nb[1]) : nullptr;
    whole.tokens = (int) queries->ne[1];
    whole.cells = (int) node->src[MASK]->ne[0];
    whole.cache_heads = (int) keys->ne[2];
    whole.queries_per_head = (int) queries->ne[2] / whole.cache_heads;
    whole.key_size = (int) keys->ne[0];
    whole.value_size = (int) node->src[VALUES]->ne[0];
    whole.scale = scale;
    return whole;
}

// The largest part that one thread takes. With few tokens it has many heads, whose cells lie side by side.
static Attention first_part(Attention whole, int threads) {
    int token_parts = std::max(divide_up(whole.tokens * whole.queries_per_head, ATTENTION_ROWS),
                               divide_up(threads, whole.cache_heads));
    whole.tokens = divide_up(whole.tokens, token_parts);
    int fitting_heads = std::max(1, ATTENTION_ROWS / (whole.tokens * whole.queries_per_head));
    int rounds = divide_up(whole.cache_heads, fitting_heads * threads);
    whole.cache_heads = divide_up(whole.cache_heads, rounds * threads);
    return whole;
}

bool Takeover::take_attention(ggml_tensor * node) {
    if (!is_plain_attention(node) || ggml_is_empty(node)) {
        return false;
    }
    float scale;
    memcpy(&scale, node->op_params, sizeof scale);
    // The count of threads may fall between passes, which makes the parts larger.
    for (int count = 1; count <= threads; count++) {
        size_t floats = weights.set.attention_scratch_floats(first_part(attention_of(node, 0, scale), count));
        if (floats > scratch_floats_per_thread) {
            scratch.resize(floats * threads + FLOATS_PER_LINE);
            scratch_floats_per_thread = floats;
        }
    }
    AttentionNode & data = attention_nodes[scale] = {this, scale};
    make_custom(node, run_attention, &data);
    return true;
}

void Takeover::run_attention(ggml_tensor * node, int thread, int threads, void * data) {
    auto [self, scale] = *(AttentionNode *) data;
    const Attention whole = attention_of(node, 0, scale);
    const Attention largest = first_part(whole, threads);
    int head_parts = divide_up(whole.cache_heads, largest.cache_heads);
    int parts = head_parts * divide_up(whole.tokens, largest.tokens);
    float * aligned = (float *) (((uintptr_t) self->scratch.data() + 63) / 64 * 64);

    for (int claimed = self->next_part++; claimed < parts * node->ne[3]; claimed = self->next_part++) {
        int index = claimed % parts;
        // The last tokens see the most, so they go first.
        int first_token = (parts - 1 - index) / head_parts * largest.tokens;
        int first_head = index % head_parts * largest.cache_heads;
        Attention part = attention_of(node, claimed / parts, scale);
        part.tokens = std::min(largest.tokens, whole.tokens - first_token);
        part.cache_heads = std::min(largest.cache_heads, whole.cache_heads - first_head);
        for (Strided * rows : {&part.queries, &part.outputs}) {
            rows->data += first_token * rows->step + first_head * whole.queries_per_head * rows->head;
        }
        for (Strided * cached : {&part.keys, &part.values}) {
            cached->data += first_head * cached->head;
        }
        part.mask.data += first_token * part.mask.step;
        self->weights.set.attend(part, aligned + thread * self->scratch_floats_per_thread);
    }
    self->leave(threads);
}

}  // namespace kernels
