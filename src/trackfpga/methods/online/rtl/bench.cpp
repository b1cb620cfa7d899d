// Plays the traffic in the working directory to online_core, and writes down all that it answers.
// Every file is rows of 64-bit integers. A rule of the buses that is broken is printed.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <random>
#include <vector>

#include "Vonline_core.h"

using Rows = std::vector<int64_t>;
constexpr int LAYERS = 48, TIME_BITS = 22, BEAM_TIME_BITS = 19, TRACK_WORDS = 32;

static Rows load(const char *name) {
    std::ifstream file(name, std::ios::binary | std::ios::ate);
    Rows rows(file.tellg() / 8);
    file.seekg(0).read(reinterpret_cast<char *>(rows.data()), 8 * rows.size());
    return rows;
}

static void save(const char *name, const Rows &rows) {
    std::ofstream(name, std::ios::binary).write(reinterpret_cast<const char *>(rows.data()), 8 * rows.size());
}

static int broken(const char *rule, int64_t cycle) {
    std::printf("%s in cycle %lld", rule, static_cast<long long>(cycle));
    return 0;
}

int main() {
    const Rows span = load("span"), offers = load("offers"), writes = load("writes");
    const Rows resets = load("resets"), stalls = load("stalls"), reads = load("reads");
    Verilated::randReset(2);  // what has no initial value starts at random
    Verilated::randSeed(1);
    auto &core = *new Vonline_core;
    auto tick = [&] {
        core.aclk = 0, core.eval();
        core.aclk = 1, core.eval();
    };
    core.s_axi_arvalid = 0, core.s_axi_bready = core.s_axi_rready = 1, core.s_axi_wstrb = 15;

    std::mt19937 random;
    Rows tracks, held, answers;
    size_t offer = 0, write = 0, reset = 0, stall = 0;
    for (int64_t cycle = 0; cycle < span[1]; ++cycle) {
        const bool resetting = cycle == 0 || (reset < resets.size() && resets[reset] == cycle && ++reset);
        core.aresetn = !resetting;
        core.beam_time = (span[0] + cycle) & ((1 << BEAM_TIME_BITS) - 1);
        // A record without a hit holds noise, and so does a whole word without `tvalid`.
        core.s_hits_tvalid = offer < offers.size() && offers[offer] == cycle;
        for (int layer = 0; layer < LAYERS; ++layer) core.s_hits_tdata[layer] = random() >> core.s_hits_tvalid;
        for (; offer < offers.size() && offers[offer] == cycle; offer += 4)
            core.s_hits_tdata[offers[offer + 1]] = 1u << 31 | offers[offer + 2] << TIME_BITS | offers[offer + 3];

        const bool writing = write < writes.size() && writes[write] <= cycle;
        core.s_axi_awvalid = core.s_axi_wvalid = writing;
        if (writing) core.s_axi_awaddr = 4 * writes[write + 1], core.s_axi_wdata = writes[write + 2];
        if (writing && writes[write] < cycle) {
            if (!core.s_axi_awready || !core.s_axi_wready) return broken("a write is not taken", cycle);
            write += 3;
        }

        while (stall < stalls.size() && stalls[stall + 1] <= cycle) stall += 2;
        core.m_tracks_tready = stall == stalls.size() || cycle < stalls[stall];
        Rows word;
        if (cycle && core.m_tracks_tvalid) {
            word.assign(&core.m_tracks_tdata[0], &core.m_tracks_tdata[0] + TRACK_WORDS);
            word.push_back(core.m_tracks_tuser);
        }
        if (!held.empty() && word != held) return broken("a track changes before it is taken", cycle);
        held = core.m_tracks_tready || resetting ? Rows() : word;
        if (core.m_tracks_tready && !word.empty()) {
            tracks.push_back(cycle);
            tracks.insert(tracks.end(), word.begin(), word.end());
        }
        tick();
    }

    core.s_hits_tvalid = 0;
    for (const int64_t address : reads) {
        core.s_axi_araddr = 4 * address, core.s_axi_arvalid = 1;
        for (int waited = 0; !core.s_axi_arready; ++waited, tick())
            if (waited > 8) return broken("a read is not taken", span[1]);
        tick();
        core.s_axi_arvalid = 0;
        if (!core.s_axi_rvalid) return broken("a read is not answered", span[1]);
        answers.push_back(core.s_axi_rdata);
        tick();
    }
    save("tracks", tracks);
    save("answers", answers);
}
