// The features of `triplets.features: nearest`.
#pragma once
#include "search.hpp"

inline int logit_of(const Triplet &own) {
    const Hit left = as_in_station(own.left), middle = as_in_station(own.middle), right = as_in_station(own.right);
    const int64_t x = middle.x, y = middle.y, z = middle.z;
    const int64_t ux = x - left.x, uy = y - left.y, uz = z - left.z;
    const int64_t vx = right.x - x, vy = right.y - y, vz = right.z - z;
    const int64_t dx = ux + vx, dy = uy + vy, dz = uz + vz, square = dx * dx + dy * dy;
    int32_t features[] = {
        log_of(rough_size(ux * vz - vx * uz) + rough_size(uy * vz - vy * uz)) - log_of(uz) - log_of(vz) + 48,
        2 * log_of(uz) - 160,
        2 * log_of(vz) - 160,
        log_of(square) - 2 * log_of(dz) + 8,
        log_of(rough_size(x * dy - y * dx)) - log_of(square) / 2 - 56,
        log_of(rough_size(z * (square >> 6) - dz * ((x * dx + y * dy) >> 6))) - log_of(square) - 24,
        middle.z >> 9,
        2 * log_of(own.crowd) - 104,
    };
    return clipped_logit(features);
}
