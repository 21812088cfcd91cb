// The two slow operations of Qwen3.5's recurrent layers.
#pragma once

#include <cmath>

#include "folding.h"

namespace kernels {
namespace {

// Their queries and keys stay in the nearest cache while each part of the state takes its turn.
constexpr int DELTA_TOKENS = 16;
constexpr int ROWS_AT_ONCE = LANES / 2;  // The registers hold no more.

// LANES channels of LANES tokens. The tokens lie along a channel in the input, and across the channels in the output.
INLINE void convolve_square(const Convolution & c, int channel, int token) {
    size_t input_stride = c.tokens + c.width - 1;
    Floats square[LANES];
    UNROLL for (int i = 0; i < LANES; i++) {
        square[i] = all(0);
    }
    for (int k = 0; k < c.width; k++) {
        UNROLL for (int i = 0; i < LANES; i++) {
            Floats inputs = load(c.inputs + (channel + i) * input_stride + token + k);
            square[i] = add_product(square[i], inputs, all(c.weights[(channel + i) * c.width + k]));
        }
    }
    transpose(square);
    UNROLL for (int i = 0; i < LANES; i++) {
        store(c.outputs + (token + i) * c.output_stride + channel, square[i]);
    }
}

void convolve(const Convolution & c) {
    for (int token = 0; token < c.tokens; token += LANES) {
        for (int channel = 0; channel < c.channels; channel += LANES) {
            // The last square overlaps the one before it.
            convolve_square(c, channel, token + LANES <= c.tokens ? token : c.tokens - LANES);
        }
    }
}

INLINE float * of_token(const Strided & tensor, int token) { return (float *) (tensor.data + token * tensor.step); }

// Where the state is after a token. The oldest snapshot's place serves for all the tokens before it too.
INLINE float * state_after(const DeltaRule & rule, int token) {
    int age = rule.tokens - 1 - token;
    return rule.snapshots + (age < rule.snapshot_count ? age : rule.snapshot_count - 1) * rule.snapshot_stride;
}

// One token's step for LANES rows of the state, none of which depends on any other.
INLINE void update_rows(const DeltaRule & rule, int token, int first_row, float fading) {
    int size = rule.size;
    const float * from = (token == 0 ? rule.state : state_after(rule, token - 1)) + first_row * size;
    float * to = state_after(rule, token) + first_row * size;
    const float * key = of_token(rule.keys, token);
    const float * query = of_token(rule.queries, token);

    Floats sums[LANES];
    for (int first = 0; first < LANES; first += ROWS_AT_ONCE) {
        Floats some[ROWS_AT_ONCE] = {};
        for (int d = 0; d < size; d += LANES) {
            UNROLL for (int i = 0; i < ROWS_AT_ONCE; i++) {
                some[i] = add_product(some[i], load(from + (first + i) * size + d), load(key + d));
            }
        }
        UNROLL for (int i = 0; i < ROWS_AT_ONCE; i++) {
            sums[first + i] = some[i];
        }
    }
    Floats errors = subtract_product(load(of_token(rule.values, token) + first_row), fold_each<add>(sums), all(fading));
    float changes[LANES];
    store(changes, multiply(errors, all(*of_token(rule.rates, token))));

    for (int first = 0; first < LANES; first += ROWS_AT_ONCE) {
        Floats some[ROWS_AT_ONCE] = {};
        for (int d = 0; d < size; d += LANES) {
            Floats some_key = load(key + d);
            Floats some_query = load(query + d);
            UNROLL for (int i = 0; i < ROWS_AT_ONCE; i++) {
                int at = (first + i) * size + d;
                Floats state = add_product(multiply(load(from + at), all(fading)), some_key, all(changes[first + i]));
                store(to + at, state);
                some[i] = add_product(some[i], state, some_query);
            }
        }
        UNROLL for (int i = 0; i < ROWS_AT_ONCE; i++) {
            sums[first + i] = some[i];
        }
    }
    store(of_token(rule.outputs, token) + first_row, multiply(fold_each<add>(sums), all(rule.output_scale)));
}

void apply_delta_rule(const DeltaRule & rule) {
    for (int first = 0; first < rule.tokens; first += DELTA_TOKENS) {
        int count = rule.tokens - first < DELTA_TOKENS ? rule.tokens - first : DELTA_TOKENS;
        float fadings[DELTA_TOKENS];
        for (int i = 0; i < count; i++) {
            fadings[i] = expf(*of_token(rule.gates, first + i));
        }
        for (int row = 0; row < rule.size; row += LANES) {
            for (int i = 0; i < count; i++) {
                update_rows(rule, first + i, row, fadings[i]);
            }
        }
    }
}

}  // namespace
}  // namespace kernels
