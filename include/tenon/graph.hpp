// Capturing work once and replaying it.
#pragma once

#include <tenon/c/graph.h>
#include <tenon/detail/handle.hpp>
#include <tenon/device.hpp>
#include <tenon/tensor.hpp>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace tenon {

enum class PlanFormat : tenon_plan_format {
  text = TENON_PLAN_TEXT,
  graphviz = TENON_PLAN_GRAPHVIZ,
};

struct KernelTime {
  std::string name;
  std::string operands;
  double seconds;
};

namespace detail {

inline std::vector<tenon_kernel_time> list_of(const std::vector<KernelTime>& times) {
  std::vector<tenon_kernel_time> list;
  list.reserve(times.size());
  for (const KernelTime& time : times) {
    list.push_back({time.name.c_str(), time.operands.c_str(), time.seconds});
  }
  return list;
}

inline std::vector<KernelTime> copy_times(const tenon_kernel_time* times, std::size_t count) {
  std::vector<KernelTime> result;
  result.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    result.push_back({times[i].name, times[i].operands, times[i].seconds});
  }
  return result;
}

}  // namespace detail

// A table of the times, with like kernels added up and the slowest first.
inline std::string profile_table(const std::vector<KernelTime>& times) {
  return detail::call_for_string(tenon_profile_table, detail::list_of(times).data(), times.size());
}

// Writes them as a trace that Perfetto opens.
inline void save_trace(const std::string& path, const std::vector<KernelTime>& times) {
  check(tenon_save_trace(path.c_str(), detail::list_of(times).data(), times.size()));
}

// Optimised work for one device. It retains the tensors that it reads and writes.
class Graph {
 public:
  Graph() = default;
  // Takes ownership.
  explicit Graph(tenon_graph* handle) noexcept : handle_(handle) {}

  // Enqueues the work on the current stream, reading the inputs as they are then.
  void replay() const { check(tenon_graph_replay(handle())); }

  // Later replays use `replacement` in place of the input or output `bound`, and of all its views.
  void rebind(const Tensor& bound, const Tensor& replacement) const {
    check(tenon_graph_rebind(handle(), bound.handle(), replacement.handle()));
  }

  std::size_t kernel_count() const {
    return detail::call<std::size_t>(tenon_graph_kernel_count, handle());
  }

  // The memory that all intermediate results share.
  std::uint64_t arena_bytes() const {
    return detail::call<std::uint64_t>(tenon_graph_arena_bytes, handle());
  }

  // The optimised plan and its memory, for people to read.
  std::string plan(PlanFormat format = PlanFormat::text) const {
    return detail::call_for_string(tenon_graph_plan, handle(),
                                   static_cast<tenon_plan_format>(format));
  }

  // Replays once, a kernel at a time, and waits.
  std::vector<KernelTime> profile() const {
    std::vector<tenon_kernel_time> times(kernel_count());
    check(tenon_graph_profile(handle(), times.data(), times.size()));
    return detail::copy_times(times.data(), times.size());
  }

  tenon_graph* handle() const noexcept { return handle_.get(); }

 private:
  detail::Handle<tenon_graph, tenon_graph_retain, tenon_graph_release> handle_;
};

// Records the ops that `body` calls on this thread, running none of them. Tensors made by `body`
// that are still held afterwards are the outputs; they have no values until the first replay.
template <class Body>
Graph capture(Device device, Body&& body) {
  check(tenon_capture_begin(device.handle()));
  try {
    std::forward<Body>(body)();
  } catch (...) {
    tenon_capture_abort();
    throw;
  }
  return Graph(detail::call<tenon_graph*>(tenon_capture_end));
}

inline bool is_capturing() noexcept {
  return tenon_is_capturing() != 0;
}

}  // namespace tenon
