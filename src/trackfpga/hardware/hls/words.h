// The words of a core's streams, bit by bit, as packer.py writes them. streams.h says where each part lies.
#ifndef TRACKFPGA_WORDS_H_
#define TRACKFPGA_WORDS_H_

#include "vectors.h"

namespace bench {

typedef std::vector<bool> Word;
typedef std::vector<Word> Words;
struct Span { unsigned first, bits; };
struct Field { unsigned first, bits; bool is_signed; };
struct Stream {
    std::string name;
    unsigned lanes, record_bits, bits;
    std::vector<Field> fields;
    Span records, last, user, keep, id, overflow;
};
// The records of one event.
struct Packet { std::vector<Row> rows; unsigned long long id; bool overflow; };

inline void put(Word &word, unsigned first, unsigned bits, unsigned long long value) {
    for (unsigned bit = 0; bit < bits; bit++) word[first + bit] = value >> bit & 1;
}

inline unsigned long long get(const Word &word, unsigned first, unsigned bits) {
    unsigned long long value = 0;
    for (unsigned bit = bits; bit-- > 0;) value = value << 1 | word[first + bit];
    return value;
}

// The padding of an input gets arbitrary bits, to show that it never reaches a result.
inline Words words_of(const Stream &stream, const Packet &packet) {
    const size_t count = std::max<size_t>((packet.rows.size() + stream.lanes - 1) / stream.lanes, 1);
    const unsigned keep_bits = stream.keep.bits / stream.lanes;
    const bool is_input = stream.name[0] == 's';
    Words words(count, Word(stream.bits));
    for (size_t row = 0; row < count * stream.lanes; row++) {
        Word &word = words[row / stream.lanes];
        const unsigned lane = row % stream.lanes;
        const bool kept = row < packet.rows.size();
        for (size_t f = 0; f < stream.fields.size(); f++) {
            const long value = kept ? packet.rows[row].at(f) : is_input ? std::rand() : 0;
            put(word, lane * stream.record_bits + stream.fields[f].first, stream.fields[f].bits, value);
        }
        for (unsigned bit = 0; bit < keep_bits; bit++) word[stream.keep.first + lane * keep_bits + bit] = kept;
        put(word, stream.id.first, stream.id.bits, packet.id);
    }
    put(words.back(), stream.last.first, 1, true);
    put(words.back(), stream.overflow.first, stream.overflow.bits, packet.overflow);
    return words;
}

// Where a stream does not mark its padding, that comes back as rows too.
inline Packet packet_of(const Stream &stream, const Words &words) {
    Packet packet = {std::vector<Row>(), 0, false};
    for (const Word &word : words) {
        for (unsigned lane = 0; lane < stream.lanes; lane++) {
            if (stream.keep.bits && !word[stream.keep.first + lane * (stream.keep.bits / stream.lanes)]) continue;
            Row row;
            for (const Field &field : stream.fields) {
                const long value = get(word, lane * stream.record_bits + field.first, field.bits);
                row.push_back(value - (field.is_signed ? value >> (field.bits - 1) << field.bits : 0));
            }
            packet.rows.push_back(row);
        }
        packet.id = get(word, stream.id.first, stream.id.bits);
        packet.overflow = get(word, stream.overflow.first, stream.overflow.bits);
    }
    return packet;
}

// Returns the words of each packet.
inline std::vector<Words> read_hex(const Stream &stream, const std::string &folder) {
    const std::string path = folder + "/" + stream.name + ".hex";
    std::ifstream file(path.c_str());
    std::vector<Words> packets(1);
    bool is_hex = true;
    for (std::string line; is_hex && file >> line;) {
        is_hex = line.size() == (stream.bits + 7) / 8 * 2 && line.find_first_not_of("0123456789abcdefABCDEF") == line.npos;
        Word word(4 * line.size() + stream.bits);
        for (size_t digit = 0; digit < line.size(); digit++)
            put(word, 4 * digit, 4, std::strtoul(line.substr(line.size() - 1 - digit, 1).c_str(), 0, 16));
        word.resize(stream.bits);
        packets.back().push_back(word);
        if (word[stream.last.first]) packets.push_back(Words());
    }
    if (!is_hex || packets.size() == 1 || !packets.back().empty()) {
        std::printf("FAILED: %s is missing, or not whole packets of this core. Run packer.py again\n", path.c_str());
        std::exit(2);
    }
    packets.pop_back();
    return packets;
}

inline void write_hex(std::ostream &file, const Words &words) {
    for (Word word : words) {
        word.resize((word.size() + 7) / 8 * 8);
        for (size_t end = word.size(); end > 0; end -= 4) file << "0123456789abcdef"[get(word, end - 4, 4)];
        file << '\n';
    }
}

}  // namespace bench

#endif
