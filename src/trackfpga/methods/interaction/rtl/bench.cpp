// Streams the test vectors through a core, cycle by cycle, and checks every output bit.
//
//     bench VECTORS [RESULTS [STALL_PERCENT]]
//
// With STALL_PERCENT, the inputs pause and the output pushes back at random, in bursts. Padding is always
// filled with random bits. RESULTS gets logits.csv, and cycles.csv with the first and last word of each stream.
#include "ports.h"
#include "vectors.h"
#include "device.h"

static long words(size_t rows, int lanes) { return std::max<long>(1, (rows + lanes - 1) / lanes); }

static void scramble(Port &port, int bits) {
    for (int first = 0; first < bits; first += 8) port.set(first, 8, random_bits());
}

static int put_features(Port &port, int first, const bench::Row &features, int bits) {
    for (long feature : features) port.set(first, bits, feature), first += bits;
    return first;
}

static void offer_nodes(Device &core, const bench::Graph &graph, long word) {
    scramble(core.s_nodes_tdata, NODE_LANES * NODE_RECORD);
    for (size_t lane = 0, n = word * NODE_LANES; lane < NODE_LANES && n < graph.nodes.size(); lane++, n++) {
        int next = put_features(core.s_nodes_tdata, lane * NODE_RECORD, graph.nodes[n].features, NODE_BITS);
        core.s_nodes_tdata.set(next, EDGE_COUNT, graph.nodes[n].edges_so_far);
    }
    core.s_nodes_tlast = word + 1 == words(graph.nodes.size(), NODE_LANES);
}

static void offer_edges(Device &core, const bench::Graph &graph, long word) {
    scramble(core.s_edges_tdata, EDGE_LANES * EDGE_RECORD);
    for (size_t lane = 0, e = word * EDGE_LANES; lane < EDGE_LANES; lane++, e++) {
        core.s_edges_tkeep.set(lane * EDGE_RECORD / 8, EDGE_RECORD / 8, -(e < graph.edges.size()));
        if (e >= graph.edges.size()) continue;
        int next = put_features(core.s_edges_tdata, lane * EDGE_RECORD, graph.edges[e].features, EDGE_BITS);
        put_features(core.s_edges_tdata, next, {graph.edges[e].receiver, graph.edges[e].sender}, NODE_INDEX);
    }
    core.s_edges_tlast = word + 1 == words(graph.edges.size(), EDGE_LANES);
}

// Called in every cycle that a word is on offer, so a word that changes while it waits is caught too.
static bool check_scores(Device &core, const bench::Graph &graph, long word, bench::Checker &checker) {
    bool last = word + 1 == std::min(words(graph.edges.size(), EDGE_LANES), MAX_EDGE_WORDS);
    bool oversized = words(graph.edges.size(), EDGE_LANES) > MAX_EDGE_WORDS ||
                     words(graph.nodes.size(), NODE_LANES) > MAX_NODE_WORDS;
    if (bool(core.m_scores_tlast) != last) bench::stop(graph, "tlast is on the wrong word");
    for (size_t lane = 0, e = word * EDGE_LANES; lane < EDGE_LANES && !oversized; lane++, e++) {
        for (int byte = 0; byte < SCORE_RECORD / 8; byte++)
            if (core.m_scores_tkeep.bit(lane * SCORE_RECORD / 8 + byte) != (e < graph.edges.size()))
                bench::stop(graph, "tkeep differs from the input's");
        if (e >= graph.edges.size()) continue;
        long logit = core.m_scores_tdata.get_signed(lane * SCORE_RECORD, SCORE_RECORD);
        if (core.m_scores_tuser.bit(lane) != (logit >= LOGIT_CUT))
            bench::stop(graph, bench::name_edge(graph, e) + ": tuser disagrees with the cut");
        if (core.m_scores_tready || logit != graph.edges[e].logit) checker.compare(graph, e, logit);
    }
    return last;
}

int main(int argc, char **argv) {
    if (argc < 2) return std::puts("usage: bench VECTORS [RESULTS [STALL_PERCENT]]"), 2;
    const std::vector<bench::Graph> graphs = bench::read_vectors(argv[1]);
    const std::string results = argc > 2 ? argv[2] : "";
    const int stall_percent = argc > 3 ? std::atoi(argv[3]) : 0;
    bench::Checker checker;
    static Device core;
    Stream nodes, edges, scores;

    core.aclk = false, core.aresetn = false, core.s_nodes_tvalid = false, core.s_edges_tvalid = false;
    core.settle(), tick(core);
    core.aresetn = true;

    bool score_waiting = false;
    for (long cycle = 0, last_transfer = 0; scores.item < graphs.size(); cycle++) {
        const bench::Graph &due = graphs[scores.item];
        if (!core.s_nodes_tvalid && nodes.item < graphs.size() && nodes.willing(stall_percent))
            offer_nodes(core, graphs[nodes.item], nodes.word), core.s_nodes_tvalid = true;
        if (!core.s_edges_tvalid && edges.item < graphs.size() && edges.willing(stall_percent))
            offer_edges(core, graphs[edges.item], edges.word), core.s_edges_tvalid = true;
        core.m_scores_tready = scores.willing(stall_percent);
        core.settle();

        bool node_taken = core.s_nodes_tvalid && core.s_nodes_tready;
        bool edge_taken = core.s_edges_tvalid && core.s_edges_tready;
        if (node_taken) nodes.transfer(cycle, bool(core.s_nodes_tlast));
        if (edge_taken) edges.transfer(cycle, bool(core.s_edges_tlast));
        if (score_waiting && !core.m_scores_tvalid) bench::stop(due, "tvalid fell before tready");
        if (core.m_scores_tvalid) {
            bool last = check_scores(core, due, scores.word, checker);
            if (core.m_scores_tready) scores.transfer(cycle, last), last_transfer = cycle;
        }
        score_waiting = core.m_scores_tvalid && !core.m_scores_tready;
        if (node_taken || edge_taken) last_transfer = cycle;
        if (cycle - last_transfer > PATIENCE) bench::stop(due, "the core hangs");

        tick(core);
        if (node_taken) core.s_nodes_tvalid = false;
        if (edge_taken) core.s_edges_tvalid = false;
    }

    if (!results.empty()) {
        std::ofstream file(results + "/cycles.csv");
        file << "nodes_first,nodes_last,edges_first,edges_last,scores_first,scores_last\n";
        for (size_t g = 0; g < graphs.size(); g++)
            file << nodes.cycles[g][0] << ',' << nodes.cycles[g][1] << ',' << edges.cycles[g][0] << ','
                 << edges.cycles[g][1] << ',' << scores.cycles[g][0] << ',' << scores.cycles[g][1] << '\n';
    }
    return checker.finish(results);
}
