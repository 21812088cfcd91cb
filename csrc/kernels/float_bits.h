// Floats as their bits.
#pragma once

#include <cstring>

namespace kernels {
namespace {

constexpr int FRACTION_WIDTH = 23;
constexpr int32_t EXPONENT_BITS = 0x7f800000;
constexpr int32_t SIZE_BITS = 0x7fffffff;
// Floats near this one are 1 apart, so adding a whole number of up to 22 bits to it adds the same to its bits.
constexpr float WHOLE_NUMBER_ZERO = 3 << 22;

INLINE uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

INLINE float float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

}  // namespace
}  // namespace kernels
