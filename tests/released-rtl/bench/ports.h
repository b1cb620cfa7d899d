// What the benches of all Verilog cores share.
#include <algorithm>
#include <array>
#include <cstdint>
#include <random>
#include <vector>

// Both simulators keep a port as little-endian bytes.
struct Port {
    void *bytes;
    void set(int first, int bits, long value) {
        for (int bit = 0; bit < bits; bit++) {
            uint8_t &byte = static_cast<uint8_t *>(bytes)[(first + bit) / 8], mask = 1 << (first + bit) % 8;
            byte = value >> std::min(bit, 63) & 1 ? byte | mask : byte & ~mask;
        }
    }
    bool bit(int place) const { return static_cast<uint8_t *>(bytes)[place / 8] >> place % 8 & 1; }
    long get_signed(int first, int bits) const {
        long value = -bit(first + bits - 1);
        for (int place = bits - 2; place >= 0; place--) value = 2 * value + bit(first + place);
        return value;
    }
    void operator=(bool level) { set(0, 1, level); }
    explicit operator bool() const { return bit(0); }
};

constexpr long PATIENCE = 20000;  // cycles without a transfer before the core counts as hung
static std::mt19937_64 random_bits(1);

// Where one stream stands.
struct Stream {
    size_t item = 0;  // a graph or an event
    long word = 0;
    bool paused = false;
    std::vector<std::array<long, 2>> cycles;

    bool willing(int stall_percent) {
        if (random_bits() % 4 == 0) paused = long(random_bits() % 100) < stall_percent;
        return !paused;
    }
    void transfer(long cycle, bool last) {
        if (word++ == 0) cycles.push_back({cycle, cycle});
        cycles.back()[1] = cycle;
        if (last) item++, word = 0;
    }
    void return_to(size_t earlier) { item = earlier, word = 0, cycles.resize(earlier); }
};
