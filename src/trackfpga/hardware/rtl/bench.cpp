// The stream bench of every core. It drives the AXI4-Stream ports cycle by cycle; bench.py compares the words.
//
//     bench STALL_PERCENT
//
// <stream>.words holds each stream's packed words: those to send, or those expected. It is replaced by the
// words that passed, and <stream>.cycles gets the cycle of each. With STALL_PERCENT, inputs pause and the
// output pushes back in random bursts, and now and then the core is reset in mid-stream; the packets that
// were in flight are then sent again.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include "device.h"

#ifdef VERILATOR_BENCH
#include VERILATED_HEADER
static VERILATED top;
#define PORT(name, mangled, bits, input) Port{(uint8_t *)&top.name, bits}
static void settle() { top.eval(); }
#else
// CXXRTL forces all of its runtime inline, which doubles the time to compile and gains nothing here.
#define __always_inline__ __unused__
#include "design.cpp"
#undef __always_inline__
static cxxrtl_design::CXXRTL_MODULE top;
template <size_t BITS> void *bits_of(cxxrtl::value<BITS> &port, bool) { return port.data; }
template <size_t BITS> void *bits_of(cxxrtl::wire<BITS> &port, bool input) { return (input ? port.next : port.curr).data; }
#define PORT(name, mangled, bits, input) Port{(uint8_t *)bits_of(top.mangled, input), bits}
// `step` can stop before a change of state has reached the outputs.
static void settle() { do top.eval(); while (top.commit()); }
#endif

constexpr long PATIENCE = 20000;  // cycles without a transfer before the core counts as hung
static std::mt19937_64 random_bits(1);

static bool bit(const uint8_t *bytes, size_t place) { return bytes[place / 8] >> place % 8 & 1; }
static void set(uint8_t *bytes, size_t place, bool level) { bytes[place / 8] ^= (bit(bytes, place) ^ level) << place % 8; }

// Both simulators keep a port as little-endian bytes.
struct Port {
    uint8_t *bytes;
    size_t bits;
    void drive(bool level) { *bytes = level; }
    bool high() const { return *bytes & 1; }
};

struct Stream {
    std::string name;
    std::vector<Port> ports;  // tvalid, tready, tdata, tlast, and the rest of the payload
    size_t bytes = 0, next = 0;
    std::vector<uint8_t> words;
    std::vector<size_t> starts{0};  // each packet's first word, and the end
    std::vector<int64_t> cycles;
    bool paused = false;

    Stream(const char *name, std::vector<Port> given) : name(name), ports(given) {
        for (size_t p = 2; p < ports.size(); p++) bytes += ports[p].bits;
        bytes = (bytes + 7) / 8;
        std::FILE *file = std::fopen((this->name + ".words").c_str(), "rb");
        for (std::vector<uint8_t> word(bytes); std::fread(word.data(), bytes, 1, file);) {
            words.insert(words.end(), word.begin(), word.end());
            cycles.push_back(0);
            if (bit(word.data(), ports[2].bits)) starts.push_back(cycles.size());
        }
        std::fclose(file);
    }
    Port &valid() { return ports[0]; }
    Port &ready() { return ports[1]; }
    bool done() const { return next == cycles.size(); }
    size_t packet() const { return std::upper_bound(starts.begin(), starts.end(), next) - starts.begin() - 1; }
    bool willing(int stall_percent) {
        if (random_bits() % 4 == 0) paused = int(random_bits() % 100) < stall_percent;
        return !paused;
    }
    // Copies the next word to the ports or from them, and returns whether any bit differed.
    bool copy(bool to_ports) {
        bool differs = false;
        uint8_t *word = &words[next * bytes];
        for (size_t p = 2, place = 0; p < ports.size(); p++)
            for (size_t own = 0; own < ports[p].bits; own++, place++) {
                if (bit(word, place) == bit(ports[p].bytes, own)) continue;
                to_ports ? set(ports[p].bytes, own, bit(word, place)) : set(word, place, !bit(word, place));
                differs = true;
            }
        return differs;
    }
    void save(const char *suffix, const void *data, size_t size) const {
        std::FILE *file = std::fopen((name + suffix).c_str(), "wb");
        std::fwrite(data, size, next, file);
        std::fclose(file);
    }
};

static Port aclk = PORT(aclk, p_aclk, 1, true), aresetn = PORT(aresetn, p_aresetn, 1, true);

static void tick() {
    aclk.drive(true);
    settle();
    aclk.drive(false);
}

static void reset(std::vector<Stream> &streams, size_t packet) {
    for (Stream &stream : streams) stream.next = stream.starts[packet];
    for (size_t s = 0; s + 1 < streams.size(); s++) streams[s].valid().drive(false);
    aclk.drive(false);
    aresetn.drive(false);
    settle();
    tick();
    aresetn.drive(true);
}

// Returns the rule that the core broke, if any.
static const char *run(std::vector<Stream> &streams, int stall_percent) {
    Stream &first = streams.front(), &output = streams.back();
    const size_t reset_every = std::min<size_t>(first.starts.size() / 7 + 1, 500);
    size_t next_reset = reset_every;
    bool waiting = false;
    reset(streams, 0);
    for (long cycle = 0, last_transfer = 0; !output.done(); cycle++) {
        if (stall_percent && first.packet() >= next_reset && random_bits() % 4 == 0) {
            next_reset = first.packet() + reset_every;
            reset(streams, output.packet());
            waiting = false;
        }
        for (Stream &input : streams) {
            if (&input == &output || input.valid().high() || input.done() || !input.willing(stall_percent)) continue;
            input.copy(true);
            input.valid().drive(true);
        }
        // A long pause now and then fills the FIFOs, so that the inputs have to wait.
        output.ready().drive(output.willing(stall_percent) && !(stall_percent && cycle % 2000 >= 1600));
        settle();

        if (waiting && !output.valid().high()) return "tvalid fell before tready";
        if (output.valid().high() && output.copy(false) && waiting) return "a word changed while it waited for tready";
        waiting = output.valid().high() && !output.ready().high();
        for (Stream &stream : streams)
            if (stream.valid().high() && stream.ready().high()) stream.cycles[stream.next++] = last_transfer = cycle;
        if (cycle - last_transfer > PATIENCE) return "the core hangs";

        tick();
        for (Stream &input : streams)
            if (&input != &output && input.next && input.cycles[input.next - 1] == cycle) input.valid().drive(false);
    }
    return "";
}

int main(int, char **argv) {
    std::vector<Stream> streams{STREAMS};
    std::printf("%s", run(streams, std::stoi(argv[1])));
    for (const Stream &stream : streams) {
        stream.save(".words", stream.words.data(), stream.bytes);
        stream.save(".cycles", stream.cycles.data(), sizeof(int64_t));
    }
}
