// Quantized weights times 8-bit inputs. A token's result is the same whatever else is in its batch.
#pragma once

#include <cstring>

#include "formats.h"
#include "inputs.h"

namespace kernels {
namespace {

template <class F>
constexpr int BLOCK_BYTES = 4 * F::WORDS + 2 * F::HALVES;

// Runs of 4 save 6 of every 80 multiplications, and raise the KL divergence that the inputs' rounding causes by a sixth.
// That is lost in the error of coarse weights, but would show beside 8-bit ones.
template <class F>
constexpr int RUN_GROUPS = F::BITS == 8 ? 1 : 4;

template <class F>
void pack_panel(const uint8_t * first_row, size_t row_bytes, int rows, uint8_t * panel) {
    if (rows < PANEL_ROWS) {
        memset(panel, 0, row_bytes * PANEL_ROWS);
    }
    for (size_t at = 0; at < row_bytes; at += BLOCK_BYTES<F>, panel += BLOCK_BYTES<F> * PANEL_ROWS) {
        for (int row = 0; row < rows; row++) {
            const uint8_t * block = first_row + row * row_bytes + at;
            UNROLL for (int index = 0; index < F::WORDS; index++) {
                uint32_t word;
                memcpy(&word, block + F::WORDS_AT + 4 * index, 4);
                word ^= F::FLIPPED_BITS;
                memcpy(panel + 4 * (index * PANEL_ROWS + row), &word, 4);
            }
            UNROLL for (int index = 0; index < F::HALVES; index++) {
                uint8_t * half = panel + 4 * F::WORDS * PANEL_ROWS + 2 * (index * PANEL_ROWS + row);
                memcpy(half, block + F::HALVES_AT + 2 * index, 2);
            }
        }
    }
}

// Adds the products of one group of 32 inputs, for each token, to `sums`.
template <class F, int Tokens>
INLINE void add_group(const uint8_t * block, int group, const InputGroup * inputs, Floats (&sums)[Tokens][PANEL_VECTORS]) {
    constexpr int STEPS = GROUP_VALUES / 4 / F::SPANS;
    UNROLL for (int span = 0; span < F::SPANS; span++) {
        Products<F::BITS> products[Tokens][PANEL_VECTORS];
        UNROLL for (int t = 0; t < Tokens; t++) {
            UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
                products[t][v].start(inputs[t], F::ZERO_POINT + span);
            }
        }
        UNROLL for (int step = span * STEPS; step < (span + 1) * STEPS; step++) {
            Ints weights[PANEL_VECTORS];
            UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
                weights[v] = F::weights({block, v}, group, step);
            }
            UNROLL for (int t = 0; t < Tokens; t++) {
                int32_t four;
                memcpy(&four, inputs[t].values + 4 * step, 4);
                UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
                    products[t][v].add(weights[v], all_ints(four), step);
                }
            }
        }
        UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
            Floats scale = F::scale({block, v}, group * F::SPANS + span);
            UNROLL for (int t = 0; t < Tokens; t++) {
                Floats zero = floats_from_bits(all_ints(inputs[t].starts[NO_ZERO_POINT]));
                Floats total = subtract(floats_from_bits(products[t][v].total()), zero);
                sums[t][v] = add_product(sums[t][v], total, scale);
            }
        }
    }
    if constexpr (F::ZERO_POINT == NO_ZERO_POINT) {
        UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
            Floats minimum = F::minimum({block, v}, group);
            UNROLL for (int t = 0; t < Tokens; t++) {
                sums[t][v] = subtract_product(sums[t][v], minimum, all(inputs[t].scaled_sum));
            }
        }
    }
}

template <int Tokens>
INLINE void change_unit(const InputGroup * inputs, Floats (&sums)[Tokens][PANEL_VECTORS]) {
    UNROLL for (int t = 0; t < Tokens; t++) {
        UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
            sums[t][v] = multiply(sums[t][v], all(inputs[t].change_of_unit));
        }
    }
}

// One tile of tokens through a whole panel. For each group, it fetches `fetched_bytes` more from `ahead`.
template <class F, int Tokens>
void multiply_tile(const Panel & panel, int first_token, const uint8_t * ahead, int fetched_bytes) {
    int groups = panel.columns / GROUP_VALUES;
    const InputGroup * inputs = panel.inputs + (size_t) first_token * groups;
    const uint8_t * block = panel.weights;
    Floats sums[Tokens][PANEL_VECTORS];
    UNROLL for (int t = 0; t < Tokens; t++) {
        UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
            sums[t][v] = all(0);
        }
    }
    for (int first = 0; first < groups; first += F::GROUPS, block += BLOCK_BYTES<F> * PANEL_ROWS) {
        UNROLL for (int group = 0; group < F::GROUPS; group++) {
            for (int at = 0; at < fetched_bytes; at += CACHE_LINE) {
                _mm_prefetch((const char *) (ahead + at), _MM_HINT_T1);
            }
            ahead += fetched_bytes;
            add_group<F, Tokens>(block, group, inputs, sums);
            if ((first + group + 1) % RUN_GROUPS<F> == 0 || first + group + 1 == groups) {
                change_unit<Tokens>(inputs, sums);
            }
            inputs += Tokens;
            read_anew(block);
            read_anew(inputs);
        }
    }
    UNROLL for (int t = 0; t < Tokens; t++) {
        float * outputs = panel.outputs + (first_token + t) * panel.output_stride;
        float spare[PANEL_ROWS];
        float * to = panel.rows == PANEL_ROWS ? outputs : spare;
        UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
            store(to + v * LANES, sums[t][v]);
        }
        if (to == spare) {
            memcpy(outputs, spare, panel.rows * sizeof(float));
        }
    }
}

template <class F>
void multiply_panel(const Panel & panel) {
    constexpr int GROUP_BYTES = (BLOCK_BYTES<F> * PANEL_ROWS + F::GROUPS - 1) / F::GROUPS;
    int groups = panel.columns / GROUP_VALUES;
    int tiles = (panel.tokens + TILE_TOKENS - 1) / TILE_TOKENS;
    // The tiles fetch the next panel between them, so that memory is busy all the while.
    const uint8_t * ahead = panel.next_weights;
    int share = (GROUP_BYTES + tiles * CACHE_LINE - 1) / (tiles * CACHE_LINE) * CACHE_LINE;
    int left = GROUP_BYTES;
    for (int token = 0; token < panel.tokens; token += TILE_TOKENS) {
        int bytes = left < share ? left : share;
        switch (panel.tokens - token) {
            case 1: multiply_tile<F, 1>(panel, token, ahead, bytes); break;
            case 2: multiply_tile<F, 2>(panel, token, ahead, bytes); break;
            case 3: multiply_tile<F, 3>(panel, token, ahead, bytes); break;
            default: multiply_tile<F, TILE_TOKENS>(panel, token, ahead, bytes);
        }
        ahead += (size_t) bytes * groups;
        left -= bytes;
    }
}

}  // namespace
}  // namespace kernels
