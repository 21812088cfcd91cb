// Attention over a 16-bit cache, one tile of keys at a time with a running softmax.
// Each tile is converted once, and then serves every row: each token's queries for that head.
#pragma once

#include <cstring>

#include "cache_tile.h"

namespace kernels {
namespace {

constexpr uint16_t HALF_MINUS_INFINITY = 0xfc00;
constexpr float NO_SCORE = -1e30f;  // Finite, so that differences from it are never NaN.
constexpr float LOG2_E = 1.44269504f;
// No sum of products overflows while a query's elements, or a tile's weights, add up to no more than this.
constexpr float MOST_IN_ALL = 0x1p31f / (2 * CELL_UNIT);
constexpr float LARGEST_WEIGHT = MOST_IN_ALL / TILE_KEYS;
constexpr float LEAST_QUERY = 1e-20f;  // So that a query of zeros has a scale too.

// 2 to the power of x, for x of 0 or less, within 3e-6 of its size. Below -126 it is exactly 0.
INLINE Floats power_of_two(Floats x) {
    x = larger(all(-127), x);
    Ints whole = rounded(x);
    Floats rest = subtract(x, to_floats(whole));
    Floats series = all(9.5828534e-03f);
    series = add_product(all(5.5906428e-02f), series, rest);
    series = add_product(all(2.4024099e-01f), series, rest);
    series = add_product(all(6.9312419e-01f), series, rest);
    series = add_product(all(1), series, rest);
    return multiply(series, floats_from_bits(shift_left(add_ints(whole, all_ints(127)), FRACTION_WIDTH)));
}

// A row's state is this, then the pairs of its query, then its running sums of values.
struct alignas(CACHE_LINE) Row {
    float weight_sums[LANES];
    float highest;      // Of its exponents so far.
    float score_scale;  // With the query's own scale in it.
    const uint16_t * mask;

    float * query() { return (float *) (this + 1); }
};

int row_floats(const Attention & a) {
    int floats = sizeof(Row) / sizeof(float) + pairs_in(a.key_size) + a.value_size;
    return (floats + FLOATS_PER_LINE - 1) / FLOATS_PER_LINE * FLOATS_PER_LINE;
}

size_t attention_scratch_floats(const Attention & a) {
    return CacheTile::floats_for(a) + (size_t) a.cache_heads * a.tokens * a.queries_per_head * row_floats(a);
}

// The parts of the scratch space.
struct Workspace {
    CacheTile tile;
    int rows;
    int stride;
    int key_pairs;
    float * states;

    Workspace(const Attention & a, float * scratch)
        : tile(a, scratch),
          rows(a.tokens * a.queries_per_head),
          stride(row_floats(a)),
          key_pairs(pairs_in(a.key_size)),
          states(scratch + CacheTile::floats_for(a)) {}

