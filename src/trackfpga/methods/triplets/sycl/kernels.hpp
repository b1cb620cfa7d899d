// The kernels. Each is a state machine whose `step` is one cycle, and moves at most one word through each pipe.
//
//     loader -> left manager -> right manager -> funnel -> network -> fan-out -> collector
//               (LANES of each in a pipeline)    (one of each in a pipeline)
#pragma once
#include <utility>

#include "features.hpp"
#include "pipes.hpp"

enum Cycle { BUSY, STALLED, IDLE, DONE };

// A job is three modules: START, then the LEFT, RIGHT and MIDDLE hits. START's hit holds the two gaps and the
// feature `crowd`'s count in x, y and z. PAIRED follows the last left partner of a middle hit.
enum Kind : int32_t { START, LEFT, RIGHT, MIDDLE, PAIRED, END };
struct Cluster { Kind kind; Hit hit; };
struct Scored { int32_t left, middle, right, logit, lane; };  // a left of -1 ends the stream

constexpr int COMPARED_AT_ONCE = 16, RESULTS_AT_ONCE = 1 << 16;

// What the host and the kernels share. Of each kind of pipe, the first MANAGERS belong to the lanes.
struct Board {
    Pipes<Cluster, 2 * MANAGERS, PIPE_DEPTH> clusters;  // to the left managers, and on to the right ones
    Pipes<Triplet, MANAGERS + PIPELINES, PIPE_DEPTH> triplets;  // to the funnels, and on to the networks
    Pipes<Scored, MANAGERS + PIPELINES, PIPE_DEPTH> scores;  // from the fan-outs, and to them
    int cells, least_logit, results;
    Scored result[RESULTS_AT_ONCE];
};
struct Memory {
    Board &board;
    const int32_t (*hits)[5], *starts;
};

inline int taking_part(int hits) { return hits < CAPACITY ? hits : CAPACITY; }

// A pipe's number must be known when compiling, so this makes a branch for each.
template <class Work, int... N> inline bool on_pipe(int chosen, Work work, std::integer_sequence<int, N...>) {
    return ((chosen == N && work(std::integral_constant<int, N>())) || ...);
}
template <int COUNT, class Work> inline bool on_pipe(int chosen, Work work) {
    return on_pipe(chosen, work, std::make_integer_sequence<int, COUNT>());
}

// Reads from the first of COUNT pipes that has a word, starting after the one that gave the last.
template <int FIRST, int COUNT, class Source, class Word> inline bool read_in_turn(Source &pipes, int &turn, Word &word) {
    for (int tried = 0; tried < COUNT; tried++) {
        turn = turn + 1 == COUNT ? 0 : turn + 1;
        if (on_pipe<COUNT>(turn, [&](auto n) { return pipes.template read<FIRST + n>(word); })) return true;
    }
    return false;
}

// A kernel's output register. While the pipe is full the word stays, and the kernel stalls.
template <class Word> struct Outbox {
    Word word;
    bool full;
    Cycle put(const Word &next) { return word = next, full = true, BUSY; }
    template <int N, class Sink> bool empty_into(Sink &pipes) { return !(full = full && !pipes.template write<N>(word)); }
    template <int FIRST, int COUNT, class Sink> bool empty_into(Sink &pipes, int chosen) {
        return !full || on_pipe<COUNT>(chosen, [&](auto n) { return empty_into<FIRST + n>(pipes); });
    }
};

struct ClusterLoader {
    Outbox<Cluster> out;
    int job, lane, next, end, ended;
    Kind sending;

    Cycle step(Memory memory) {
        if (!out.empty_into<0, MANAGERS>(memory.board.clusters, lane)) return STALLED;
        if (next < end) {
            const int32_t *hit = memory.hits[next];
            return out.put({sending, {next++, hit[0], hit[1], hit[2], hit[3], 0}});
        }
        const int cell = job / PATTERNS, before = GAPS[job % PATTERNS][0], after = GAPS[job % PATTERNS][1];
        if (cell == memory.board.cells) return ended == MANAGERS ? DONE : (lane = ended++, out.put({END, {}}));
        auto count = [&](int at) { return taking_part(memory.starts[at + 1] - memory.starts[at]); };
        auto open = [&](Kind kind, int at) { sending = kind, next = memory.starts[at], end = next + count(at); };
        if (sending == LEFT) return open(RIGHT, cell + after), BUSY;
        if (sending == RIGHT) return open(MIDDLE, cell), BUSY;
        const bool inside = cell % MODULES >= before && cell % MODULES + after < MODULES;
        if (sending == MIDDLE || !inside || !count(cell - before) || !count(cell) || !count(cell + after))
            return sending = START, job++, BUSY;
        lane = (lane + 1) % MANAGERS;
        open(LEFT, cell - before);
        const int crowd = count(cell) + (CROWD_OF_TWO_CELLS ? count(cell ^ 1) : 0);
        return out.put({START, {0, before, after, crowd, 0, 0}});
    }
};

