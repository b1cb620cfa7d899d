// Bounded pipes between kernels. A write to a full one and a read from an empty one fail, and never wait.
//
// With FPGA_HARDWARE, FPGA_EMULATOR or FPGA_SIMULATOR defined, and Intel's FPGA extensions at hand, they are
// Intel's pipes. Otherwise they are rings in shared memory. Only the rings have been run.
#pragma once
#include <sycl/sycl.hpp>

#if (defined(FPGA_HARDWARE) || defined(FPGA_EMULATOR) || defined(FPGA_SIMULATOR)) && \
    __has_include(<sycl/ext/intel/fpga_extensions.hpp>)
#include <sycl/ext/intel/fpga_extensions.hpp>

constexpr const char *PIPE_FORM = "Intel's FPGA pipes";
constexpr bool KERNELS_RUN_TOGETHER = true;
#if defined(FPGA_HARDWARE)
inline sycl::device chosen_device() { return sycl::device(sycl::ext::intel::fpga_selector_v); }
#elif defined(FPGA_SIMULATOR)
inline sycl::device chosen_device() { return sycl::device(sycl::ext::intel::fpga_simulator_selector_v); }
#else
inline sycl::device chosen_device() { return sycl::device(sycl::ext::intel::fpga_emulator_selector_v); }
#endif

template <class Word, int COUNT, int DEPTH> struct Pipes {
    template <int N> struct Name;
    template <int N> using Pipe = sycl::ext::intel::pipe<Name<N>, Word, DEPTH>;
    template <int N> bool write(const Word &word) {
        bool done;
        Pipe<N>::write(word, done);
        return done;
    }
    template <int N> bool read(Word &word) {
        bool done;
        word = Pipe<N>::read(done);
        return done;
    }
};

#else

constexpr const char *PIPE_FORM = "rings in shared memory";
constexpr bool KERNELS_RUN_TOGETHER = false;
inline sycl::device chosen_device() { return sycl::device(sycl::default_selector_v); }

template <class Word, int COUNT, int DEPTH> struct Pipes {
    // Each end moves its own place alone. One word stays free, to tell full from empty.
    using Place = sycl::atomic_ref<int, sycl::memory_order::acq_rel, sycl::memory_scope::device>;
    struct Ring {
        alignas(64) int head;
        alignas(64) int tail;
        Word words[DEPTH + 1];
    } rings[COUNT];

    template <int N> bool write(const Word &word) {
        Ring &ring = rings[N];
        const int next = ring.tail == DEPTH ? 0 : ring.tail + 1;
        if (next == Place(ring.head).load()) return false;
        ring.words[ring.tail] = word;
        Place(ring.tail).store(next);
        return true;
    }
    template <int N> bool read(Word &word) {
        Ring &ring = rings[N];
        if (ring.head == Place(ring.tail).load()) return false;
        word = ring.words[ring.head];
        Place(ring.head).store(ring.head == DEPTH ? 0 : ring.head + 1);
        return true;
    }
};

#endif
