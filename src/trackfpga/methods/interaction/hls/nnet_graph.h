// Graph layers for hls4ml. Arrays are flat, one row after another, and padded to a fixed number of rows.
// `index` holds {sender, receiver} for each edge; padding edges point past the last node.
#ifndef NNET_GRAPH_H_
#define NNET_GRAPH_H_

#include "nnet_common.h"
#include "nnet_dense.h"

namespace nnet {

// Under DATAFLOW an array may have one reader only, so each gets a copy.
template <class CONFIG_T, class data_T>
void fan_out(data_T data[CONFIG_T::n_rows * CONFIG_T::n_out], data_T first[CONFIG_T::n_rows * CONFIG_T::n_out],
             data_T second[CONFIG_T::n_rows * CONFIG_T::n_out]) {
Rows:
    for (unsigned row = 0; row < CONFIG_T::n_rows; row++) {
        #pragma HLS UNROLL factor=CONFIG_T::parallel_rows
        #pragma HLS PIPELINE
        for (unsigned i = 0; i < CONFIG_T::n_out; i++) {
            first[row * CONFIG_T::n_out + i] = data[row * CONFIG_T::n_out + i];
            second[row * CONFIG_T::n_out + i] = data[row * CONFIG_T::n_out + i];
        }
    }
}

// The exact sum of the messages at each node, which is their `end`: 0 for the sender. Padding edges add nothing.
template <class CONFIG_T, class data_T, class index_T, class res_T>
void sum_at_nodes(data_T messages[CONFIG_T::n_edges * CONFIG_T::n_out], index_T index[CONFIG_T::n_edges * 2],
                  res_T res[CONFIG_T::n_rows * CONFIG_T::n_out]) {
Clear:
    for (unsigned n = 0; n < CONFIG_T::n_rows; n++) {
        #pragma HLS UNROLL factor=CONFIG_T::parallel_rows
        #pragma HLS PIPELINE
        for (unsigned i = 0; i < CONFIG_T::n_out; i++) res[n * CONFIG_T::n_out + i] = 0;
    }
Edges:
    for (unsigned e = 0; e < CONFIG_T::n_edges; e++) {
        #pragma HLS PIPELINE
        const unsigned node = index[2 * e + CONFIG_T::end].to_uint();
        for (unsigned i = 0; i < CONFIG_T::n_out; i++)
            if (node < CONFIG_T::n_rows) res[node * CONFIG_T::n_out + i] += messages[e * CONFIG_T::n_out + i];
    }
}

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

// The mean, or else the maximum, of the messages at each node. It is 0 for a node with none.
template <class CONFIG_T, bool MEAN, class data_T, class index_T, class res_T>
void count_at_nodes(data_T messages[CONFIG_T::n_edges * CONFIG_T::n_out], index_T index[CONFIG_T::n_edges * 2],
                    res_T res[CONFIG_T::n_rows * CONFIG_T::n_out]) {
    #pragma HLS INLINE
    typedef typename CONFIG_T::total_t total_t;
    total_t totals[CONFIG_T::n_rows * CONFIG_T::n_out];
    #pragma HLS ARRAY_PARTITION variable=totals cyclic factor=CONFIG_T::n_out
    ap_uint<CONFIG_T::divisor_bits> counts[CONFIG_T::n_rows];
Clear:
    for (unsigned n = 0; n < CONFIG_T::n_rows; n++) {
        #pragma HLS PIPELINE
        counts[n] = 0;
        for (unsigned i = 0; i < CONFIG_T::n_out; i++) totals[n * CONFIG_T::n_out + i] = 0;
    }
Edges:
    for (unsigned e = 0; e < CONFIG_T::n_edges; e++) {
        #pragma HLS PIPELINE
        const unsigned node = index[2 * e + CONFIG_T::end].to_uint();
        if (node >= CONFIG_T::n_rows) continue;
        for (unsigned i = 0; i < CONFIG_T::n_out; i++) {
            const total_t message = messages[e * CONFIG_T::n_out + i], total = totals[node * CONFIG_T::n_out + i];
            totals[node * CONFIG_T::n_out + i] =
                MEAN ? total_t(total + message) : counts[node] == 0 || message > total ? message : total;
        }
        counts[node]++;
    }
Rows:
    for (unsigned row = 0; row < CONFIG_T::n_rows; row++) {
        #pragma HLS UNROLL factor=CONFIG_T::parallel_rows
        #pragma HLS PIPELINE II=CONFIG_T::reuse_factor
        for (unsigned i = 0; i < CONFIG_T::n_out; i++) {
            const total_t total = totals[row * CONFIG_T::n_out + i];
            res[row * CONFIG_T::n_out + i] =
                MEAN && counts[row] != 0 ? res_T(divide<CONFIG_T>(bits_of(total), counts[row])) : res_T(total);
        }
    }
}

template <class CONFIG_T, class data_T, class index_T, class res_T>
void mean_at_nodes(data_T messages[CONFIG_T::n_edges * CONFIG_T::n_out], index_T index[CONFIG_T::n_edges * 2],
                   res_T res[CONFIG_T::n_rows * CONFIG_T::n_out]) {
    count_at_nodes<CONFIG_T, true>(messages, index, res);
}

template <class CONFIG_T, class data_T, class index_T, class res_T>
void max_at_nodes(data_T messages[CONFIG_T::n_edges * CONFIG_T::n_out], index_T index[CONFIG_T::n_edges * 2],
                  res_T res[CONFIG_T::n_rows * CONFIG_T::n_out]) {
    count_at_nodes<CONFIG_T, false>(messages, index, res);
}

// A function as straight lines between 65 knots.
template <class CONFIG_T, class data_T, class res_T, class knot_T>
void curve_rows(data_T data[CONFIG_T::n_rows * CONFIG_T::n_out], res_T res[CONFIG_T::n_rows * CONFIG_T::n_out], knot_T knots[65]) {
Rows:
    for (unsigned row = 0; row < CONFIG_T::n_rows; row++) {
        #pragma HLS UNROLL factor=CONFIG_T::parallel_rows
        #pragma HLS PIPELINE II=CONFIG_T::reuse_factor
        for (unsigned i = 0; i < CONFIG_T::n_out; i++) {
            const typename CONFIG_T::given_t given = data[row * CONFIG_T::n_out + i];
            typename CONFIG_T::domain_t place = given;
            const unsigned line = (bits_of(place) >> CONFIG_T::low_bits).to_int() + 32;
            typename CONFIG_T::along_t along;
            along.range() = ap_uint<CONFIG_T::low_bits>(bits_of(place));
            res[row * CONFIG_T::n_out + i] =
                typename CONFIG_T::exact_t(knots[line] + (knots[line + 1] - knots[line]) * along);
        }
    }
}

// LayerNorm without its weights: (n x - sum) / sqrt(n squares - sum^2 + epsilon), with the root rounded down.
template <class CONFIG_T, class data_T, class res_T, class epsilon_T>
void normalize_rows(data_T data[CONFIG_T::n_rows * CONFIG_T::n_out], res_T res[CONFIG_T::n_rows * CONFIG_T::n_out],
                    epsilon_T epsilon[1]) {
    typedef ap_int<CONFIG_T::n_root_bits> sum_t;
    typedef ap_int<2 * CONFIG_T::n_root_bits + 1> square_t;
Rows:
    for (unsigned row = 0; row < CONFIG_T::n_rows; row++) {
        #pragma HLS UNROLL factor=CONFIG_T::parallel_rows
        #pragma HLS PIPELINE II=CONFIG_T::reuse_factor
        ap_int<CONFIG_T::value_t::width> values[CONFIG_T::n_out];
        #pragma HLS ARRAY_PARTITION variable=values complete
        sum_t sum = 0;
        square_t squares = 0;
        for (unsigned i = 0; i < CONFIG_T::n_out; i++) {
            values[i] = bits_of(typename CONFIG_T::value_t(data[row * CONFIG_T::n_out + i]));
            sum += values[i];
            squares += values[i] * values[i];
        }
        const sum_t n = CONFIG_T::n_out;
        square_t rest = square_t(n * squares) - square_t(sum * sum) + square_t(bits_of(epsilon[0]));
        square_t root = 0;
        for (unsigned step = 0; step < CONFIG_T::n_root_bits; step++) {
            const square_t digit = square_t(1) << 2 * (CONFIG_T::n_root_bits - 1 - step), trial = root + digit;
            root >>= 1;
            if (rest >= trial) {
                rest -= trial;
                root += digit;
            }
        }
        for (unsigned i = 0; i < CONFIG_T::n_out; i++)
            res[row * CONFIG_T::n_out + i] = divide<CONFIG_T>(n * values[i] - sum, root);
    }
}

template <class LAYER_T, class data_T>
void dense_relu(data_T data[LAYER_T::n_in], typename LAYER_T::result_t res[LAYER_T::n_out],
                typename LAYER_T::weight_t weights[LAYER_T::n_in * LAYER_T::n_out],
                typename LAYER_T::bias_t biases[LAYER_T::n_out]) {
    #pragma HLS INLINE
    dense_latency<data_T, typename LAYER_T::result_t, LAYER_T>(data, res, weights, biases);
    for (unsigned i = 0; i < LAYER_T::n_out; i++)
        if (LAYER_T::relu && res[i] < 0) res[i] = 0;
}

template <class CONFIG_T, class a_T, class b_T, class res_T>
void add_rows(a_T a[CONFIG_T::n_rows * CONFIG_T::n_out], b_T b[CONFIG_T::n_rows * CONFIG_T::n_out],
              res_T res[CONFIG_T::n_rows * CONFIG_T::n_out]) {
Rows:
    for (unsigned row = 0; row < CONFIG_T::n_rows; row++) {
        #pragma HLS UNROLL factor=CONFIG_T::parallel_rows
        #pragma HLS PIPELINE II=CONFIG_T::reuse_factor
        for (unsigned i = 0; i < CONFIG_T::n_out; i++)
            res[row * CONFIG_T::n_out + i] =
                typename CONFIG_T::exact_t(a[row * CONFIG_T::n_out + i] + b[row * CONFIG_T::n_out + i]);
    }
}

template <class CONFIG_T, class a_T, class b_T, class res_T>
void subtract_rows(a_T a[CONFIG_T::n_rows * CONFIG_T::n_out], b_T b[CONFIG_T::n_rows * CONFIG_T::n_out],
                   res_T res[CONFIG_T::n_rows * CONFIG_T::n_out]) {
Rows:
    for (unsigned row = 0; row < CONFIG_T::n_rows; row++) {
        #pragma HLS UNROLL factor=CONFIG_T::parallel_rows
        #pragma HLS PIPELINE II=CONFIG_T::reuse_factor
        for (unsigned i = 0; i < CONFIG_T::n_out; i++)
            res[row * CONFIG_T::n_out + i] =
                typename CONFIG_T::exact_t(a[row * CONFIG_T::n_out + i] - b[row * CONFIG_T::n_out + i]);
    }
}

template <class CONFIG_T, class a_T, class b_T, class res_T>
void multiply_rows(a_T a[CONFIG_T::n_rows * CONFIG_T::n_out], b_T b[CONFIG_T::n_rows * CONFIG_T::n_out],
                   res_T res[CONFIG_T::n_rows * CONFIG_T::n_out]) {
Rows:
    for (unsigned row = 0; row < CONFIG_T::n_rows; row++) {
        #pragma HLS UNROLL factor=CONFIG_T::parallel_rows
        #pragma HLS PIPELINE II=CONFIG_T::reuse_factor
        for (unsigned i = 0; i < CONFIG_T::n_out; i++)
            res[row * CONFIG_T::n_out + i] =
                typename CONFIG_T::exact_t(a[row * CONFIG_T::n_out + i] * b[row * CONFIG_T::n_out + i]);
    }
}

}  // namespace nnet

#include "nnet_mlp.h"

#endif
