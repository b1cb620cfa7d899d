// The arithmetic of the search and of the features. It equals trackfpga's own in every bit.
#pragma once
#include <cstdint>

#include "design.hpp"

struct Hit { int32_t number, x, y, z, azimuth; };
struct Link { int64_t x, y, inverse; };  // dx/dz, dy/dz and 1/dz
constexpr int TURN = 1 << TURN_BITS;

inline int64_t size_of(int64_t value) { return value < 0 ? -value : value; }
inline int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }

inline Link link(const Hit &first, const Hit &second) {
    const int64_t inverse = (int64_t(1) << 32) / larger(size_of(second.z - first.z), 1);
    constexpr int SHIFT = 32 - SLOPE_FRACTION;
    return {(second.x - first.x) * inverse >> SHIFT, (second.y - first.y) * inverse >> SHIFT, inverse >> (SHIFT - LENGTH_FRACTION)};
}

inline bool shallow(const Link &own) { return larger(size_of(own.x), size_of(own.y)) <= MAX_SLOPE; }

inline int64_t residual_allowed(const Hit &left, const Hit &middle) {
    const int apart = size_of(((left.azimuth - middle.azimuth + TURN / 2) & (TURN - 1)) - TURN / 2);
    return apart > DISPLACED_BEYOND ? DISPLACED_RESIDUAL : MAX_RESIDUAL;
}

inline bool straight(const Link &left, const Link &right, int64_t residual) {
    const int64_t kink = larger(size_of(right.x - left.x), size_of(right.y - left.y));
    return kink << LENGTH_FRACTION <= residual * (left.inverse + right.inverse);
}

// One module's hits by azimuth, and a walk through those near a middle hit's.
struct Window {
    Hit hits[MAX_MODULE_HITS];
    int count, step, end, lowest;

    void open(int azimuth) {
        lowest = (azimuth - PHI_WINDOW) & (TURN - 1);
        int low = 0, high = count;
        while (low < high) {
            const int half = (low + high) / 2;
            if (hits[half].azimuth < lowest) low = half + 1; else high = half;
        }
        step = low, end = low + count;
    }
    bool next(Hit &hit) {
        if (step == end) return false;
        hit = hits[step < count ? step : step - count];
        const bool inside = ((hit.azimuth - lowest) & (TURN - 1)) <= 2 * PHI_WINDOW;
        step = inside ? step + 1 : end;
        return inside;
    }
};

// About 8 log2(value + 1).
inline int log_of(int64_t value) {
    int place = 0;
    value += 1;
#pragma unroll
    for (int shift = 32; shift; shift /= 2) place += value >> (place + shift) ? shift : 0;
    return 8 * place + int(value << 3 >> place & 7);
}

struct Triplet {
    Hit left, middle, right;  // a left hit of number -1 ends the stream
    int32_t gap_before, gap_after, crowd, lane;
};

inline int logit_of(const Triplet &own) {
    const Link before = link(own.left, own.middle), after = link(own.middle, own.right), whole = link(own.left, own.right);
    const int64_t x = own.middle.x, y = own.middle.y, z = own.middle.z, square = whole.x * whole.x + whole.y * whole.y;
    const int64_t kink_x = after.x - before.x, kink_y = after.y - before.y;
    const int slope = log_of(square);
    int32_t features[] = {
        log_of(kink_x * kink_x + kink_y * kink_y) / 2 - 56,
        2 * log_of(size_of(z - own.left.z)) - 216,
        2 * log_of(size_of(own.right.z - z)) - 216,
        slope / 2 - 96,
        log_of(size_of(x * whole.y - y * whole.x)) - slope / 2 - 56,
        log_of(size_of((z * square >> SLOPE_FRACTION) - (x * whole.x + y * whole.y))) - slope + 16,
        8 * (own.gap_before % 2 + own.gap_after % 2) + 24 * (own.gap_before + own.gap_after - 4),
        2 * log_of(own.crowd) - 88,
    };
#pragma unroll
    for (int32_t &value : features) value = value < -64 ? -64 : value > 63 ? 63 : value;
    return network(features);
}
