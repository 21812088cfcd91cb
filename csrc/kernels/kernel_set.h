// The kernels of one instruction set. Nothing here depends on ggml, or on which set was compiled.
#pragma once

#include <cstddef>
#include <cstdint>

namespace kernels {

constexpr int GROUP_VALUES = 32;  // Inputs that share a scale.
constexpr int TILE_TOKENS = 4;    // Tokens, or rows of queries, that go through the registers together.
constexpr int TILE_KEYS = 64;
constexpr int MOST_LANES = 16;  // In any set's vectors. A head's size must be a multiple of it.
constexpr int CACHE_LINE = 64;
constexpr int FLOATS_PER_LINE = CACHE_LINE / sizeof(float);

// What is added to a format's weights to make them unsigned. Q6_K's 32 is undone for each half of a group.
enum ZeroPoint { NO_ZERO_POINT, ZERO_POINT_8, ZERO_POINT_128, ZERO_POINT_32, ZERO_POINT_32_SECOND, ZERO_POINT_COUNT };

// One group of one token's inputs, in 8 bits. Their scale is a power of two times the unit of their run of groups.
struct InputGroup {
    int8_t values[GROUP_VALUES];
    // The bits of WHOLE_NUMBER_ZERO times that power, less the zero point times the sum of the values.
    // A sum of products that starts there, read as a float, has been multiplied by the power at no cost.
    uint32_t starts[ZERO_POINT_COUNT];
    float scaled_sum;      // Times the power, for the formats that have minimums.
    float change_of_unit;  // At the end of a run: its unit, over that of the next run if there is one.
};

// Some neighbouring rows of a weight matrix, packed, and the inputs to multiply them with.
// The inputs lie tile after tile, and within a tile group after group, with each group's tokens side by side.
struct Panel {
    const uint8_t * weights;
    const uint8_t * next_weights;  // What to fetch meanwhile.
    int rows;
    int columns;
    const InputGroup * inputs;
    int tokens;
    float * outputs;
    size_t output_stride;
};

enum Format { Q4_0, Q8_0, Q4_K, Q5_K, Q6_K, FORMAT_COUNT };

struct MatmulKernel {
    // A packed panel is as large as `panel_rows` rows in the file.
    void (*pack)(const uint8_t * first_row, size_t row_bytes, int rows, uint8_t * panel);
    // Writes one token's groups, `stride` groups apart.
    void (*quantize)(const float * values, int groups, InputGroup * first, int stride);
    void (*multiply)(const Panel & panel);
};

// A view of a tensor by its strides in bytes. A step is one token, or one cell of the cache.
struct Strided {
    char * data;
    size_t step;
    size_t head;
};

// Some tokens' attention over some heads of the cache. Keys, values and the mask are 16-bit floats.
struct Attention {
    Strided queries, keys, values, outputs;
    Strided mask;
    const int32_t * cache_rows;  // Where each cell is in the cache, negative for padding. Null if they are in order.
    int tokens;
    int cells;  // A multiple of TILE_KEYS.
    int cache_heads;
    int queries_per_head;
    int key_size;
    int value_size;
    float scale;
};

// Some channels of one sequence, each convolved along its tokens. Both counts are at least MOST_LANES.
struct Convolution {
    const float * inputs;   // [channels][tokens + width - 1]
    const float * weights;  // [channels][width]
    float * outputs;        // [tokens][output_stride]
    size_t output_stride;
    int channels;  // A multiple of MOST_LANES.
    int tokens;
    int width;
};

// One head of one sequence in a gated delta net. For each token, the state fades by the exponential of the gate,
// moves at the rate towards giving the value for the key, and is then asked the query.
struct DeltaRule {
    Strided queries, keys, values, gates, rates, outputs;
    const float * state;  // [size][size]
    float * snapshots;    // The state after each of the last tokens, the newest first.
    size_t snapshot_stride;
    int snapshot_count;
    int tokens;
    int size;  // A multiple of MOST_LANES.
    float output_scale;
};

struct KernelSet {
    int panel_rows;
    MatmulKernel matmuls[FORMAT_COUNT];
    size_t (*attention_scratch_floats)(const Attention & attention);
    void (*attend)(const Attention & attention, float * scratch);
    void (*convolve)(const Convolution & convolution);
    void (*apply_delta_rule)(const DeltaRule & rule);
};

extern const KernelSet AVX2_KERNELS, AVX_VNNI_KERNELS, AVX512_VNNI_KERNELS;

}  // namespace kernels
