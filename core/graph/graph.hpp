// Captured work, optimised and ready to replay.
#pragma once

#include <tenon/c/graph.h>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/graph/executable.hpp"
#include "core/node/recording.hpp"

namespace tenon::core {

class Bindings;

// Thread-safe: replays take turns.
class Graph {
 public:
  // Of the storages in `recorded`, those without memory are temporaries.
  Graph(Device& device, std::vector<Node> recorded, std::vector<Cut> cuts,
        const std::vector<std::shared_ptr<Storage>>& outputs);
  ~Graph();

  // Enqueues the work on the current stream or, during a capture, records it. While a gradient is
  // being taken the nodes are dispatched one by one, as they were recorded.
  void replay();

  void rebind(const Tensor& bound, const Tensor& replacement);

  std::size_t kernel_count() const;
  std::uint64_t arena_bytes() const;
  std::string describe(tenon_plan_format format) const;

  // Replays once, a kernel at a time, and waits.
  std::vector<tenon_kernel_time> profile();

 private:
  struct KernelText {
    std::string name;
    std::string operands;
  };

  void load();
  void dispatch_again() const;
  void prepare_launch(const std::shared_ptr<Stream>& stream);

  Device& device_;
  mutable std::mutex mutex_;
  // Kept so that another capture can optimise them afresh.
  std::vector<Node> recorded_;
  std::vector<Cut> recorded_cuts_;
  std::unique_ptr<Bindings> bindings_;
  std::vector<Cut> cuts_;           // Their predicates have memory.
  std::vector<Plan> stages_;        // One, unless there are loops or branches.
  std::uint64_t shared_bytes_ = 0;  // Of the temporaries that pass between stages.
  // One for each stage or, if the backend runs the regions, one for them all.
  std::vector<Executable> executables_;
  bool backend_runs_regions_ = false;
  std::shared_ptr<Stream> last_stream_;
  std::vector<KernelText> kernel_texts_;  // What profile() points into.
};

}  // namespace tenon::core
