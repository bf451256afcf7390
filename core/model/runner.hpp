// What one caller needs to run schedules: an arena, and executables that are bound to it.
#pragma once

#include <memory>
#include <unordered_map>

#include "core/graph/executable.hpp"
#include "core/model/schedule.hpp"

namespace tenon::core::onnx {

// The arena grows to the largest schedule that has run, so memory does not depend on how many there
// are. One thread uses a runner at a time, on any stream.
class Runner {
 public:
  explicit Runner(Device& device) : device_(device) {}

  // Copies the schedule's inputs from the environment, and adds copies of its results.
  void run(const std::shared_ptr<const Schedule>& schedule, Environment& environment);

 private:
  struct Bound {
    std::weak_ptr<const Schedule> schedule;
    const Step* first_step;
    Executable executable;
  };

  void grow_arena(std::uint64_t bytes);
  Bound& find_or_add(const std::shared_ptr<const Schedule>& schedule);

  Device& device_;
  std::shared_ptr<Storage> arena_;
  std::shared_ptr<Stream> last_stream_;
  std::unordered_map<const Schedule*, Bound> bound_;
};

}  // namespace tenon::core::onnx
