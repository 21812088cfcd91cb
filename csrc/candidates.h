// Narrows a row of logits to the few tokens that sampling can choose, without sorting the whole vocabulary.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "llama.h"

// glibc picks one of these builds of a function at load. They give the same bits, since no product is fused with a sum.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define FOR_EACH_VECTOR_WIDTH __attribute__((target_clones("avx512f", "avx2", "default"), optimize("fp-contract=off")))
#else
#define FOR_EACH_VECTOR_WIDTH
#endif

namespace candidates {

// The loops keep this many sums apart, which lets a compiler put them in vector registers.
constexpr size_t LANES = 16;
// Searches compare this many logits at once.
constexpr size_t STRETCH = 64;

// The largest logit that is a number, or minus infinity.
FOR_EACH_VECTOR_WIDTH static float highest(const float * logits, size_t count) {
    float lanes[STRETCH];
    std::fill_n(lanes, STRETCH, -INFINITY);
    size_t whole = count / STRETCH * STRETCH;
    for (size_t first = 0; first < whole; first += STRETCH) {
        for (size_t lane = 0; lane < STRETCH; lane++) {
            float logit = logits[first + lane];
            lanes[lane] = logit > lanes[lane] ? logit : lanes[lane];
        }
    }
    for (size_t token = whole; token < count; token++) {
        lanes[0] = logits[token] > lanes[0] ? logits[token] : lanes[0];
    }
    return *std::max_element(lanes, lanes + STRETCH);
}

// The first token from `token` on whose logit is at least `least`, or else `count`.
FOR_EACH_VECTOR_WIDTH static size_t next_reaching(const float * logits, size_t count, size_t token, float least) {
    for (; token + STRETCH <= count; token += STRETCH) {
        uint32_t first = STRETCH;
        for (uint32_t at = 0; at < STRETCH; at++) {
            first = std::min<uint32_t>(first, logits[token + at] >= least ? at : STRETCH);
        }
        if (first < STRETCH) {
            return token + first;
        }
    }
    while (token < count && !(logits[token] >= least)) {
        token++;
    }
    return token;
}

// e to the power of x, for x from -80 to 0, within 1e-5 of its size.
inline float quick_exp(float x) {
    float power = x * 1.44269504f;
    int32_t whole = (int32_t) (power - 0.5f);
    float rest = power - (float) whole;
    float series = 1 + rest * (0.69314718f + rest * (0.24022651f + rest * (0.05550411f + rest * (0.00967f + rest * 0.00134f))));
    int32_t bits = (whole + 127) << 23;
    float scale;
    memcpy(&scale, &bits, sizeof scale);
    return series * scale;
}

FOR_EACH_VECTOR_WIDTH static double total_weight(const float * logits, size_t count, float top, float temperature) {
    float inverse = 1 / temperature;
    double total = 0;
    for (size_t first = 0; first < count; first += 256) {
        float weights[256] = {};
        size_t some = std::min<size_t>(256, count - first);
        for (size_t at = 0; at < some; at++) {
            float x = (logits[first + at] - top) * inverse;
            weights[at] = x > -80 ? x : -80;
        }
        for (size_t at = 0; at < some; at++) {
            weights[at] = quick_exp(weights[at]);
        }
        float lanes[LANES] = {};
        for (size_t at = 0; at < 256; at += LANES) {
            for (size_t lane = 0; lane < LANES; lane++) {
                lanes[lane] += weights[at + lane];
            }
        }
        for (float lane : lanes) {
            total += lane;
        }
    }
    return total;
}

inline bool is_likelier(const llama_token_data & a, const llama_token_data & b) { return a.logit > b.logit; }

// The tokens from `least` up. With `most`, at least the likeliest that many of them, and perhaps some others.
inline void gather(const float * logits, size_t count, float least, size_t most, std::vector<llama_token_data> & found) {
    found.clear();
    for (size_t token = 0; token < count; token++) {
        if (!(logits[token] >= least) && (token = next_reaching(logits, count, token, least)) == count) {
            return;
        }
        llama_token_data & candidate = found.emplace_back();
        candidate.id = (llama_token) token;
        candidate.logit = logits[token];
        if (most && found.size() == 4 * most) {
            std::nth_element(found.begin(), found.begin() + most - 1, found.end(), is_likelier);
            found.resize(most);
            least = std::nextafter(found.back().logit, INFINITY);
        }
    }
}

// The fewest likeliest tokens that have `top_p` of the whole probability between them, the likeliest first.
inline void nucleus(const float * logits, size_t count, float temperature, float top_p, std::vector<llama_token_data> & found) {
    float top = highest(logits, count);
    double total = total_weight(logits, count, top, temperature);
    // Even a whole vocabulary of tokens below this could not make up the share that is left out.
    float least = top + temperature * (float) std::log(total * (1 - top_p) / count);
    gather(logits, count, std::clamp(least, -FLT_MAX, std::max(top, -FLT_MAX)), 0, found);
    std::make_heap(found.begin(), found.end(), [](auto & a, auto & b) { return is_likelier(b, a); });
    auto unsorted_end = found.end();
    for (double weight = 0; unsorted_end != found.begin() && (weight == 0 || weight < top_p * total); unsorted_end--) {
        weight += std::exp((found.front().logit - top) / temperature);
        std::pop_heap(found.begin(), unsorted_end, [](auto & a, auto & b) { return is_likelier(b, a); });
    }
    found.erase(found.begin(), unsorted_end);
    std::reverse(found.begin(), found.end());
}

}  // namespace candidates
