// Counts what the encoder kernel does in each trip of its pipelined loops. test_encoder_cycles.py puts the calls in.
#include <algorithm>
#include <cstdio>
#include <map>
#include <set>
#include <string>
#include <tuple>

namespace probes {
using Port = std::tuple<std::string, int, bool>;  // memory, bank, whether it writes
using Place = std::tuple<std::string, int, int>;  // memory, bank, word
static long trips, loops, words_a_port, nearest_score = 1000000, other_hazards;
static std::map<std::pair<int, int>, long> products, most_products;
static std::map<Port, std::set<int>> ports;
static std::map<Place, long> written;

inline void loop() { loops++, written.clear(); }
inline void trip() { trips++, products.clear(), ports.clear(); }
inline void product(int a, int b) { most_products[{a, b}] = std::max(most_products[{a, b}], ++products[{a, b}]); }

inline int touch(const char *memory, int bank, int word, bool writes) {
    std::set<int> &words = ports[Port(memory, bank, writes)];
    if (!words.insert(word).second) return word;
    words_a_port = std::max(words_a_port, long(words.size()));
    const Place place(memory, bank, word);
    if (writes) written[place] = trips;
    else if (written.count(place) && memory == std::string("scores")) nearest_score = std::min(nearest_score, trips - written[place]);
    else other_hazards += written.count(place);
    return word;
}

inline void print() {
    std::printf("{\"trips\": %ld, \"loops\": %ld, \"words_a_port\": %ld, \"nearest_score\": %ld, \"other_hazards\": %ld, \"products\": {",
                trips, loops, words_a_port, nearest_score, other_hazards);
    const char *comma = "";
    for (const auto &own : most_products) std::printf("%s\"%d, %d\": %ld", comma, own.first.first, own.first.second, own.second), comma = ", ";
    std::puts("}}");
    trips = loops = 0;
}
}
