#include "core/model/plan_cache.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace tenon::core::onnx {

std::optional<CachedPlan> PlanCache::take(const Step* start, const PlanKey& key) {
  const std::lock_guard lock(mutex_);
  std::list<CachedPlan>& plans = shelves_[start].plans;
  const auto found = std::ranges::find(plans, key, &CachedPlan::key);
  if (found == plans.end()) {
    ++counts_.built;
    return std::nullopt;
  }
  ++counts_.reused;
  --counts_.kept;
  CachedPlan plan = std::move(*found);
  plans.erase(found);
  return plan;
}

void PlanCache::put(CachedPlan plan) {
  // Destroying a graph may wait for the device, so that happens after the lock is released.
  std::list<CachedPlan> evicted;
  std::vector<std::shared_ptr<Storage>> released;
  const std::lock_guard lock(mutex_);
  auto& [plans, spares, constants] = shelves_[plan.start];
  released.swap(constants);
  plans.push_front(std::move(plan));
  if (plans.size() > capacity_) {
    evicted.splice(evicted.end(), plans, std::prev(plans.end()));
    ++counts_.evicted;
    SpareExecutable spare = std::move(*evicted.front().graph).retire();
    if (spare) spares.push_back(std::move(spare));
  } else {
    ++counts_.kept;
  }
}

SpareExecutable PlanCache::take_spare(const Step* start) {
  const std::lock_guard lock(mutex_);
  std::vector<SpareExecutable>& spares = shelves_[start].spares;
  if (spares.empty()) return nullptr;
  SpareExecutable spare = std::move(spares.back());
  spares.pop_back();
  return spare;
}

void PlanCache::trim() {
  std::list<CachedPlan> dropped;
  const std::lock_guard lock(mutex_);
  for (auto& [start, shelf] : shelves_) {
    if (shelf.plans.empty()) continue;
    shelf.constants = shelf.plans.front().graph->constants();
    counts_.kept -= shelf.plans.size();
    counts_.evicted += shelf.plans.size();
    dropped.splice(dropped.end(), shelf.plans);
  }
}

tenon_plan_counts PlanCache::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

}  // namespace tenon::core::onnx
