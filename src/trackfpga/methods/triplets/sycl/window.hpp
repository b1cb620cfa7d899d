// The search through windows of azimuth.
#pragma once
#include "triplet.hpp"

constexpr bool KEEPS_ONE = false;
struct Link { int64_t x, y, inverse; };  // dx/dz, dy/dz and 1/dz
constexpr int TURN = 1 << TURN_BITS;

inline Link link(const Hit &first, const Hit &second) {
    const int64_t inverse = (int64_t(1) << 32) / larger(size_of(second.z - first.z), 1);
    constexpr int SHIFT = 32 - SLOPE_FRACTION;
    return {(second.x - first.x) * inverse >> SHIFT, (second.y - first.y) * inverse >> SHIFT, inverse >> (SHIFT - LENGTH_FRACTION)};
}

inline bool shallow(const Link &own) { return larger(size_of(own.x), size_of(own.y)) <= MAX_SLOPE; }

// Negative if the triplet is not straight enough. This search keeps all others.
inline int rank_of(const Hit &left, const Link &before, const Hit &middle, const Hit &, const Link &after) {
    const int apart = size_of(((left.azimuth - middle.azimuth + TURN / 2) & (TURN - 1)) - TURN / 2);
    const int64_t residual = apart > DISPLACED_BEYOND ? DISPLACED_RESIDUAL : MAX_RESIDUAL;
    const int64_t kink = larger(size_of(after.x - before.x), size_of(after.y - before.y));
    return kink << LENGTH_FRACTION <= residual * (before.inverse + after.inverse) ? 0 : -1;
}

// One module's hits by azimuth, and a walk through those near a middle hit's.
struct Window {
    Hit hits[MAX_MODULE_HITS];
    int count, step, end, lowest;

    void add(const Hit &hit) { hits[count++] = hit; }
    void open(const Hit &middle) {
        lowest = (middle.azimuth - PHI_WINDOW) & (TURN - 1);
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

inline Hit as_in_station(Hit hit) {
    hit.x = hit.x < 16383 ? hit.x : 16383, hit.y = hit.y < 16383 ? hit.y : 16383;
    hit.z = hit.z < 262136 ? (hit.z + 4) >> 3 : 32767;
    return hit;
}
