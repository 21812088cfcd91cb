// Watches an image encoder's graph on the CPU: it gives products and attention to our kernels, and stops when asked.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "ggml-backend.h"
#include "kernels/takeover.h"

class EncoderHook {
public:
    // With no `set`, llama.cpp's own kernels do all the work.
    EncoderHook(const kernels::KernelSet * set, size_t projector_bytes, int threads) : threads(threads) {
        if (set) {
            weights = std::make_unique<kernels::PackedWeights>(*set, projector_bytes);
            takeover = std::make_unique<kernels::Takeover>(*weights, threads);
        }
    }

    // A `ggml_backend_sched_eval_callback`. True when `asking` has the graph computed up to this node, and false after
    // that ends it there. mtmd has no other way to stop an encoder.
    static bool on_node(ggml_tensor * node, bool asking, void * data) {
        EncoderHook & self = *(EncoderHook *) data;
        if (!asking) {
            self.stopped = self.stopped || self.aborting;
            return !self.stopped;
        }
        bool is_product = node->op == GGML_OP_MUL_MAT;
        bool is_attention = node->op == GGML_OP_FLASH_ATTN_EXT;
        if (self.takeover) {
            self.take(node);
            self.matmuls_taken += is_product && node->op == GGML_OP_CUSTOM;
            self.attentions_taken += is_attention && node->op == GGML_OP_CUSTOM;
        }
        return is_product || is_attention || node->op == GGML_OP_CUSTOM;
    }

    void set_abort(bool value) { aborting = value; }

    // Whether a graph was left unfinished since the last call.
    bool take_stopped() { return std::exchange(stopped, false); }

    size_t matmuls_taken = 0;
    size_t attentions_taken = 0;

private:
    // The places among the sources of ggml's attention.
    enum { KEYS = 1, MASK = 3, ROWS = 5 };
    static constexpr uint16_t HALF_MINUS_INFINITY = 0xfc00;

    // Our attention wants a mask, and whole tiles of keys. An encoder has neither, since all its patches see each
    // other. This mask is one row that serves every query, and hides only the cells that fill up the last tile.
    struct Padding {
        std::vector<uint16_t> mask_row;
        std::vector<int32_t> key_rows;
        ggml_tensor mask{};
        ggml_tensor rows{};

        explicit Padding(int keys) {
            int cells = (keys + kernels::TILE_KEYS - 1) / kernels::TILE_KEYS * kernels::TILE_KEYS;
            mask_row.assign(cells, HALF_MINUS_INFINITY);
            std::fill_n(mask_row.begin(), keys, 0);
            key_rows.assign(cells, -1);
            std::iota(key_rows.begin(), key_rows.begin() + keys, 0);
            mask.type = GGML_TYPE_F16;
            std::fill_n(mask.ne, GGML_MAX_DIMS, 1);
            mask.ne[0] = cells;
            mask.data = mask_row.data();
            rows.data = key_rows.data();
        }
    };

    void take(ggml_tensor * node) {
        // It takes what it would in a language model, and must see every node to know when inputs change.
        kernels::Takeover::on_node(node, true, takeover.get());
        try {
            if (node->op == GGML_OP_MUL_MAT) {
                takeover->take_matmul(node, packed(node->src[0]));
            } else if (node->op == GGML_OP_FLASH_ATTN_EXT && !node->src[MASK] && !node->src[ROWS]) {
                take_unmasked_attention(node);
            }
        } catch (const std::exception &) {
            // Out of memory. llama.cpp computes the node.
        }
    }

    // A projector's weights are not mapped from their file, so the packed matrix is a second copy.
    const kernels::PackedMatrix * packed(const ggml_tensor * matrix) {
        bool is_weight = matrix->buffer && ggml_backend_buffer_get_usage(matrix->buffer) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
        if (!is_weight || matrix->view_src || matrix->extra || !ggml_is_matrix(matrix) || !ggml_is_contiguous(matrix)) {
            return nullptr;
        }
        auto [entry, is_new] = matrices.try_emplace(matrix->data, nullptr);
        if (is_new) {
            entry->second = weights->pack(matrix, threads);
        }
        return entry->second;
    }

    void take_unmasked_attention(ggml_tensor * node) {
        // Tried on a copy, so that a node which is not taken keeps its own sources.
        ggml_tensor masked = *node;
        int keys = (int) node->src[KEYS]->ne[1];
        Padding & padding = paddings.try_emplace(keys, keys).first->second;
        masked.src[MASK] = &padding.mask;
        masked.src[ROWS] = &padding.rows;
        if (takeover->take_attention(&masked)) {
            *node = masked;
        }
    }

    int threads;
    std::unique_ptr<kernels::PackedWeights> weights;
    std::unique_ptr<kernels::Takeover> takeover;
    std::map<const void *, const kernels::PackedMatrix *> matrices;
    std::map<int, Padding> paddings;
    std::atomic<bool> aborting{false};
    bool stopped = false;
};
