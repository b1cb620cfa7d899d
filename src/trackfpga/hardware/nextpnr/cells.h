// Simulates the cells of an ECP5 from tables. Compiling them, as CXXRTL or Verilator would, takes minutes.
#include <cstdint>
#include <random>
#include <string>
#include <vector>

// Net 0 is low and net 1 is high. An output that nothing reads goes to a spare net.
using Net = uint32_t;

// Any function of five bits. With no output it stands for the multiplier whose number is `table`.
struct Gate { Net output, inputs[5]; uint32_t table; };
// Its four bits are the tables of four gates.
struct LutRam { Net write, address[4], written[4]; uint32_t gates[4]; };
struct Multiplier { Net a_signed, b_signed, a[18], b[18], product[36]; };
enum WriteMode { NORMAL, WRITETHROUGH, READBEFOREWRITE };
struct RamPort { int width, mode; Net enable, write, reset, address[14], written[36], found[36]; };
struct BlockRam { RamPort ports[2]; std::string bits; };
struct Pin { uint8_t *bytes; std::vector<Net> nets; };

struct Cells {
    std::vector<uint8_t> level;
    std::vector<Gate> gates, flip_flops;  // each gate comes after those that it reads
    std::vector<LutRam> lut_rams;
    std::vector<Multiplier> multipliers;
    std::vector<BlockRam> block_rams;
    std::vector<Pin> inputs, outputs;
    std::vector<std::pair<Net, uint8_t>> changes;
    std::minstd_rand noise;
    bool clock = false;

    void eval(bool new_clock) {
        if (new_clock && !clock) rise();
        clock = new_clock;
        for (Pin &pin : inputs)
            for (size_t bit = 0; bit < pin.nets.size(); bit++) level[pin.nets[bit]] = pin.bytes[bit / 8] >> bit % 8 & 1;
        uint8_t *levels = level.data();
        for (const Gate &gate : gates)
            gate.output ? void(levels[gate.output] = value(gate, levels)) : multiply(multipliers[gate.table]);
        for (Pin &pin : outputs)
            for (size_t bit = 0; bit < pin.nets.size(); bit++)
                pin.bytes[bit / 8] = (pin.bytes[bit / 8] & ~(1 << bit % 8)) | level[pin.nets[bit]] << bit % 8;
    }

    static uint8_t value(const Gate &gate, const uint8_t *levels) {
        const Net *in = gate.inputs;
        int row = levels[in[0]] | levels[in[1]] << 1 | levels[in[2]] << 2 | levels[in[3]] << 3 | levels[in[4]] << 4;
        return gate.table >> row & 1;
    }

    int64_t number(const Net *nets, int bits, bool is_signed = false) const {
        int64_t sum = 0;
        for (int bit = 0; bit < bits; bit++) sum |= int64_t(level[nets[bit]]) << bit;
        return is_signed && sum >> (bits - 1) ? sum - (int64_t(1) << bits) : sum;
    }

    void multiply(const Multiplier &own) {
        int64_t product = number(own.a, 18, level[own.a_signed]) * number(own.b, 18, level[own.b_signed]);
        for (int bit = 0; bit < 36; bit++) level[own.product[bit]] = product >> bit & 1;
    }

    // All that is stored changes at once, from the levels before the edge.
    void rise() {
        changes.resize(flip_flops.size());
        for (size_t n = 0; n < flip_flops.size(); n++) changes[n] = {flip_flops[n].output, value(flip_flops[n], level.data())};
        for (const LutRam &ram : lut_rams)
            for (int bit = 0; bit < 4 && level[ram.write]; bit++) {
                uint32_t &table = gates[ram.gates[bit]].table, row = number(ram.address, 4);
                table = (table & ~(1u << row)) | level[ram.written[bit]] << row;
            }
        for (BlockRam &ram : block_rams) {
            for (int side : {0, 1}) read(ram, ram.ports[side], ram.ports[!side]);
            for (const RamPort &port : ram.ports)
                for (int bit = 0; bit < port.width; bit++)
                    if (writes(port, bit)) ram.bits[first_bit(port) + bit] = '0' + level[port.written[bit]];
        }
        for (auto [net, new_level] : changes) level[net] = new_level;
    }

    // An address counts bits, and passes over the ninth of each byte.
    int first_bit(const RamPort &port) const {
        int address = number(port.address, 14) & -(port.width < 9 ? port.width : port.width / 9 * 8);
        return address + address / 8;
    }

    // In a wide port, the low bits of the address enable each byte.
    bool writes(const RamPort &port, int bit) const {
        return level[port.enable] && level[port.write] && (port.width < 18 || level[port.address[bit / 9]]);
    }

    void read(const BlockRam &ram, const RamPort &port, const RamPort &other) {
        if (!level[port.enable] || (level[port.write] && port.mode == NORMAL)) return;
        int first = first_bit(port), offset = first - first_bit(other);
        for (int bit = 0; bit < port.width; bit++) {
            uint8_t found = ram.bits[first + bit] == '1';
            if (port.mode == WRITETHROUGH && writes(port, bit)) found = level[port.written[bit]];
            // What the other port is writing is undefined.
            if (offset + bit >= 0 && offset + bit < other.width && writes(other, offset + bit)) found = noise() & 1;
            changes.push_back({port.found[bit], found && !level[port.reset]});
        }
    }
};
