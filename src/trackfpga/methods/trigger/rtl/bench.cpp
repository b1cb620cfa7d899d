// Streams hits.hex through the trigger, cycle by cycle, and holds every output bit against labels.hex.
//
//     bench VECTORS [RESULTS [STALL_PERCENT]]
//
// With STALL_PERCENT, the input pauses and the output pushes back in random bursts, empty records hold random
// bits, and now and then the core is reset in mid-stream; the events that were in flight are then sent again.
// RESULTS gets labels.hex as the core gave it, and cycles.csv with each event's first and last word.
#include <cstdio>
#include <fstream>
#include <string>

#include "ports.h"
#include "device.h"

typedef std::vector<uint8_t> Word;  // little-endian; the last byte holds tuser and tlast
typedef std::vector<Word> Event;

static void stop(int status, const std::string &cause) {
    std::printf("FAILED: %s\n", cause.c_str());
    std::exit(status);
}

static std::vector<Event> read_events(const std::string &path, size_t bytes) {
    std::ifstream file(path);
    std::vector<Event> events(1);
    bool whole = bool(file);
    for (std::string line; whole && file >> line;) {
        whole = line.size() == 2 * bytes && line.find_first_not_of("0123456789abcdefABCDEF") == std::string::npos;
        Word word(bytes);
        for (size_t n = 0; whole && n < bytes; n++) word[bytes - 1 - n] = std::stoi(line.substr(2 * n, 2), nullptr, 16);
        events.back().push_back(word);
        if (word.back() & 1) events.emplace_back();
    }
    if (!whole || !events.back().empty()) stop(2, path + " is missing, cut short or not a list of words");
    events.pop_back();
    return events;
}

static void offer(Device &core, const Word &word, bool scramble) {
    for (int layer = 0; layer < LAYERS; layer++) {
        long record = word[2 * layer] | word[2 * layer + 1] << 8;
        core.s_hits_tdata.set(16 * layer, 16, record >> 15 || !scramble ? record : random_bits() & 0x7fff);
    }
    core.s_hits_tlast = word.back() & 1;
}

static Word shown(Device &core) {
    const uint8_t *data = static_cast<uint8_t *>(core.m_labels_tdata.bytes);
    Word word(data, data + 4 * LAYERS);
    word.push_back(2 * bool(core.m_labels_tuser) + bool(core.m_labels_tlast));
    return word;
}

static std::string hex(const Word &word, size_t first, size_t end) {
    std::string text;
    for (size_t n = end; n-- > first;) text += {"0123456789abcdef"[word[n] >> 4], "0123456789abcdef"[word[n] & 15]};
    return text;
}

static void compare(const Word &word, const Word &expected, const std::string &event, long slot) {
    for (size_t n = 0; n < word.size(); n++) {
        if (word[n] == expected[n]) continue;
        size_t first = n / 4 * 4, end = std::min(first + 4, word.size());
        std::string part = n + 1 < word.size() ? "layer " + std::to_string(FIRST_LAYER + n / 4) : "tuser and tlast";
        stop(1, "event " + event + ", slot " + std::to_string(slot) + ", " + part + " has " + hex(word, first, end) +
                    ", but " + hex(expected, first, end) + " is expected");
    }
}

static void reset(Device &core) {
    core.aclk = false, core.aresetn = false, core.s_hits_tvalid = false;
    core.settle(), tick(core);
    core.aresetn = true;
}

int main(int argc, char **argv) {
    if (argc < 2) return std::puts("usage: bench VECTORS [RESULTS [STALL_PERCENT]]"), 2;
    const std::string vectors = argv[1], results = argc > 2 ? argv[2] : "";
    const int stall_percent = argc > 3 ? std::atoi(argv[3]) : 0;
    const std::vector<Event> inputs = read_events(vectors + "/hits.hex", 2 * LAYERS + 1);
    const std::vector<Event> expected = read_events(vectors + "/labels.hex", 4 * LAYERS + 1);
    if (inputs.size() != expected.size()) stop(2, vectors + "/labels.hex and hits.hex hold different numbers of events");
    if (inputs.empty()) stop(1, "the vectors hold no event, so nothing was checked");
    std::vector<std::string> names(inputs.size());
    std::ifstream names_file(vectors + "/events.txt");
    for (std::string &name : names) names_file >> name;

    static Device core;
    Stream hits, labels;
    std::vector<Event> outputs(inputs.size());
    const size_t reset_every = std::min<size_t>(inputs.size() / 7 + 1, 500);
    size_t next_reset = stall_percent ? reset_every : inputs.size();
    bool waiting = false;
    reset(core);
    for (long cycle = 0, last_transfer = 0; labels.item < inputs.size(); cycle++) {
        if (hits.item >= next_reset && hits.word > 0) {
            reset(core);
            next_reset = hits.item + reset_every, waiting = false;
            outputs[labels.item].clear();
            hits.return_to(labels.item), labels.return_to(labels.item);
        }
        if (!core.s_hits_tvalid && hits.item < inputs.size() && hits.willing(stall_percent))
            offer(core, inputs[hits.item][hits.word], stall_percent), core.s_hits_tvalid = true;
        // A long pause now and then fills the output queue, so that the input has to wait.
        core.m_labels_tready = labels.willing(stall_percent) && !(stall_percent && cycle % 2000 >= 1600);
        core.settle();

        const std::string &name = names[labels.item];
        const bool taken = core.s_hits_tvalid && core.s_hits_tready;
        if (taken) hits.transfer(cycle, bool(core.s_hits_tlast)), last_transfer = cycle;
        if (waiting && !core.m_labels_tvalid) stop(1, "event " + name + ", tvalid fell before tready");
        if (core.m_labels_tvalid) {
            compare(shown(core), expected[labels.item][labels.word], name, labels.word);
            if (core.m_labels_tready) {
                outputs[labels.item].push_back(shown(core));
                labels.transfer(cycle, bool(core.m_labels_tlast)), last_transfer = cycle;
            }
        }
        waiting = core.m_labels_tvalid && !core.m_labels_tready;
        if (cycle - last_transfer > PATIENCE) stop(1, "event " + name + ", the core hangs");
        tick(core);
        if (taken) core.s_hits_tvalid = false;
    }

    long compared = 0;
    std::ofstream words(results.empty() ? "" : results + "/labels.hex"), cycles(results.empty() ? "" : results + "/cycles.csv");
    cycles << "hits_first,hits_last,labels_first,labels_last\n";
    for (size_t e = 0; e < outputs.size(); e++) {
        cycles << hits.cycles[e][0] << ',' << hits.cycles[e][1] << ',' << labels.cycles[e][0] << ',' << labels.cycles[e][1] << '\n';
        for (const Word &word : outputs[e]) {
            words << hex(word, 0, word.size()) << '\n';
            for (int layer = 0; layer < LAYERS; layer++) compared += word[4 * layer] >> 6 & 1;
        }
    }
    std::printf("compared %ld, mismatches 0\n", compared);
}
