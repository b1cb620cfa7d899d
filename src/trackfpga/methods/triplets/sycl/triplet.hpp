// What both searches share. Their arithmetic equals trackfpga's own in every bit.
#pragma once
#include <cstdint>

#include "design.hpp"

struct Hit { int32_t number, x, y, z, azimuth, bank; };

struct Triplet {
    Hit left, middle, right;  // a left hit of number -1 ends the stream
    int32_t gap_before, gap_after, crowd, lane;
};

inline int64_t size_of(int64_t value) { return value < 0 ? -value : value; }
inline int64_t rough_size(int64_t value) { return value < 0 ? ~value : value; }
inline int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }

// About 8 log2(value + 1).
inline int log_of(int64_t value) {
    int place = 0;
    value += 1;
#pragma unroll
    for (int shift = 32; shift; shift /= 2) place += value >> (place + shift) ? shift : 0;
    return 8 * place + int(value << 3 >> place & 7);
}

inline int clipped_logit(int32_t (&features)[8]) {
#pragma unroll
    for (int32_t &value : features) value = value < -64 ? -64 : value > 63 ? 63 : value;
    return network(features);
}
