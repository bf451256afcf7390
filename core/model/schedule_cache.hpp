// What a model keeps between runs: its schedules, and the runners that no caller is using.
#pragma once

#include <tenon/c/model.h>

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "core/model/runner.hpp"
#include "core/model/schedule.hpp"

namespace tenon::core::onnx {

// The types and shapes of the values that a schedule starts from, and the elements of those known.
using ScheduleKey = std::vector<int64_t>;

// Thread-safe.
class ScheduleCache final : public Cache {
 public:
  // It keeps `capacity` schedules for each step that some start from.
  ScheduleCache(Device& device, std::size_t capacity) : device_(device), capacity_(capacity) {}

  // Null if there is none.
  std::shared_ptr<const Schedule> find(const Step* first_step, const ScheduleKey& key);
  // Drops the schedule that has waited longest, if there is no room.
  void add(ScheduleKey key, std::shared_ptr<const Schedule> schedule);

  // The runner that was used last, so that there are only as many as runs have overlapped.
  std::unique_ptr<Runner> borrow_runner();
  void give_back(std::unique_ptr<Runner> runner);

  // Drops the schedules and the idle runners, but not the weights that were prepared for the
  // latest.
  void trim() override;

  tenon_plan_counts counts() const;

 private:
  struct Entry {
    ScheduleKey key;
    std::shared_ptr<const Schedule> schedule;
  };

  struct Shelf {
    std::list<Entry> entries;  // The latest first.
    // Of the latest schedule, from a trim until there is another.
    std::vector<std::shared_ptr<Storage>> constants;
  };

  Device& device_;
  const std::size_t capacity_;
  mutable std::mutex mutex_;
  std::map<const Step*, Shelf> shelves_;
  std::vector<std::unique_ptr<Runner>> idle_runners_;
  tenon_plan_counts counts_{};
};

}  // namespace tenon::core::onnx