    Row & row(int head, int index) const { return *(Row *) (states + ((size_t) head * rows + index) * stride); }
    float * sums(Row & row) const { return row.query() + key_pairs; }
};

// Rows of `left` times `right`, both in pairs. `take` is given each row's number, an offset and the products there.
template <int Count, int Vectors, class Take>
INLINE void multiply_rows(
    const float * left, int left_stride, const float * right, int right_stride, int depth, Take take
) {
    Ints tile[Count][Vectors];
    UNROLL for (int r = 0; r < Count; r++) {
        UNROLL for (int v = 0; v < Vectors; v++) {
            tile[r][v] = all_ints(0);
        }
    }
    for (int k = 0; k < depth; k++, right += right_stride) {
        UNROLL for (int r = 0; r < Count; r++) {
            int32_t pair;
            memcpy(&pair, left + r * left_stride + k, sizeof pair);
            UNROLL for (int v = 0; v < Vectors; v++) {
                tile[r][v] = add_pair_products(tile[r][v], all_ints(pair), load_ints(right + v * LANES));
                keep_in_register(tile[r][v]);
            }
        }
    }
    UNROLL for (int r = 0; r < Count; r++) {
        UNROLL for (int v = 0; v < Vectors; v++) {
            take(r, v * LANES, to_floats(tile[r][v]));
        }
    }
}

// Whether any of these rows sees a cell of the tile. The last one is the likeliest to.
INLINE bool sees_any(const Workspace & space, int first_row, int count, int first_cell) {
    for (int row = first_row + count - 1; row >= first_row; row--) {
        const uint16_t * mask = space.row(0, row).mask + first_cell;
        uint16_t differences = 0;
        for (int cell = 0; cell < TILE_KEYS; cell++) {
            differences |= mask[cell] ^ HALF_MINUS_INFINITY;
        }
        if (differences) {
            return true;
        }
    }
    return false;
}

// Turns one row's exponents into pairs of weights, in their place, and returns the sums that they are to be divided by.
// A weight includes its value's scale, and is counted from the tile's highest, so that a faint tile loses no precision.
INLINE Floats weigh(float * exponents, float highest, const CacheTile & tile) {
    Floats sums = all(0);
    UNROLL for (int at = 0; at < TILE_KEYS; at += 2 * LANES) {
        Floats weights[2];
        UNROLL for (int i = 0; i < 2; i++) {
            weights[i] = power_of_two(subtract(load(exponents + at + i * LANES), all(highest)));
            sums = add_product(sums, weights[i], load(tile.value_inverses + at + i * LANES));
        }
        store(exponents + at / 2, paired(weights[0], all(LARGEST_WEIGHT), weights[1], all(LARGEST_WEIGHT)));
    }
    return sums;
}

// Scales down what a row has gathered, for an exponent that is its highest yet.
void raise_highest(Row & row, float highest, float * sums, int value_size) {
    Floats fading = power_of_two(all(row.highest - highest));
    for (int d = 0; d < value_size; d += LANES) {
        store(sums + d, multiply(load(sums + d), fading));
    }
    store(row.weight_sums, multiply(load(row.weight_sums), fading));
    row.highest = highest;
}

// Each stage takes all the rows before the next begins, so that their long chains of instructions run side by side.
template <int Count>
void attend_rows(const Attention & a, const Workspace & space, int head, int first_row, int first_cell, Fetcher & ahead) {
    constexpr int WIDTH = ATTENTION_VECTORS * LANES;
    constexpr int PAIRS = TILE_KEYS / 2;
    constexpr float STAGE_WORK = Count / 3.f;
    const CacheTile & tile = space.tile;
    Row * rows[Count];
    Floats highests[Count];
    UNROLL for (int r = 0; r < Count; r++) {
        rows[r] = &space.row(head, first_row + r);
        highests[r] = all(NO_SCORE);
    }

    ahead.advance(STAGE_WORK);
    alignas(CACHE_LINE) float scores[Count][TILE_KEYS];
    for (int cell = 0; cell < TILE_KEYS; cell += WIDTH) {
        auto keep = [&](int r, int offset, Floats products) {
            int at = cell + offset;
            Floats mask = load_halves(rows[r]->mask + first_cell + at);
            Floats terms = add_product(load(tile.value_exponents + at), mask, all(LOG2_E));
            Floats scaled = multiply(products, load(tile.key_powers + at));
            Floats exponents = add_product(terms, scaled, all(rows[r]->score_scale));
            store(scores[r] + at, exponents);
            highests[r] = larger(highests[r], exponents);
        };
        multiply_rows<Count, ATTENTION_VECTORS>(
            rows[0]->query(), space.stride, tile.keys + cell, TILE_KEYS, space.key_pairs, keep);
    }

    ahead.advance(STAGE_WORK);
    float highest[Count];
    UNROLL for (int r = 0; r < Count; r++) {
        highest[r] = largest_of(highests[r]);
        if (highest[r] > rows[r]->highest) {
            raise_highest(*rows[r], highest[r], space.sums(*rows[r]), a.value_size);
        }
    }
    Floats factors[Count];
    UNROLL for (int r = 0; r < Count; r++) {
        factors[r] = power_of_two(all(highest[r] - rows[r]->highest));
        Floats weight_sums = weigh(scores[r], highest[r], tile);
        store(rows[r]->weight_sums, add_product(load(rows[r]->weight_sums), weight_sums, factors[r]));
    }

    ahead.advance(STAGE_WORK);
    const float * weights = (const float *) scores;
    int d = 0;
    auto gather = [&](int r, int offset, Floats products) {
        float * sums = space.sums(*rows[r]) + d + offset;
        store(sums, add_product(load(sums), products, factors[r]));
    };
    for (; d + WIDTH <= a.value_size; d += WIDTH) {
        multiply_rows<Count, ATTENTION_VECTORS>(weights, TILE_KEYS, tile.values + d, a.value_size, PAIRS, gather);
    }
    for (; d < a.value_size; d += LANES) {
        multiply_rows<Count, 1>(weights, TILE_KEYS, tile.values + d, a.value_size, PAIRS, gather);
    }
}

INLINE float * row_in(const Attention & a, const Strided & tensor, int head, int row) {
    int query_head = head * a.queries_per_head + row % a.queries_per_head;
    return (float *) (tensor.data + row / a.queries_per_head * tensor.step + query_head * tensor.head);
}

void start_row(const Attention & a, int head, int index, Row & row) {
    memset(&row, 0, row_floats(a) * sizeof(float));
    row.mask = (const uint16_t *) (a.mask.data + index / a.queries_per_head * a.mask.step);
    const float * query = row_in(a, a.queries, head, index);
    Floats largest = all(LEAST_QUERY);
    Floats total = all(0);
    for (int d = 0; d < a.key_size; d += LANES) {
        Floats sizes = floats_from_bits(bit_and(load_ints(query + d), all_ints(SIZE_BITS)));
        largest = larger(largest, sizes);
        total = add(total, sizes);
    }
    // Each element must fit 16 bits, and their sum must leave room for its rounding. NaN comes through in the sum.
    float for_each = largest_of(largest) / INT16_MAX;
    float for_all = sum_of(total) / (MOST_IN_ALL - a.key_size);
    float scale = for_each > for_all ? for_each : for_all;
    for (int d = 0; d < a.key_size; d += 2 * LANES) {
        Floats second = d + LANES < a.key_size ? load(query + d + LANES) : all(0);
        store(row.query() + d / 2, paired(load(query + d), all(1 / scale), second, all(1 / scale)));
    }
    row.score_scale = scale * a.scale * (LOG2_E / CELL_UNIT);
    row.highest = NO_SCORE;
}

void finish_row(const Attention & a, const Row & row, const float * sums, float * output) {
    float total = sum_of(load(row.weight_sums)) * (LARGEST_WEIGHT * CELL_UNIT);
    for (int d = 0; d < a.value_size; d += LANES) {
        store(output + d, multiply(load(sums + d), all(total == 0 ? 0 : 1 / total)));
    }
}

void attend_tile(const Attention & a, Workspace & space, int head, int first_cell, Fetcher & ahead) {
    space.tile.fill(a, head, first_cell, ahead);
    for (int row = 0; row < space.rows; row += TILE_TOKENS) {
        int count = space.rows - row < TILE_TOKENS ? space.rows - row : TILE_TOKENS;
        if (!sees_any(space, row, count, first_cell)) {
            ahead.advance((float) count);
            continue;
        }
        switch (count) {
            case 1: attend_rows<1>(a, space, head, row, first_cell, ahead); break;
            case 2: attend_rows<2>(a, space, head, row, first_cell, ahead); break;
            case 3: attend_rows<3>(a, space, head, row, first_cell, ahead); break;
            default: attend_rows<TILE_TOKENS>(a, space, head, row, first_cell, ahead);
        }
    }
}

// Later tokens, other slots' cells and empty ones cost nothing.
int next_seen_tile(const Attention & a, const Workspace & space, int first_cell) {
    while (first_cell < a.cells && !sees_any(space, 0, space.rows, first_cell)) {
        first_cell += TILE_KEYS;
    }
    return first_cell;
}

void attend(const Attention & a, float * scratch) {
    Workspace space(a, scratch);
    for (int head = 0; head < a.cache_heads; head++) {
        for (int row = 0; row < space.rows; row++) {
            start_row(a, head, row, space.row(head, row));
        }
    }
    for (Stripe stripe(a, next_seen_tile(a, space, 0), 0); stripe.first_cell < a.cells;) {
        int end = stripe.first_head + stripe.heads;
        Stripe next = end < a.cache_heads ? Stripe(a, stripe.first_cell, end)
                                          : Stripe(a, next_seen_tile(a, space, stripe.first_cell + TILE_KEYS), 0);
        Fetcher ahead(a, next, stripe.heads * (FILLING_WORK + space.rows));
        for (int head = stripe.first_head; head < end; head++) {
            attend_tile(a, space, head, stripe.first_cell, ahead);
        }
        stripe = next;
    }
    for (int head = 0; head < a.cache_heads; head++) {
        for (int index = 0; index < space.rows; index++) {
            Row & row = space.row(head, index);
            finish_row(a, row, space.sums(row), row_in(a, a.outputs, head, index));
        }
    }
}

}  // namespace
}  // namespace kernels
