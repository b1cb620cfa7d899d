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

// Each edge's row becomes {receiver, sender, edge}.
template <class CONFIG_T, class node_T, class index_T, class edge_T, class res_T>
void gather_at_edges(node_T nodes[CONFIG_T::n_nodes * CONFIG_T::n_node_features], index_T index[CONFIG_T::n_rows * 2],
                     edge_T edges[CONFIG_T::n_rows * CONFIG_T::n_edge_features],
                     res_T res[CONFIG_T::n_rows * CONFIG_T::n_out]) {
    const unsigned n_node = CONFIG_T::n_node_features, n_edge = CONFIG_T::n_edge_features;
Edges:
    for (unsigned e = 0; e < CONFIG_T::n_rows; e++) {
        #pragma HLS UNROLL factor=CONFIG_T::parallel_rows
        #pragma HLS PIPELINE II=CONFIG_T::reuse_factor
        const unsigned sender = index[2 * e] < CONFIG_T::n_nodes ? index[2 * e].to_uint() : 0;
        const unsigned receiver = index[2 * e + 1] < CONFIG_T::n_nodes ? index[2 * e + 1].to_uint() : 0;
        for (unsigned i = 0; i < n_node; i++) {
            res[e * CONFIG_T::n_out + i] = nodes[receiver * n_node + i];
            res[e * CONFIG_T::n_out + n_node + i] = nodes[sender * n_node + i];
        }
        for (unsigned i = 0; i < n_edge; i++) res[e * CONFIG_T::n_out + 2 * n_node + i] = edges[e * n_edge + i];
    }
}

// The exact sum of the messages that end at each node. Padding edges add nothing.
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
        const unsigned receiver = index[2 * e + 1].to_uint();
        for (unsigned i = 0; i < CONFIG_T::n_out; i++)
            if (receiver < CONFIG_T::n_rows) res[receiver * CONFIG_T::n_out + i] += messages[e * CONFIG_T::n_out + i];
    }
}

// Each node's row becomes {node, its sum narrowed to sum_t}.
template <class CONFIG_T, class node_T, class exact_T, class res_T>
void append_sums(node_T nodes[CONFIG_T::n_rows * CONFIG_T::n_node_features],
                 exact_T sums[CONFIG_T::n_rows * (CONFIG_T::n_out - CONFIG_T::n_node_features)],
                 res_T res[CONFIG_T::n_rows * CONFIG_T::n_out]) {
    const unsigned n_node = CONFIG_T::n_node_features, n_sum = CONFIG_T::n_out - n_node;
Nodes:
    for (unsigned n = 0; n < CONFIG_T::n_rows; n++) {
        #pragma HLS UNROLL factor=CONFIG_T::parallel_rows
        #pragma HLS PIPELINE II=CONFIG_T::reuse_factor
        for (unsigned i = 0; i < n_node; i++) res[n * CONFIG_T::n_out + i] = nodes[n * n_node + i];
        for (unsigned i = 0; i < n_sum; i++)
            res[n * CONFIG_T::n_out + n_node + i] = typename CONFIG_T::sum_t(sums[n * n_sum + i]);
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

// A later round adds its results to those of the round before.
template <class CONFIG_T, class first_T, class second_T, class res_T>
void add_rows(first_T first[CONFIG_T::n_rows * CONFIG_T::n_out], second_T second[CONFIG_T::n_rows * CONFIG_T::n_out],
              res_T res[CONFIG_T::n_rows * CONFIG_T::n_out]) {
Rows:
    for (unsigned row = 0; row < CONFIG_T::n_rows; row++) {
        #pragma HLS UNROLL factor=CONFIG_T::parallel_rows
        #pragma HLS PIPELINE
        for (unsigned i = 0; i < CONFIG_T::n_out; i++)
            res[row * CONFIG_T::n_out + i] = first[row * CONFIG_T::n_out + i] + second[row * CONFIG_T::n_out + i];
    }
}

}  // namespace nnet

#include "nnet_mlp.h"

#endif
