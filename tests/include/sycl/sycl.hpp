// A stand-in for the little of SYCL that the kernels use, so that g++ can test their logic. Tasks run at once.
#pragma once
#include <cstdlib>
#include <stdexcept>
#include <string>

namespace sycl {
enum class memory_order { acq_rel };
enum class memory_scope { device };
constexpr int default_selector_v = 0;
namespace info::device { struct name; }

struct device {
    explicit device(int) {}
    template <class> std::string get_info() const { return "a stand-in"; }
};
struct queue {
    device own;
    template <class Task> void single_task(Task task) { task(); }
    void wait_and_throw() {}
    device get_device() const { return own; }
};
template <class T, memory_order, memory_scope> struct atomic_ref {
    T &value;
    explicit atomic_ref(T &value) : value(value) {}
    T load() const { return value; }
    void store(T next) { value = next; }
};
inline void *aligned_alloc_shared(size_t alignment, size_t bytes, queue &) {
    return std::aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
}
}  // namespace sycl
