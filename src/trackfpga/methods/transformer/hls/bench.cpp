// Runs the test vectors through the kernel, and exits with 1 if a byte differs from the expected one.
//
//     bench [VECTORS [RESULTS]]
#include "firmware/encoder.h"
#include "tb_data/vectors.h"

template <class T> static std::vector<T> column(const std::string &path, size_t size) {
    std::vector<T> values;
    for (const bench::Row &row : bench::read_table(path, 1)) values.push_back(row[0]);
    if (size && values.size() != size) bench::refuse(path);
    return values;
}

int main(int argc, char **argv) {
    const std::string folder = argc > 1 ? argv[1] : "tb_data";
    const std::vector<int8_t> weights = column<int8_t>(folder + "/weights.csv", LAYERS * TOTAL_ROWS * WIDTH);
    const std::vector<int32_t> constants = column<int32_t>(folder + "/constants.csv", LAYERS * TOTAL_WORDS);
    const std::vector<bench::Row> rows = bench::read_table(folder + "/states.csv", 2 * WIDTH);
    static int8_t in[MAX_HITS * WIDTH], out[MAX_HITS * WIDTH];
    bench::Checker checker;
    int status;

    encoder(weights.data(), constants.data(), in, out, MAX_HITS + 1, 1, &status);
    if (status != BEYOND_CAPACITY) return std::puts("FAILED: an event beyond the capacity is not reported"), 1;
    size_t first = 0;
    for (int hits : column<int>(folder + "/events.csv", 0)) {
        if (hits < 0 || hits > MAX_HITS || first + hits > rows.size()) bench::refuse(folder + "/events.csv");
        // The rows beyond the event get arbitrary bytes, to show that they reach no result.
        for (int i = 0; i < MAX_HITS * WIDTH; i++) in[i] = i < hits * WIDTH ? rows[first + i / WIDTH][i % WIDTH] : std::rand();
        encoder(weights.data(), constants.data(), in, out, hits, 0, &status);
        if (status != FINE) return std::puts("FAILED: the kernel refuses an event that fits"), 1;
        for (int i = 0; i < hits * WIDTH; i++) checker.compare(first + i / WIDTH, out[i], rows[first + i / WIDTH][WIDTH + i % WIDTH]);
        first += hits;
    }
    if (first != rows.size()) bench::refuse(folder + "/events.csv");
    return checker.finish(argc > 2 ? argv[2] : "");
}
