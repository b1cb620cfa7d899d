// triplets_core as the bench sees it, under either simulator.
constexpr size_t LANES = 1, FEATURES = 8;
// Given a constant 0 here, g++ 12 optimises the check of tuser wrongly.
const volatile long LOGIT_CUT = -27;

#ifdef VERILATOR_BENCH
#include "Vtriplets_core.h"
struct Device {
    Vtriplets_core top;
    Port aclk{&top.aclk};
    Port aresetn{&top.aresetn};
    Port s_triplets_tdata{&top.s_triplets_tdata};
    Port s_triplets_tkeep{&top.s_triplets_tkeep};
    Port s_triplets_tlast{&top.s_triplets_tlast};
    Port s_triplets_tvalid{&top.s_triplets_tvalid};
    Port s_triplets_tready{&top.s_triplets_tready};
    Port m_scores_tdata{&top.m_scores_tdata};
    Port m_scores_tkeep{&top.m_scores_tkeep};
    Port m_scores_tuser{&top.m_scores_tuser};
    Port m_scores_tlast{&top.m_scores_tlast};
    Port m_scores_tvalid{&top.m_scores_tvalid};
    Port m_scores_tready{&top.m_scores_tready};
    void settle() { top.eval(); }
};
#else
// CXXRTL forces all of its runtime inline, which doubles the time to compile and gains nothing here.
#define __always_inline__ __unused__
#include "design.cpp"
#undef __always_inline__
template <size_t BITS> void *bits_of(cxxrtl::value<BITS> &port, bool) { return port.data; }
template <size_t BITS> void *bits_of(cxxrtl::wire<BITS> &port, bool input) {
    return input ? port.next.data : port.curr.data;
}
struct Device {
    cxxrtl_design::p_triplets__core top;
    Port aclk{bits_of(top.p_aclk, true)};
    Port aresetn{bits_of(top.p_aresetn, true)};
    Port s_triplets_tdata{bits_of(top.p_s__triplets__tdata, true)};
    Port s_triplets_tkeep{bits_of(top.p_s__triplets__tkeep, true)};
    Port s_triplets_tlast{bits_of(top.p_s__triplets__tlast, true)};
    Port s_triplets_tvalid{bits_of(top.p_s__triplets__tvalid, true)};
    Port s_triplets_tready{bits_of(top.p_s__triplets__tready, false)};
    Port m_scores_tdata{bits_of(top.p_m__scores__tdata, false)};
    Port m_scores_tkeep{bits_of(top.p_m__scores__tkeep, false)};
    Port m_scores_tuser{bits_of(top.p_m__scores__tuser, false)};
    Port m_scores_tlast{bits_of(top.p_m__scores__tlast, false)};
    Port m_scores_tvalid{bits_of(top.p_m__scores__tvalid, false)};
    Port m_scores_tready{bits_of(top.p_m__scores__tready, true)};
    // `step` can stop before a change of state has reached the outputs.
    void settle() { do top.eval(); while (top.commit()); }
};
#endif

static void tick(Device &core) {
    core.aclk = true, core.settle();
    core.aclk = false;
}
