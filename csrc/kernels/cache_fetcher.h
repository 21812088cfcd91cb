// Brings the cache's cells from memory ahead of their use.
// They lie a page or so apart, which the processor does not foresee. Within a cell, the heads lie side by side.
#pragma once

namespace kernels {
namespace {

// Memory is slow in shorter pieces, and longer ones push each other out of the processor's cache.
constexpr int STRIPE_BYTES = 512;

INLINE const char * cell_in(const Attention & a, const Strided & cache, int head, int cell) {
    int row = a.cache_rows ? a.cache_rows[cell] : cell;
    return cache.data + head * cache.head + (row < 0 ? 0 : row) * cache.step;
}

// Some neighbouring heads of one tile of cells.
struct Stripe {
    int first_cell;
    int first_head;
    int heads;

    Stripe(const Attention & a, int first_cell, int first_head) : first_cell(first_cell), first_head(first_head) {
        int most = (STRIPE_BYTES / 2 + a.key_size - 1) / a.key_size;
        heads = a.cache_heads - first_head < most ? a.cache_heads - first_head : most;
    }
};

// Spreads the fetching of a stripe evenly over some other work, since fetches that come in a crowd are lost.
class Fetcher {
public:
    Fetcher(const Attention & a, Stripe stripe, float work)
        : a(a), stripe(stripe), pieces(stripe.first_cell < a.cells ? 2 * TILE_KEYS : 0), pieces_per_work(pieces / work) {}

    // Fetches what falls to this much of the work.
    INLINE void advance(float work) {
        due += work * pieces_per_work;
        for (int end = (int) due + 1; fetched < end && fetched < pieces; fetched++) {
            bool is_key = fetched % 2 == 0;
            int cell = stripe.first_cell + fetched / 2;
            const char * first = cell_in(a, is_key ? a.keys : a.values, stripe.first_head, cell);
            int bytes = 2 * stripe.heads * (is_key ? a.key_size : a.value_size);
            for (int at = 0; at < bytes; at += CACHE_LINE) {
                _mm_prefetch(first + at, _MM_HINT_T1);
            }
        }
    }

private:
    const Attention & a;
    Stripe stripe;
    int pieces;  // Each is one cell's keys, or its values.
    float pieces_per_work;
    float due = 0;
    int fetched = 0;
};

}  // namespace
}  // namespace kernels
