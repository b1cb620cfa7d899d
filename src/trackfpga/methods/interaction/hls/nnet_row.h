// Exact arithmetic on the numbers of one node or edge.
#ifndef NNET_ROW_H_
#define NNET_ROW_H_

#include "ap_fixed.h"
#include "ap_int.h"

namespace nnet {

// The quotient, rounded down, with one fractional bit more than its result will have.
template <class CONFIG_T>
typename CONFIG_T::quotient_t divide(ap_int<CONFIG_T::dividend_bits> dividend, ap_uint<CONFIG_T::divisor_bits> divisor) {
    #pragma HLS INLINE
    dividend = (dividend << CONFIG_T::left) >> CONFIG_T::right;
    // C++ rounds towards zero, so a negative number is divided as its complement.
    const bool negative = dividend < 0;
    const ap_uint<CONFIG_T::dividend_bits> mask = negative ? -1 : 0;
    const ap_uint<CONFIG_T::dividend_bits> size = dividend ^ mask;
    const ap_uint<CONFIG_T::dividend_bits> bits = (size / divisor) ^ mask;
    typename CONFIG_T::quotient_t quotient;
    quotient.range() = bits;
    return quotient;
}

// The integer that a fixed-point number's bits are.
template <class T>
ap_int<T::width> bits_of(T number) {
    #pragma HLS INLINE
    const ap_uint<T::width> bits = number.range();
    return bits;
}

// It is 0 for a node with no edge.
template <class CONFIG_T>
typename CONFIG_T::quotient_t mean(typename CONFIG_T::total_t total, ap_uint<CONFIG_T::divisor_bits> count) {
    #pragma HLS INLINE
    if (count == 0) count = 1;
    return divide<CONFIG_T>(bits_of(total), count);
}

// A function as straight lines between 65 knots.
template <class CONFIG_T, class knot_T>
typename CONFIG_T::exact_t curve(typename CONFIG_T::given_t given, const knot_T knots[65]) {
    #pragma HLS INLINE
    #pragma HLS ARRAY_PARTITION variable=knots complete
    typename CONFIG_T::domain_t place = given;
    const unsigned line = (bits_of(place) >> CONFIG_T::low_bits).to_int() + 32;
    typename CONFIG_T::along_t along;
    along.range() = ap_uint<CONFIG_T::low_bits>(bits_of(place));
    return knots[line] + (knots[line + 1] - knots[line]) * along;
}

// LayerNorm without its weights: (n x - sum) / sqrt(n squares - sum^2 + epsilon), with the root rounded down.
template <class CONFIG_T, class res_T, class epsilon_T>
void normalize(const typename CONFIG_T::value_t values[CONFIG_T::n_out], res_T res[CONFIG_T::n_out], epsilon_T epsilon) {
    #pragma HLS INLINE
    typedef ap_int<CONFIG_T::n_root_bits> sum_t;
    typedef ap_int<2 * CONFIG_T::n_root_bits + 1> square_t;
    sum_t sum = 0;
    square_t squares = 0;
    for (unsigned i = 0; i < CONFIG_T::n_out; i++) {
        sum += bits_of(values[i]);
        squares += bits_of(values[i]) * bits_of(values[i]);
    }
    const sum_t n = CONFIG_T::n_out;
    square_t rest = square_t(n * squares) - square_t(sum * sum) + square_t(bits_of(epsilon));
    square_t root = 0;
    for (unsigned step = 0; step < CONFIG_T::n_root_bits; step++) {
        const square_t digit = square_t(1) << 2 * (CONFIG_T::n_root_bits - 1 - step), trial = root + digit;
        root >>= 1;
        if (rest >= trial) {
            rest -= trial;
            root += digit;
        }
    }
    for (unsigned i = 0; i < CONFIG_T::n_out; i++) res[i] = divide<CONFIG_T>(n * bits_of(values[i]) - sum, root);
}

}  // namespace nnet

#endif
