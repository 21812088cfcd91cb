// The part of Takeover that runs the operations of recurrent layers.
#include <algorithm>
#include <cmath>

#include "takeover.h"

namespace kernels {

static constexpr int CHANNELS_PER_PART = 4 * MOST_LANES;

static bool is_plain(const ggml_tensor * tensor) { return tensor->type == GGML_TYPE_F32 && ggml_is_contiguous(tensor); }

bool Takeover::take_convolution(ggml_tensor * node) {
    bool fits = node->ne[0] % MOST_LANES == 0 && node->ne[1] >= MOST_LANES;
    if (!fits || !is_plain(node->src[0]) || !is_plain(node->src[1]) || node->src[2]) {
        return false;
    }
    make_custom(node, run_convolution, this);
    return true;
}

void Takeover::run_convolution(ggml_tensor * node, int, int threads, void * data) {
    Takeover * self = (Takeover *) data;
    const ggml_tensor * inputs = node->src[0];
    const ggml_tensor * weights = node->src[1];
    int channels = (int) node->ne[0];
    int parts = (channels + CHANNELS_PER_PART - 1) / CHANNELS_PER_PART;
    for (int claimed = self->next_part++; claimed < parts * node->ne[2]; claimed = self->next_part++) {
        int first = claimed % parts * CHANNELS_PER_PART;
        int sequence = claimed / parts;
        Convolution part;
        part.inputs = (const float *) ((const char *) inputs->data + sequence * inputs->nb[2] + first * inputs->nb[1]);
        part.weights = (const float *) weights->data + first * weights->ne[0];
        part.outputs = (float *) ((char *) node->data + sequence * node->nb[2]) + first;
        part.output_stride = channels;
        part.channels = std::min(CHANNELS_PER_PART, channels - first);
        part.tokens = (int) node->ne[1];
        part.width = (int) weights->ne[0];
        self->weights.set.convolve(part);
    }
    self->leave(threads);
}

// The sources of ggml's gated delta net. All but the state are [sequence][token][head][size or 1].
// The result holds the outputs, in the shape of the values, and then the snapshots, each in the shape of the state.
enum DeltaSource { QUERIES, KEYS, VALUES, GATES, RATES, STATE, DELTA_SOURCE_COUNT };

bool Takeover::take_delta_rule(ggml_tensor * node) {
    for (int source : {QUERIES, KEYS, VALUES, GATES, RATES}) {
        if (node->src[source]->type != GGML_TYPE_F32 || !ggml_is_contiguous_rows(node->src[source])) {
            return false;
        }
    }
    bool fits = node->src[VALUES]->ne[0] % MOST_LANES == 0 && node->src[GATES]->ne[0] == 1;
    if (!fits || !is_plain(node->src[STATE]) || node->src[DELTA_SOURCE_COUNT]) {
        return false;
    }
    make_custom(node, run_delta_rule, this);
    return true;
}

void Takeover::run_delta_rule(ggml_tensor * node, int, int threads, void * data) {
    Takeover * self = (Takeover *) data;
    const ggml_tensor * values = node->src[VALUES];
    size_t size = values->ne[0];
    size_t heads = values->ne[1];
    for (int claimed = self->next_part++; claimed < values->ne[1] * values->ne[3]; claimed = self->next_part++) {
        size_t head = claimed % heads;
        size_t sequence = claimed / heads;
        // Queries and keys may have fewer heads, which take turns, or fewer sequences, which neighbours share.
        auto strided = [&](int source) {
            const ggml_tensor * tensor = node->src[source];
            size_t sharing = values->ne[3] / tensor->ne[3];
            size_t offset = head % tensor->ne[1] * tensor->nb[1] + sequence / sharing * tensor->nb[3];
            return Strided{(char *) tensor->data + offset, tensor->nb[2], 0};
        };
        DeltaRule rule;
        rule.queries = strided(QUERIES);
        rule.keys = strided(KEYS);
        rule.values = strided(VALUES);
        rule.gates = strided(GATES);
        rule.rates = strided(RATES);
        rule.tokens = (int) values->ne[2];
        float * outputs = (float *) node->data + (sequence * rule.tokens * heads + head) * size;
        rule.outputs = {(char *) outputs, heads * size * sizeof(float), 0};
        rule.state = (const float *) node->src[STATE]->data + claimed * size * size;
        rule.snapshots = (float *) node->data + ggml_nelements(values) + claimed * size * size;
        rule.snapshot_stride = ggml_nelements(node->src[STATE]);
        rule.snapshot_count = (int) ((ggml_nelements(node) - ggml_nelements(values)) / rule.snapshot_stride);
        rule.size = (int) size;
        rule.output_scale = 1 / std::sqrt((float) size);
        self->weights.set.apply_delta_rule(rule);
    }
    self->leave(threads);
}

}  // namespace kernels
