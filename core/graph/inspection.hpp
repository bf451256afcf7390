// Watching programs run, for their plans and the times of their kernels.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/graph/instance.hpp"
#include "core/graph/listing.hpp"

namespace tenon::core {

// A program that runs several times is listed once, at its first sizes, and its times add up.
class Inspection {
 public:
  // Before a program's nodes are launched. The instance has been bound to the layout.
  void begin(const Schedule& schedule, const Instance& instance, const ArenaLayout& layout);
  // Launches the nodes of one of its parts in turn, and waits for them.
  void launch(const Program::Part& part, std::span<const tenon_node* const> nodes,
              const Stream& stream);

  std::string describe(tenon_plan_format format) const;
  // The strings last as long as this does.
  std::vector<tenon_kernel_time> times() const;

 private:
  struct Watched {
    std::shared_ptr<const Program> program;
    Listing listing;
    std::vector<double> seconds;
  };

  std::vector<Watched> programs_;
  std::size_t current_ = 0;
};

}  // namespace tenon::core
