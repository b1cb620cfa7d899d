// Reads test vectors, and compares a design's logits with the expected ones. Every back end's bench uses it.
#ifndef TRACKFPGA_VECTORS_H_
#define TRACKFPGA_VECTORS_H_

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace bench {

typedef std::vector<long> Row;
struct Node { long hit_id, edges_so_far; Row features; };
struct Edge { long sender, receiver, logit; Row features; };
struct Graph { long event_id; std::vector<Node> nodes; std::vector<Edge> edges; };

inline void refuse(const std::string &path) {
    std::printf("FAILED: %s is missing, cut short or not a table of integers\n", path.c_str());
    std::exit(2);
}

inline std::vector<Row> read_table(const std::string &path, size_t least_columns) {
    std::ifstream file(path.c_str());
    std::string line;
    if (!std::getline(file, line)) refuse(path);
    const size_t columns = std::count(line.begin(), line.end(), ',') + 1;
    std::vector<Row> rows;
    while (std::getline(file, line)) {
        std::replace(line.begin(), line.end(), ',', ' ');
        std::istringstream cells(line);
        Row row;
        for (long cell; cells >> cell;) row.push_back(cell);
        if (row.empty() && cells.eof()) continue;
        if (row.size() != columns || columns < least_columns) refuse(path);
        rows.push_back(row);
    }
    return rows;
}

inline std::vector<Graph> read_vectors(const std::string &folder) {
    const std::vector<Row> sizes = read_table(folder + "/graphs.csv", 3);
    const std::vector<Row> nodes = read_table(folder + "/nodes.csv", 3), edges = read_table(folder + "/edges.csv", 3);
    std::vector<Graph> graphs(sizes.size());
    size_t n = 0, e = 0;
    for (size_t g = 0; g < sizes.size(); g++) {
        Graph &graph = graphs[g];
        graph.event_id = sizes[g][0];
        for (long left = sizes[g][1]; left > 0; left--, n++) {
            if (n == nodes.size()) refuse(folder + "/nodes.csv");
            graph.nodes.push_back(Node{nodes[n][0], nodes[n][1], Row(nodes[n].begin() + 2, nodes[n].end())});
        }
        for (long left = sizes[g][2]; left > 0; left--, e++) {
            if (e == edges.size() || std::max<size_t>(edges[e][0], edges[e][1]) >= graph.nodes.size())
                refuse(folder + "/edges.csv");
            graph.edges.push_back(Edge{edges[e][0], edges[e][1], edges[e].back(), Row(edges[e].begin() + 2, edges[e].end() - 1)});
        }
    }
    if (n != nodes.size() || e != edges.size()) refuse(folder + "/graphs.csv");
    return graphs;
}

inline std::string name_edge(const Graph &graph, size_t e) {
    std::ostringstream text;
    text << "edge " << e << " (hit " << graph.nodes[graph.edges[e].sender].hit_id << " to hit "
         << graph.nodes[graph.edges[e].receiver].hit_id << ")";
    return text.str();
}

inline void stop(const Graph &graph, const std::string &cause) {
    std::printf("FAILED: event %ld, %s\n", graph.event_id, cause.c_str());
    std::exit(1);
}

class Checker {
    Row logits;
    long mismatches = 0;

  public:
    void compare(const Graph &graph, size_t e, long logit) {
        logits.push_back(logit);
        if (logit != graph.edges[e].logit && mismatches++ < 10)
            std::printf("FAILED: event %ld, %s has the logit %ld, but %ld is expected\n", graph.event_id,
                        name_edge(graph, e).c_str(), logit, graph.edges[e].logit);
    }

    // For a table with a row for each triplet or hit, counted from 1.
    void compare(size_t row, long value, long expected) {
        logits.push_back(value);
        if (value != expected && mismatches++ < 10)
            std::printf("FAILED: row %ld gives %ld, but %ld is expected\n", long(row + 1), value, expected);
    }

    // Returns the bench's exit status.
    int finish(const std::string &results) const {
        if (!results.empty()) {
            std::ofstream file((results + "/logits.csv").c_str());
            file << "logit\n";
            for (size_t e = 0; e < logits.size(); e++) file << logits[e] << '\n';
        }
        if (logits.empty()) std::puts("FAILED: the vectors hold no result, so nothing was checked");
        std::printf("compared %ld, mismatches %ld\n", long(logits.size()), mismatches);
        return mismatches || logits.empty();
    }
};

}  // namespace bench

#endif
