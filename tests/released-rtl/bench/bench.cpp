// Streams the test vectors through the triplet core, cycle by cycle, and checks every output bit.
//
//     bench VECTORS [RESULTS [STALL_PERCENT]]
//
// With STALL_PERCENT, the input pauses and the output pushes back at random. Padding holds random bits.
// RESULTS gets logits.csv, and cycles.csv with the cycle in which each word went in and came out.
#include "ports.h"
#include "vectors.h"
#include "device.h"

static void offer(Device &core, const std::vector<bench::Row> &rows, size_t word) {
    for (size_t lane = 0, row = word * LANES; lane < LANES; lane++, row++) {
        core.s_triplets_tkeep.set(lane * FEATURES, FEATURES, -(row < rows.size()));
        for (size_t f = 0; f < FEATURES; f++)
            core.s_triplets_tdata.set(8 * (lane * FEATURES + f), 8, row < rows.size() ? rows[row][f] : random_bits());
    }
    core.s_triplets_tlast = (word + 1) * LANES >= rows.size();
    core.s_triplets_tvalid = true;
}

static void stop(size_t row, const char *cause) {
    std::printf("FAILED: row %ld, %s\n", long(row + 1), cause);
    std::exit(1);
}

// Called in every cycle that a word is on offer, so a word that changes while it waits is caught too.
static void check(Device &core, const std::vector<bench::Row> &rows, size_t word, bench::Checker &checker) {
    if (bool(core.m_scores_tlast) != ((word + 1) * LANES >= rows.size())) stop(word * LANES, "tlast is wrong");
    for (size_t lane = 0, row = word * LANES; lane < LANES; lane++, row++) {
        if (core.m_scores_tkeep.bit(lane) != (row < rows.size())) stop(row, "tkeep differs from the input's");
        if (row >= rows.size()) continue;
        long logit = core.m_scores_tdata.get_signed(8 * lane, 8);
        if (core.m_scores_tuser.bit(lane) != (logit >= LOGIT_CUT)) stop(row, "tuser disagrees with the cut");
        if (core.m_scores_tready || logit != rows[row].back()) checker.compare(row, logit, rows[row].back());
    }
}

int main(int argc, char **argv) {
    if (argc < 2) return std::puts("usage: bench VECTORS [RESULTS [STALL_PERCENT]]"), 2;
    const std::vector<bench::Row> rows = bench::read_table(std::string(argv[1]) + "/rows.csv", FEATURES + 1);
    const std::string results = argc > 2 ? argv[2] : "";
    const int stall_percent = argc > 3 ? std::atoi(argv[3]) : 0;
    const size_t words = (rows.size() + LANES - 1) / LANES;
    bench::Checker checker;
    static Device core;
    Stream in, out;

    core.aclk = false, core.aresetn = false, core.s_triplets_tvalid = false;
    core.settle(), tick(core);
    core.aresetn = true;

    bool waiting = false;
    for (long cycle = 0, last_transfer = 0; out.item < words; cycle++) {
        if (!core.s_triplets_tvalid && in.item < words && in.willing(stall_percent)) offer(core, rows, in.item);
        core.m_scores_tready = out.willing(stall_percent);
        core.settle();
        bool taken = core.s_triplets_tvalid && core.s_triplets_tready;
        if (taken) in.transfer(cycle, true);
        if (waiting && !core.m_scores_tvalid) stop(out.item * LANES, "tvalid fell before tready");
        if (core.m_scores_tvalid) check(core, rows, out.item, checker);
        if (core.m_scores_tvalid && core.m_scores_tready) out.transfer(cycle, true), last_transfer = cycle;
        waiting = core.m_scores_tvalid && !core.m_scores_tready;
        if (cycle - last_transfer > PATIENCE) stop(out.item * LANES, "the core hangs");
        tick(core);
        if (taken) core.s_triplets_tvalid = false;
    }

    if (!results.empty()) {
        std::ofstream file(results + "/cycles.csv");
        file << "triplets_first,triplets_last,scores_first,scores_last\n";
        for (size_t word = 0; word < words; word++)
            file << in.cycles[word][0] << ',' << in.cycles[word][1] << ',' << out.cycles[word][0] << ','
                 << out.cycles[word][1] << '\n';
    }
    return checker.finish(results);
}
