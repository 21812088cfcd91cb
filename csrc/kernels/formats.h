// How each of GGUF's formats lies in a block, and how to unpack it.
//
// Packing changes no bit. It only puts the same 4-byte word of neighbouring rows side by side, so that one
// vector holds four weights of each of LANES rows. A format says where a block's words and 16-bit floats are.
// `weights` unpacks step 0 to 7 of one group of 32 values, as unsigned bytes. A span is the values that share a scale.
#pragma once

namespace kernels {
namespace {

constexpr int PANEL_ROWS = PANEL_VECTORS * LANES;

// One vector's worth of rows in a packed block.
template <int Words>
struct Rows {
    const uint8_t * block;
    int vector;

    INLINE Ints word(int index) const { return load_ints(block + 4 * (index * PANEL_ROWS + vector * LANES)); }
    INLINE Floats half(int index) const {
        return load_halves(block + 4 * Words * PANEL_ROWS + 2 * (index * PANEL_ROWS + vector * LANES));
    }
    // `count` bits of each byte of a word, from bit `first` up.
    INLINE Ints bits(int index, int first, int count) const {
        return bit_and(shift_right(word(index), first), all_ints(0x01010101 * ((1 << count) - 1)));
    }
    // The same, of one byte of the block's words, as a whole lane.
    INLINE Ints field(int byte, int first, int count) const {
        return bit_and(shift_right(word(byte / 4), 8 * (byte % 4) + first), all_ints((1 << count) - 1));
    }
};

// One scale, then 32 values.
template <int Bits>
struct SmallBlock {
    static constexpr int GROUPS = 1, SPANS = 1, BITS = Bits;
    static constexpr int WORDS = Bits, WORDS_AT = 2, HALVES = 1, HALVES_AT = 0;
    static constexpr ZeroPoint ZERO_POINT = Bits == 8 ? ZERO_POINT_128 : ZERO_POINT_8;
    static constexpr uint32_t FLIPPED_BITS = Bits == 8 ? 0x80808080 : 0;  // Q8_0 alone is signed in the file.

    static INLINE Floats scale(Rows<WORDS> rows, int) { return rows.half(0); }
};

struct FormatQ4_0 : SmallBlock<4> {
    static INLINE Ints weights(Rows<WORDS> rows, int, int step) { return rows.bits(step % 4, step / 4 * 4, 4); }
};

struct FormatQ8_0 : SmallBlock<8> {
    static INLINE Ints weights(Rows<WORDS> rows, int, int step) { return rows.word(step); }
};

// Two factors, 6-bit scales and minimums for eight groups in 12 bytes, then the values.
template <int Bits>
struct BlockWithMinimums {
    static constexpr int GROUPS = 8, SPANS = 1, BITS = Bits;
    static constexpr int WORDS = 3 + 8 * Bits, WORDS_AT = 4, HALVES = 2, HALVES_AT = 0;
    static constexpr ZeroPoint ZERO_POINT = NO_ZERO_POINT;
    static constexpr uint32_t FLIPPED_BITS = 0;

    static INLINE Floats scale(Rows<WORDS> rows, int group) { return factor(rows, group, 0); }
    static INLINE Floats minimum(Rows<WORDS> rows, int group) { return factor(rows, group, 1); }
    static INLINE Ints low_bits(Rows<WORDS> rows, int group, int step) {
        return rows.bits(WORDS - 32 + group / 2 * 8 + step, group % 2 * 4, 4);
    }

    static INLINE Floats factor(Rows<WORDS> rows, int group, int which) {
        Ints small = group < 4 ? rows.field(4 * which + group, 0, 6)
                               : bit_or(rows.field(group + 4, 4 * which, 4),
                                        shift_left(rows.field(4 * which + group - 4, 6, 2), 4));
        return multiply(rows.half(which), to_floats(small));
    }
};

struct FormatQ4_K : BlockWithMinimums<4> {
    static INLINE Ints weights(Rows<WORDS> rows, int group, int step) { return low_bits(rows, group, step); }
};

struct FormatQ5_K : BlockWithMinimums<5> {
    static INLINE Ints weights(Rows<WORDS> rows, int group, int step) {
        return bit_or(low_bits(rows, group, step), shift_left(rows.bits(3 + step, group, 1), 4));
    }
};

// Low bits, high bits, a signed byte of scale for every 16 values, then their factor.
struct FormatQ6_K {
    static constexpr int GROUPS = 8, SPANS = 2, BITS = 6;
    static constexpr int WORDS = 52, WORDS_AT = 0, HALVES = 1, HALVES_AT = 208;
    static constexpr ZeroPoint ZERO_POINT = ZERO_POINT_32;
    static constexpr uint32_t FLIPPED_BITS = 0;

    static INLINE Floats scale(Rows<WORDS> rows, int span) {
        Ints at_top = shift_left(rows.word(48 + span / 4), 24 - 8 * (span % 4));
        return multiply(rows.half(0), to_floats(shift_right_signed(at_top, 24)));
    }
    static INLINE Ints weights(Rows<WORDS> rows, int group, int step) {
        Ints low = rows.bits(group / 4 * 16 + group % 2 * 8 + step, group % 4 / 2 * 4, 4);
        Ints high = rows.bits(32 + group / 4 * 8 + step, group % 4 * 2, 2);
        return bit_or(low, shift_left(high, 4));
    }
};

}  // namespace
}  // namespace kernels