// Keeps a job's left hits. After each middle hit it sends those that may pair with it.
template <int N> struct LeftManager {
    Outbox<Cluster> out;
    Window window;
    Hit middle;
    bool pairing;

    Cycle step(Memory memory) {
        if (!out.template empty_into<MANAGERS + N>(memory.board.clusters)) return STALLED;
        if (out.word.kind == END) return DONE;
        Cluster in;
        if (window.next(in.hit)) return shallow(link(in.hit, middle)) ? out.put({LEFT, in.hit}) : BUSY;
        if (pairing) return pairing = false, out.put({PAIRED, {}});
        if (!memory.board.clusters.read<N>(in)) return IDLE;
        if (in.kind == LEFT) return window.add(in.hit), BUSY;
        if (in.kind == START) window.count = 0;
        if (in.kind == MIDDLE) middle = in.hit, window.open(middle), pairing = KEEPS_ONE;
        return out.put(in);
    }
};

// Keeps a job's right hits, and completes each pair with those that lie in line, or keeps the straightest.
template <int N> struct RightManager {
    Outbox<Triplet> out;
    Window window;
    Hit partners[MAX_MODULE_HITS];
    Link links[MAX_MODULE_HITS], left_link;
    Triplet triplet, best;
    int count, compared, best_rank;

    Cycle step(Memory memory) {
        if (!out.template empty_into<N>(memory.board.triplets)) return STALLED;
        if (out.word.left.number < 0) return DONE;
        Cluster in;
        if (window.next(in.hit)) {
            partners[count] = in.hit, links[count] = link(triplet.middle, in.hit);
            compared = count += shallow(links[count]);
            return BUSY;
        }
        if (compared < count) {
            for (int i = 0; i < COMPARED_AT_ONCE && compared < count; i++) {
                const int rank = rank_of(triplet.left, left_link, triplet.middle, partners[compared], links[compared]);
                triplet.right = partners[compared++];
                if (rank < 0) continue;
                if (!KEEPS_ONE) return out.put(triplet);
                if (best_rank < 0 || rank < best_rank) best = triplet, best_rank = rank;
            }
            return BUSY;
        }
        if (!memory.board.clusters.read<MANAGERS + N>(in)) return IDLE;
        switch (in.kind) {
        case START:
            triplet.gap_before = in.hit.x, triplet.gap_after = in.hit.y, triplet.crowd = in.hit.z, triplet.lane = N % LANES;
            return window.count = 0, BUSY;
        case RIGHT:
            return window.add(in.hit), BUSY;
        case MIDDLE:
            return triplet.middle = in.hit, window.open(in.hit), compared = count = 0, best_rank = -1, BUSY;
        case LEFT:
            triplet.left = in.hit, left_link = link(in.hit, triplet.middle);
            return compared = 0, BUSY;
        case PAIRED:
            return best_rank < 0 ? BUSY : out.put(best);
        default:
            return triplet.left.number = -1, triplet.lane = N % LANES, out.put(triplet);
        }
    }
};

template <int P> struct Funnel {
    Outbox<Triplet> out;
    int turn, ended;

    Cycle step(Memory memory) {
        if (!out.template empty_into<MANAGERS + P>(memory.board.triplets)) return STALLED;
        if (ended == LANES) return DONE;
        Triplet in;
        if (!read_in_turn<P * LANES, LANES>(memory.board.triplets, turn, in)) return IDLE;
        return ended += in.left.number < 0, out.put(in);
    }
};

template <int P> struct Network {
    Outbox<Scored> out;
    int ended;

    Cycle step(Memory memory) {
        if (!out.template empty_into<MANAGERS + P>(memory.board.scores)) return STALLED;
        if (ended == LANES) return DONE;
        Triplet in;
        if (!memory.board.triplets.read<MANAGERS + P>(in)) return IDLE;
        ended += in.left.number < 0;
        return out.put({in.left.number, in.middle.number, in.right.number, logit_of(in), in.lane});
    }
};

// Returns each triplet that reaches the cut to its lane.
template <int P> struct FanOut {
    Outbox<Scored> out;
    int ended;

    Cycle step(Memory memory) {
        if (!out.template empty_into<P * LANES, LANES>(memory.board.scores, out.word.lane)) return STALLED;
        if (ended == LANES) return DONE;
        Scored in;
        if (!memory.board.scores.read<MANAGERS + P>(in)) return IDLE;
        ended += in.left < 0;
        return in.left < 0 || in.logit >= memory.board.least_logit ? out.put(in) : BUSY;
    }
};

// Stalls when the host has yet to take the results.
struct Collector {
    int turn, ended;

    Cycle step(Memory memory) {
        Board &board = memory.board;
        if (ended == MANAGERS) return DONE;
        if (board.results == RESULTS_AT_ONCE) return STALLED;
        Scored in;
        if (!read_in_turn<0, MANAGERS>(board.scores, turn, in)) return IDLE;
        if (in.left < 0) ended++; else board.result[board.results++] = in;
        return BUSY;
    }
};
