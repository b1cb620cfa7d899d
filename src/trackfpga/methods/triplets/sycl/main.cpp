// Finds and scores the triplets of some events.
//
//     triplets INPUT RESULTS PROFILE
//
// INPUT is int32: the numbers of hits and of cells, the least logit, the most results, five numbers a hit, and
// where each cell starts. RESULTS gets four int32 a triplet, and PROFILE each kernel's cycles as CSV.
//
// The kernels run in slices of cycles, and keep their state between them. A processor with fewer cores than
// kernels could otherwise wait for ever on a kernel that has not started.
#include <cstdio>
#include <cstring>
#include <fstream>
#include <functional>
#include <string>
#include <vector>

#include "kernels.hpp"

constexpr int SLICE = PIPE_DEPTH;

struct Profile { int64_t cycles[DONE]; bool done; };
struct Running { std::string name; Profile *profile; std::function<void()> launch; };

template <class T> static T *shared_zeros(sycl::queue &queue, size_t count = 1) {
    void *memory = sycl::aligned_alloc_shared(64, count * sizeof(T), queue);
    if (!memory) throw std::runtime_error("the device has too little shared memory");
    return static_cast<T *>(std::memset(memory, 0, count * sizeof(T)));
}

struct Design {
    sycl::queue queue{chosen_device()};
    Board *board = shared_zeros<Board>(queue);
    int32_t *hits = nullptr, *starts = nullptr;
    std::vector<Running> kernels;

    template <class Kernel> void add(std::string name) {
        Kernel *state = shared_zeros<Kernel>(queue);
        Profile *profile = shared_zeros<Profile>(queue);
        auto slice = [state, profile, board = board, hits = hits, starts = starts] {
            Kernel kernel = *state;
            Profile own = *profile;
            const Memory memory{*board, reinterpret_cast<const int32_t(*)[5]>(hits), starts};
            for (int cycle = 0; cycle < SLICE && !own.done; cycle++) {
                const Cycle outcome = kernel.step(memory);
                // On a processor, what blocks a kernel may not be running, so it gives up the rest of its slice.
                const int cycles = outcome == BUSY || KERNELS_RUN_TOGETHER ? 1 : SLICE - cycle;
                if (outcome == DONE) own.done = true; else own.cycles[outcome] += cycles;
                cycle += cycles - 1;
            }
            *state = kernel, *profile = own;
        };
        kernels.push_back({name, profile, [this, slice] { queue.single_task(slice); }});
    }
    template <template <int> class Kernel, int... N> void add_each(std::string name, std::integer_sequence<int, N...>) {
        (add<Kernel<N>>(name + " " + std::to_string(N)), ...);
    }
};

static int run(const char *input_path, const char *results_path, const char *profile_path) {
    std::ifstream input(input_path, std::ios::binary);
    auto read = [&](int32_t *into, size_t count) { input.read(reinterpret_cast<char *>(into), 4 * count); };
    int32_t header[4] = {};
    read(header, 4);
    Design design;
    design.board->cells = header[1], design.board->least_logit = header[2];
    read(design.hits = shared_zeros<int32_t>(design.queue, 5 * size_t(header[0]) + 1), 5 * size_t(header[0]));
    read(design.starts = shared_zeros<int32_t>(design.queue, header[1] + 1), header[1] + 1);
    if (!input) throw std::runtime_error("the input is cut short");
    for (int cell = 0; cell < header[1]; cell++)
        if (taking_part(design.starts[cell + 1] - design.starts[cell]) > MAX_MODULE_HITS) throw std::runtime_error("a module has too many hits");

    const auto lanes = std::make_integer_sequence<int, MANAGERS>();
    const auto pipelines = std::make_integer_sequence<int, PIPELINES>();
    design.add<ClusterLoader>("cluster loader");
    design.add_each<LeftManager>("left manager", lanes);
    design.add_each<RightManager>("right manager", lanes);
    design.add_each<Funnel>("funnel", pipelines);
    design.add_each<Network>("network", pipelines);
    design.add_each<FanOut>("fan-out", pipelines);
    design.add<Collector>("collector");

    std::ofstream results(results_path, std::ios::binary);
    int64_t slices = 0, found = 0, busy = 0;
    for (int still = 0; !design.kernels.back().profile->done; slices++) {
        for (Running &kernel : design.kernels)
            if (!kernel.profile->done) kernel.launch();
        design.queue.wait_and_throw();
        for (int i = 0; i < design.board->results; i++) results.write(reinterpret_cast<char *>(&design.board->result[i]), 16);
        if ((found += design.board->results) > header[3]) throw std::runtime_error("too many triplets pass; tighten the cuts");
        design.board->results = 0;
        const int64_t before = std::exchange(busy, 0);
        for (Running &kernel : design.kernels) busy += kernel.profile->cycles[BUSY];
        if ((still = busy == before ? still + 1 : 0) > 16) throw std::runtime_error("the kernels hang");
    }

    std::ofstream profile(profile_path);
    profile << "kernel,busy,stalled,idle\n";
    for (Running &kernel : design.kernels) {
        const int64_t *cycles = kernel.profile->cycles;
        profile << kernel.name << ',' << cycles[BUSY] << ',' << cycles[STALLED] << ',' << slices * SLICE - cycles[BUSY] - cycles[STALLED] << '\n';
    }
    if (!results.flush() || !profile.flush()) throw std::runtime_error("the results cannot be written");
    std::printf("%s, with %s\n", design.queue.get_device().get_info<sycl::info::device::name>().c_str(), PIPE_FORM);
    return 0;
}

int main(int argc, char **argv) {
    if (argc != 4) return std::puts("usage: triplets INPUT RESULTS PROFILE"), 2;
    try {
        return run(argv[1], argv[2], argv[3]);
    } catch (const std::exception &error) {
        return std::printf("ERROR: %s\n", error.what()), 1;
    }
}
