// One head's keys and values for a tile of cells, as pairs of 16-bit integers. These multiply twice as fast as floats.
// Each key and each value has a scale of its own, so a cell that is masked has no effect on how the others are rounded.
#pragma once

#include "cache_fetcher.h"
#include "float_bits.h"
#include "folding.h"

namespace kernels {
namespace {

// A key or value is scaled by the power of two that brings its largest element between this and twice this.
constexpr float CELL_UNIT = 1 << 12;
constexpr float LEAST_HALF = 0x1p-24f;
// Cells a page apart compete for the same few places in the nearest cache.
constexpr int CELLS_AT_ONCE = 8;
// Work is counted in rows that go through a tile. Filling it takes about as long as this many.
constexpr float FILLING_WORK = 10;

// A pair is two elements that lie LANES apart.
INLINE int pairs_in(int size) { return (size + 2 * LANES - 1) / (2 * LANES) * LANES; }

// Rounds both products and joins them. The result is no float, but is moved and stored as one.
INLINE Floats paired(Floats first, Floats first_factor, Floats second, Floats second_factor) {
    Ints low = bits_from_floats(add_product(all(WHOLE_NUMBER_ZERO), first, first_factor));
    Ints high = bits_from_floats(add_product(all(WHOLE_NUMBER_ZERO), second, second_factor));
    return floats_from_bits(bit_or(bit_and(low, all_ints(0xffff)), shift_left(high, 16)));
}

class CacheTile {
public:
    float * keys;    // Pairs of a key's elements: [pairs_in(key_size)][TILE_KEYS]
    float * values;  // Pairs of two cells' elements: [TILE_KEYS / 2][value_size]
    // Each cell's power of two. For values, its inverse and its exponent are what is needed.
    alignas(CACHE_LINE) float key_powers[TILE_KEYS];
    float value_inverses[TILE_KEYS];
    float value_exponents[TILE_KEYS];

    static size_t floats_for(const Attention & a) {
        return (pairs_in(a.key_size) + a.value_size / 2) * TILE_KEYS + LANES * (a.key_size + 2 * a.value_size);
    }

    CacheTile(const Attention & a, float * space)
        : keys(space), values(keys + pairs_in(a.key_size) * TILE_KEYS), widened(values + a.value_size / 2 * TILE_KEYS) {}

    void fill(const Attention & a, int head, int first_cell, Fetcher & ahead) {
        // There are three stops for every LANES cells.
        constexpr float SHARE = FILLING_WORK * LANES / TILE_KEYS / 3;
        for (int first = 0; first < TILE_KEYS; first += LANES) {
            ahead.advance(SHARE);
            store(key_powers + first, widen(a, a.keys, a.key_size, head, first_cell + first, widened));
            ahead.advance(SHARE);
            pair_keys(a.key_size, first);
        }
        for (int first = 0; first < TILE_KEYS; first += 2 * LANES) {
            for (int at = first; at < first + 2 * LANES; at += LANES) {
                ahead.advance(SHARE);
                float * to = widened + (at - first) * a.value_size;
                Floats powers = widen(a, a.values, a.value_size, head, first_cell + at, to);
                Floats exponents = subtract(to_floats(shift_right(bits_from_floats(powers), FRACTION_WIDTH)), all(127));
                // The product is NaN for a value that is not finite, which then spoils the result as a float would.
                store(value_exponents + at, add_product(exponents, powers, all(0)));
                store(value_inverses + at, divide(all(1), powers));
            }
            pair_values(a.value_size, first);
        }
    }

private:
    float * widened;  // Some cells as floats: [size / LANES][LANES] vectors for every LANES cells.

    // Returns the power of two in each of LANES cells' largest element, or infinity if an element is not finite.
    static Floats widen(const Attention & a, const Strided & cache, int size, int head, int first_cell, float * to) {
        Floats powers[LANES];
        UNROLL for (int first = 0; first < LANES; first += CELLS_AT_ONCE) {
            const char * halves[CELLS_AT_ONCE];
            UNROLL for (int i = 0; i < CELLS_AT_ONCE; i++) {
                halves[i] = cell_in(a, cache, head, first_cell + first + i);
                powers[first + i] = all(LEAST_HALF);
            }
            for (int d = 0; d < size; d += LANES) {
                UNROLL for (int i = 0; i < CELLS_AT_ONCE; i++) {
                    Floats some = load_halves(halves[i] + 2 * d);
                    store(to + (d + first + i) * LANES, some);
                    Floats power = floats_from_bits(bit_and(bits_from_floats(some), all_ints(EXPONENT_BITS)));
                    powers[first + i] = larger(powers[first + i], power);
                }
            }
        }
        return fold_each<larger>(powers);
    }

    void pair_keys(int size, int first) {
        alignas(CACHE_LINE) float factors[LANES];
        store(factors, divide(all(CELL_UNIT), load(key_powers + first)));
        for (int d = 0; d < size; d += 2 * LANES) {
            // An odd vector at the end is paired with itself, and the queries have zeros there.
            const float * low = widened + d * LANES;
            const float * high = d + LANES < size ? low + LANES * LANES : low;
            Floats square[LANES];
            UNROLL for (int i = 0; i < LANES; i++) {
                square[i] = paired(load(low + i * LANES), all(factors[i]), load(high + i * LANES), all(factors[i]));
            }
            transpose(square);
            float * to = keys + d / 2 * TILE_KEYS + first;
            UNROLL for (int i = 0; i < LANES; i++) {
                store(to + i * TILE_KEYS, square[i]);
            }
        }
    }

    void pair_values(int size, int first) {
        const float * low = widened;
        const float * high = low + LANES * size;
        float * to = values + first / 2 * size;
        for (int i = 0; i < LANES; i++) {
            Floats low_factor = all(CELL_UNIT * value_inverses[first + i]);
            Floats high_factor = all(CELL_UNIT * value_inverses[first + LANES + i]);
            for (int d = 0; d < size; d += LANES) {
                int at = (d + i) * LANES;
                store(to + i * size + d, paired(load(low + at), low_factor, load(high + at), high_factor));
            }
        }
    }
};

}  // namespace
}  // namespace kernels
