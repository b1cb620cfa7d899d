// The dataflow processes of a streaming graph core. One call takes one graph, and one trip of a loop one word.
//
// A word has a row, which is a node or an edge, for each lane. Between two processes each lane has its own
// FIFO, and `last` marks the rows of a graph's final word. Padding fills only the last lanes of that word.
// A table belongs to one process, which fills it in one loop and reads it in the next. It has a bank for each
// lane that writes and a copy for each lane that reads, so no memory sees two accesses in a cycle.
#ifndef NNET_GRAPH_STREAM_H_
#define NNET_GRAPH_STREAM_H_

#include "hls_stream.h"
#include "nnet_row.h"

// One memory for a whole row. Each tool has its own word for that.
#define NNET_PRAGMA(text) _Pragma(#text)
#ifdef __VITIS_HLS__
#define NNET_PACK(name) NNET_PRAGMA(HLS AGGREGATE variable=name)
#else
#define NNET_PACK(name) NNET_PRAGMA(HLS DATA_PACK variable=name)
#endif

namespace nnet {

// The weights are integers, on the scale of the exact sum. Each output is rounded once.
template <class CONFIG_T, class data_T, class res_T, class weight_T, class bias_T>
void dense_row(const data_T data[CONFIG_T::n_in], res_T res[CONFIG_T::n_out],
               const weight_T weights[CONFIG_T::n_out][CONFIG_T::n_in], const bias_T biases[CONFIG_T::n_out]) {
    #pragma HLS INLINE
    typedef ap_int<CONFIG_T::accum_t::width> sum_t;
    for (unsigned out = 0; out < CONFIG_T::n_out; out++) {
        sum_t sum = biases[out];
        for (unsigned in = 0; in < CONFIG_T::n_in; in++)
            sum += sum_t(bits_of(data[in]) * ap_int<CONFIG_T::weight_bits>(weights[out][in]));
        typename CONFIG_T::accum_t exact;
        exact.range() = sum;
        const res_T result = exact;
        res[out] = CONFIG_T::relu && CONFIG_T::is_signed && result[res_T::width - 1] ? res_T(0) : result;
    }
}

// Row `index` of a table. It divides by multiplying, which is exact for up to 64 lanes.
// Only padding and a graph beyond the capacity point past the table's end.
template <unsigned LANES, unsigned WORDS, class row_T, int BITS>
row_T look_up(const row_T banks[LANES][WORDS], ap_uint<BITS> index) {
    #pragma HLS INLINE
    const unsigned shift = BITS + 6;
    const ap_uint<shift + 1> reciprocal = ((1u << shift) + LANES - 1) / LANES;
    const unsigned word = ap_uint<BITS>(index * reciprocal >> shift);
    const unsigned lane = ap_uint<6>(index.to_uint() - word * LANES);
    return banks[lane][word < WORDS ? word : 0];
}

// Takes a graph's nodes from their port. Words beyond the capacity are swallowed.
template <class CONFIG_T, class port_T, class row_T, class tag_T>
void read_nodes(hls::stream<port_T> &port, hls::stream<row_T> nodes[CONFIG_T::node_lanes], hls::stream<tag_T> &tags) {
    tag_T tag;
    bool ended = false;
Nodes:
    for (unsigned word = 0; word < CONFIG_T::node_words; word++) {
        #pragma HLS PIPELINE II=1
        const port_T given = port.read();
        ended = given.last;
        if (word == 0) tag.id = CONFIG_T::id(given);
        for (unsigned lane = 0; lane < CONFIG_T::node_lanes; lane++) {
            row_T node = CONFIG_T::row(given, lane);
            node.last = ended || word == CONFIG_T::node_words - 1;
            nodes[lane].write(node);
        }
        if (ended) break;
    }
    tag.overflow = !ended;
    tags.write(tag);
Surplus:
    while (!ended) {
        #pragma HLS PIPELINE II=1
        #pragma HLS LOOP_TRIPCOUNT min=0 max=0
        ended = port.read().last;
    }
}

// Likewise its edges. Their final word says whether there were too many.
template <class CONFIG_T, class port_T, class row_T>
void read_edges(hls::stream<port_T> &port, hls::stream<row_T> edges[CONFIG_T::edge_lanes]) {
    bool ended = false;
Edges:
    for (unsigned word = 0; word < CONFIG_T::edge_words; word++) {
        #pragma HLS PIPELINE II=1
        const port_T given = port.read();
        const bool full = word == CONFIG_T::edge_words - 1;
        const unsigned spare_lane = CONFIG_T::max_edges % CONFIG_T::edge_lanes;
        ended = given.last;
        for (unsigned lane = 0; lane < CONFIG_T::edge_lanes; lane++) {
            row_T edge = CONFIG_T::row(given, lane);
            edge.last = ended || full;
            edge.overflow = full && (!ended || (spare_lane > 0 && CONFIG_T::row(given, spare_lane).keep));
            edges[lane].write(edge);
        }
        if (ended) break;
    }
Surplus:
    while (!ended) {
        #pragma HLS PIPELINE II=1
        #pragma HLS LOOP_TRIPCOUNT min=0 max=0
        ended = port.read().last;
    }
}

// Runs each row through a lane of arithmetic. The tool schedules the lane once, and copies it.
template <class CONFIG_T, class data_T, class res_T>
void compute(hls::stream<data_T> given[CONFIG_T::lanes], hls::stream<res_T> results[CONFIG_T::lanes]) {
Rows:
    for (unsigned word = 0; word < CONFIG_T::words; word++) {
        #pragma HLS PIPELINE II=CONFIG_T::reuse_factor
        bool last = false;
        for (unsigned lane = 0; lane < CONFIG_T::lanes; lane++) {
            const data_T row = given[lane].read();
            res_T result = CONFIG_T::lane(row);
            result.last = last = row.last;
            results[lane].write(result);
        }
        if (last) break;
    }
}

// Parts what the edges look up from what waits for the next update of the nodes.
template <class CONFIG_T, class data_T, class table_T, class res_T>
void split(hls::stream<data_T> nodes[CONFIG_T::node_lanes], hls::stream<table_T> to_table[CONFIG_T::node_lanes],
           hls::stream<res_T> passed[CONFIG_T::node_lanes]) {
Nodes:
    for (unsigned word = 0; word < CONFIG_T::node_words; word++) {
        #pragma HLS PIPELINE II=1
        bool last = false;
        for (unsigned lane = 0; lane < CONFIG_T::node_lanes; lane++) {
            const data_T node = nodes[lane].read();
            to_table[lane].write(CONFIG_T::for_table(node));
            passed[lane].write(CONFIG_T::passed(node));
            last = node.last;
        }
        if (last) break;
    }
}

// Gives each edge the numbers of its sender and of its receiver.
template <class CONFIG_T, class node_T, class edge_T, class res_T>
void gather(hls::stream<node_T> nodes[CONFIG_T::node_lanes], hls::stream<edge_T> edges[CONFIG_T::edge_lanes],
            hls::stream<res_T> results[CONFIG_T::edge_lanes]) {
    const unsigned lanes = CONFIG_T::node_lanes, words = CONFIG_T::node_words;
    static node_T table[2 * CONFIG_T::edge_lanes][lanes][words];
    #pragma HLS ARRAY_PARTITION variable=table complete dim=1
    #pragma HLS ARRAY_PARTITION variable=table complete dim=2
    NNET_PACK(table)
Nodes:
    for (unsigned word = 0; word < CONFIG_T::node_words; word++) {
        #pragma HLS PIPELINE II=1
        bool last = false;
        for (unsigned lane = 0; lane < CONFIG_T::node_lanes; lane++) {
            const node_T node = nodes[lane].read();
            for (unsigned copy = 0; copy < 2 * CONFIG_T::edge_lanes; copy++) table[copy][lane][word] = node;
            last = node.last;
        }
        if (last) break;
    }
Edges:
    for (unsigned word = 0; word < CONFIG_T::edge_words; word++) {
        #pragma HLS PIPELINE II=1
        bool last = false;
        for (unsigned lane = 0; lane < CONFIG_T::edge_lanes; lane++) {
            const edge_T edge = edges[lane].read();
            const node_T sender = look_up<lanes, words>(table[2 * lane], edge.sender);
            const node_T receiver = look_up<lanes, words>(table[2 * lane + 1], edge.receiver);
            results[lane].write(CONFIG_T::joined(edge, sender, receiver));
            last = edge.last;
        }
        if (last) break;
    }
}

// Gives each node the sums and maxima of its messages, and passes the edges on.
//
// The messages come sorted by node, so nothing is added into a memory. A segmented scan gives each edge the
// total of its node so far, and a node reads that of its last edge. From one trip to the next there is only
// `carry`: one adder or comparator, between registers.
template <class CONFIG_T, class node_T, class edge_T, class node_res_T, class edge_res_T>
void collect(hls::stream<node_T> nodes[CONFIG_T::node_lanes], hls::stream<edge_T> edges[CONFIG_T::edge_lanes],
             hls::stream<node_res_T> results[CONFIG_T::node_lanes], hls::stream<edge_res_T> passed[CONFIG_T::edge_lanes]) {
    typedef typename CONFIG_T::totals_t totals_t;
    const unsigned lanes = CONFIG_T::edge_lanes, words = CONFIG_T::edge_words;
    static totals_t table[CONFIG_T::node_lanes][lanes][words];
    #pragma HLS ARRAY_PARTITION variable=table complete dim=1
    #pragma HLS ARRAY_PARTITION variable=table complete dim=2
    NNET_PACK(table)
    totals_t carry = CONFIG_T::none();
    typename CONFIG_T::index_t carry_node = 0;
Edges:
    for (unsigned word = 0; word < CONFIG_T::edge_words; word++) {
        #pragma HLS PIPELINE II=1
        totals_t totals[lanes];
        typename CONFIG_T::index_t node[lanes];
        #pragma HLS ARRAY_PARTITION variable=totals complete
        #pragma HLS ARRAY_PARTITION variable=node complete
        bool last = false;
        for (unsigned lane = 0; lane < CONFIG_T::edge_lanes; lane++) {
            const edge_T edge = edges[lane].read();
            totals[lane] = CONFIG_T::message(edge);
            node[lane] = CONFIG_T::node_of(edge);
            passed[lane].write(CONFIG_T::passed(edge));
            last = edge.last;
        }
        for (unsigned level = 0; level < CONFIG_T::scan_levels; level++)
            for (unsigned back = 0; back < CONFIG_T::edge_lanes; back++) {
                const unsigned lane = lanes - 1 - back, step = 1u << level;
                if (lane >= step && node[lane] == node[lane - step])
                    totals[lane] = CONFIG_T::merged(totals[lane], totals[lane - step]);
            }
        for (unsigned lane = 0; lane < CONFIG_T::edge_lanes; lane++) {
            if (word > 0 && node[lane] == carry_node) totals[lane] = CONFIG_T::merged(totals[lane], carry);
            for (unsigned copy = 0; copy < CONFIG_T::node_lanes; copy++) table[copy][lane][word] = totals[lane];
        }
        carry = totals[lanes - 1];
        carry_node = node[lanes - 1];
        if (last) break;
    }
    typename CONFIG_T::count_t before = 0;
Nodes:
    for (unsigned word = 0; word < CONFIG_T::node_words; word++) {
        #pragma HLS PIPELINE II=1
        bool last = false;
        for (unsigned lane = 0; lane < CONFIG_T::node_lanes; lane++) {
            const node_T node = nodes[lane].read();
            const typename CONFIG_T::count_t so_far = CONFIG_T::so_far(node), last_edge = so_far - 1;
            const totals_t totals = look_up<lanes, words>(table[lane], last_edge);
            results[lane].write(CONFIG_T::joined(node, so_far == before ? CONFIG_T::none() : totals));
            before = so_far;
            last = node.last;
        }
        if (last) break;
    }
}

// Gives the k-th edge the message that is the k-th in the order of the senders, for `collect`.
template <class CONFIG_T, class edge_T, class res_T>
void sort_by_sender(hls::stream<edge_T> edges[CONFIG_T::edge_lanes], hls::stream<res_T> results[CONFIG_T::edge_lanes]) {
    typedef typename CONFIG_T::message_t message_t;
    const unsigned lanes = CONFIG_T::edge_lanes, words = CONFIG_T::edge_words;
    static message_t table[lanes][lanes][words];
    #pragma HLS ARRAY_PARTITION variable=table complete dim=1
    #pragma HLS ARRAY_PARTITION variable=table complete dim=2
    NNET_PACK(table)
    static edge_T waiting[lanes][words];
    #pragma HLS ARRAY_PARTITION variable=waiting complete dim=1
    NNET_PACK(waiting)
    unsigned last_word = 0;
Store:
    for (unsigned word = 0; word < CONFIG_T::edge_words; word++) {
        #pragma HLS PIPELINE II=1
        bool last = false;
        for (unsigned lane = 0; lane < CONFIG_T::edge_lanes; lane++) {
            const edge_T edge = edges[lane].read();
            waiting[lane][word] = edge;
            for (unsigned copy = 0; copy < CONFIG_T::edge_lanes; copy++) table[copy][lane][word] = CONFIG_T::message(edge);
            last = edge.last;
        }
        last_word = word;
        if (last) break;
    }
Sort:
    for (unsigned word = 0; word < CONFIG_T::edge_words; word++) {
        #pragma HLS PIPELINE II=1
        for (unsigned lane = 0; lane < CONFIG_T::edge_lanes; lane++) {
            const edge_T edge = waiting[lane][word];
            results[lane].write(CONFIG_T::joined(edge, look_up<lanes, words>(table[lane], edge.by_sender)));
        }
        if (word == last_word) break;
    }
}

// Puts a graph's logits on their port, with its id. Returns its overflow flag.
template <class CONFIG_T, class row_T, class tag_T, class port_T, class cut_T>
bool put_scores(hls::stream<row_T> scores[CONFIG_T::edge_lanes], hls::stream<tag_T> &tags, hls::stream<port_T> &port, cut_T cut) {
    #pragma HLS INLINE
    const tag_T tag = tags.read();
    bool overflow = false;
Edges:
    for (unsigned word = 0; word < CONFIG_T::edge_words; word++) {
        #pragma HLS PIPELINE II=1
        row_T edges[CONFIG_T::edge_lanes];
        #pragma HLS ARRAY_PARTITION variable=edges complete
        for (unsigned lane = 0; lane < CONFIG_T::edge_lanes; lane++) edges[lane] = scores[lane].read();
        const bool last = edges[0].last;
        overflow = last && (tag.overflow || edges[0].overflow);
        port.write(CONFIG_T::word(edges, tag.id, overflow, cut));
        if (last) break;
    }
    return overflow;
}

// The last process of a core without registers.
template <class CONFIG_T, class row_T, class tag_T, class port_T>
void write_scores(hls::stream<row_T> scores[CONFIG_T::edge_lanes], hls::stream<tag_T> &tags, hls::stream<port_T> &port) {
    put_scores<CONFIG_T>(scores, tags, port, CONFIG_T::logit_cut);
}

// The threshold travels beside its graph, since only a process at the start of the region should read an argument.
template <class cut_T>
void read_threshold(cut_T threshold, hls::stream<cut_T> &cuts) {
    cuts.write(threshold);
}

// The last process of a core with registers.
template <class CONFIG_T, class row_T, class tag_T, class port_T, class cut_T>
void write_scores_and_count(hls::stream<row_T> scores[CONFIG_T::edge_lanes], hls::stream<tag_T> &tags, hls::stream<cut_T> &cuts,
                            hls::stream<port_T> &port, ap_uint<32> &model_id, ap_uint<32> &events_out, ap_uint<32> &overflows) {
    static ap_uint<32> answered = 0, flagged = 0;
    #pragma HLS RESET variable=answered
    #pragma HLS RESET variable=flagged
    if (put_scores<CONFIG_T>(scores, tags, port, cuts.read())) flagged++;
    answered++;
    model_id = CONFIG_T::model_id;
    events_out = answered;
    overflows = flagged;
}

}  // namespace nnet

#endif
