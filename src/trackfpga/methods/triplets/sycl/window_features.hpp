// The features of `triplets.features: window`.
#pragma once
#include "search.hpp"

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
    return clipped_logit(features);
}
