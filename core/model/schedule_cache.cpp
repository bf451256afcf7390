#include "core/model/schedule_cache.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace tenon::core::onnx {

std::shared_ptr<const Schedule> ScheduleCache::find(const Step* first_step,
                                                    const ScheduleKey& key) {
  const std::lock_guard lock(mutex_);
  std::list<Entry>& entries = shelves_[first_step].entries;
  const auto found = std::ranges::find(entries, key, &Entry::key);
  if (found == entries.end()) {
    ++counts_.built;
    return nullptr;
  }
  ++counts_.reused;
  entries.splice(entries.begin(), entries, found);
  return found->schedule;
}

void ScheduleCache::add(ScheduleKey key, std::shared_ptr<const Schedule> schedule) {
  // Freeing memory may wait for the device, so that happens after the lock is released.
  std::list<Entry> evicted;
  std::vector<std::shared_ptr<Storage>> released;
  const std::lock_guard lock(mutex_);
  auto& [entries, constants] = shelves_[schedule->first_step()];
  if (std::ranges::count(entries, key, &Entry::key) > 0) return;  // Another run made it meanwhile.
  released.swap(constants);
  entries.push_front({std::move(key), std::move(schedule)});
  if (entries.size() > capacity_) {
    evicted.splice(evicted.end(), entries, std::prev(entries.end()));
    ++counts_.evicted;
  } else {
    ++counts_.kept;
  }
}

std::unique_ptr<Runner> ScheduleCache::borrow_runner() {
  const std::lock_guard lock(mutex_);
  if (idle_runners_.empty()) return std::make_unique<Runner>(device_);
  std::unique_ptr<Runner> runner = std::move(idle_runners_.back());
  idle_runners_.pop_back();
  return runner;
}

void ScheduleCache::give_back(std::unique_ptr<Runner> runner) {
  const std::lock_guard lock(mutex_);
  idle_runners_.push_back(std::move(runner));
}

void ScheduleCache::trim() {
  std::list<Entry> dropped;
  std::vector<std::unique_ptr<Runner>> runners;
  const std::lock_guard lock(mutex_);
  runners.swap(idle_runners_);
  for (auto& [first_step, shelf] : shelves_) {
    if (shelf.entries.empty()) continue;
    shelf.constants = shelf.entries.front().schedule->outside();
    counts_.kept -= shelf.entries.size();
    counts_.evicted += shelf.entries.size();
    dropped.splice(dropped.end(), shelf.entries);
  }
}

tenon_plan_counts ScheduleCache::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

}  // namespace tenon::core::onnx
