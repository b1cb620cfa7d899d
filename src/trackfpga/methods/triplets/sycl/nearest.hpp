// The search among a hit's nearest neighbours in azimuth. Here a cell is a station.
#pragma once
#include "triplet.hpp"

constexpr bool KEEPS_ONE = true;
constexpr int PARTNERS = 8, SLOPE_ONE = 2048;
struct Link { int32_t x, y; };  // dx/dz and dy/dz

inline int azimuth_of(const Hit &hit) {
    const int part = (size_of(hit.y) << 8) / (size_of(hit.x) + size_of(hit.y) + 1);
    return part ^ (hit.x < 0 ? 511 : 0) ^ (hit.y < 0 ? 1023 : 0);
}

inline Link link(const Hit &first, const Hit &second) {
    const int steps = (second.z - first.z + 4) >> 3;
    if (steps < 16 || steps >= 512) return {SLOPE_ONE, SLOPE_ONE};
    const int inverse = (1 << 18) / steps;
    return {(second.x - first.x) * inverse >> 13, (second.y - first.y) * inverse >> 13};
}

inline bool shallow(const Link &own) { return larger(rough_size(own.x), rough_size(own.y)) < SLOPE_ONE; }

// Negative if the triplet is not straight enough. Of the others, a middle hit keeps the lowest.
inline int rank_of(const Hit &left, const Link &before, const Hit &, const Hit &right, const Link &after) {
    const int kink = rough_size(after.x - before.x) + rough_size(after.y - before.y);
    return kink <= MAX_KINK ? kink << 6 | left.bank << 3 | right.bank : -1;
}

// One station's hits by their bin of azimuth, and a walk through a middle hit's partners.
struct Window {
    Hit hits[MAX_MODULE_HITS];
    int count, step, end;

    void add(Hit hit) {
        hit.azimuth = azimuth_of(hit) >> 1;
        int place = count++;
        for (; place && hits[place - 1].azimuth > hit.azimuth; place--) hits[place] = hits[place - 1];
        hits[place] = hit;
    }
    void open(const Hit &middle) {
        const int rounded = (azimuth_of(middle) + 1) >> 1, edge = rounded < 511 ? rounded : 511;
        int low = 0, high = count;
        while (low < high) {
            const int half = (low + high) / 2;
            if (hits[half].azimuth < edge) low = half + 1; else high = half;
        }
        step = larger(low - PARTNERS / 2, 0), end = low + PARTNERS / 2 < count ? low + PARTNERS / 2 : count;
    }
    bool next(Hit &hit) {
        if (step == end) return false;
        hit = hits[step], hit.bank = step++ % PARTNERS;
        return true;
    }
};

inline Hit as_in_station(const Hit &hit) { return hit; }
