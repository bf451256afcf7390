#include "core/model/plan_cache.hpp"

#include <algorithm>
#include <iterator>
#include <unordered_set>
#include <utility>

namespace tenon::core::onnx {
namespace {

// By default, schedules are dropped once they pass both of these.
constexpr std::size_t kLeastSchedules = 32;
constexpr std::size_t kMostScheduleBytes = 2 << 20;

// A decoder needs three programs, however few schedules it keeps.
constexpr std::size_t kLeastSegments = 4;
constexpr std::size_t kMostSegments = 32;
// A program whose sizes are fixed has constants as large as its tensors, which no other shares.
constexpr std::uint64_t kMostUnsharedBytes = 16 << 20;

}  // namespace

std::size_t PlanCache::Entry::footprint() const {
  const std::size_t numbers = signature.structure.size() + 2 * signature.sizes.size();
  return sizeof(Entry) + numbers * sizeof(int64_t) + plan->schedule.footprint();
}

std::shared_ptr<const ScheduledSegment> PlanCache::find(const Step* first_step,
                                                        const Signature& signature) {
  const std::lock_guard lock(mutex_);
  Shelf& shelf = shelves_[first_step];
  const auto found = shelf.index.find(signature);
  if (found == shelf.index.end()) {
    ++counts_.built;
    return nullptr;
  }
  ++counts_.reused;
  shelf.entries.splice(shelf.entries.begin(), shelf.entries, found->second);
  note_use(shelf, found->second->plan->segment);
  return found->second->plan;
}

std::vector<std::shared_ptr<const Segment>> PlanCache::segments(const Step* first_step) {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<const Segment>> result;
  for (const KeptSegment& kept : shelves_[first_step].segments)
    result.push_back(kept.segment);
  return result;
}

void PlanCache::add(const Step* first_step, Signature signature,
                    std::shared_ptr<const ScheduledSegment> plan) {
  Dropped dropped;
  const std::lock_guard lock(mutex_);
  Shelf& shelf = shelves_[first_step];
  if (shelf.index.contains(signature)) return;  // Another run made it meanwhile.

  // Made apart, so that running out of memory leaves the shelf whole.
  const std::size_t segment_count = shelf.segments.size();
  Entries added;
  added.push_back({std::move(signature), std::move(plan)});
  note_use(shelf, added.front().plan->segment);
  shelf.index.emplace(added.front().signature, added.begin());
  shelf.bytes += added.front().footprint();
  shelf.entries.splice(shelf.entries.begin(), added);
  ++counts_.kept;

  while (is_overfull(shelf))
    drop_entry(shelf, std::prev(shelf.entries.end()), dropped);
  drop_segments_beyond(max_plans_ > 0 ? std::max(max_plans_, kLeastSegments) : kMostSegments, shelf,
                       dropped);
  if (shelf.segments.size() > segment_count) drop_unshared_constants(shelf, dropped);
}

void PlanCache::note_use(Shelf& shelf, const std::shared_ptr<const Segment>& segment) {
  const std::uint64_t now = counts_.built + counts_.reused;
  const auto kept = std::ranges::find(shelf.segments, segment, &KeptSegment::segment);
  if (kept == shelf.segments.end()) {
    shelf.segments.push_back({segment, now});
  } else {
    kept->last_use = now;
  }
}

bool PlanCache::is_overfull(const Shelf& shelf) const {
  if (max_plans_ > 0) return shelf.entries.size() > max_plans_;
  return shelf.entries.size() > kLeastSchedules && shelf.bytes > kMostScheduleBytes;
}

void PlanCache::drop_entry(Shelf& shelf, Entries::iterator entry, Dropped& dropped) {
  shelf.index.erase(entry->signature);
  shelf.bytes -= entry->footprint();
  dropped.entries.splice(dropped.entries.end(), shelf.entries, entry);
  --counts_.kept;
  ++counts_.evicted;
}

void PlanCache::drop_segment(Shelf& shelf, std::shared_ptr<const Segment> segment,
                             Dropped& dropped) {
  const Segment* const target = dropped.segments.emplace_back(std::move(segment)).get();
  for (auto next = shelf.entries.begin(); next != shelf.entries.end();) {
    const auto entry = next++;
    if (entry->plan->segment.get() == target) drop_entry(shelf, entry, dropped);
  }
  std::erase_if(shelf.segments,
                [&](const KeptSegment& kept) { return kept.segment.get() == target; });
}

void PlanCache::drop_segments_beyond(std::size_t count, Shelf& shelf, Dropped& dropped) {
  while (shelf.segments.size() > count) {
    const auto oldest = std::ranges::min_element(shelf.segments, {}, &KeptSegment::last_use);
    drop_segment(shelf, oldest->segment, dropped);
  }
}

// The latest few stay whatever they hold.
void PlanCache::drop_unshared_constants(Shelf& shelf, Dropped& dropped) {
  if (shelf.segments.size() <= kLeastSegments) return;
  std::vector<KeptSegment> by_use = shelf.segments;
  std::ranges::sort(by_use, std::greater(), &KeptSegment::last_use);
  std::unordered_set<const Storage*> seen;
  std::uint64_t total = 0;
  for (std::size_t i = 0; i < by_use.size(); ++i) {
    std::uint64_t bytes = 0;
    for (const std::shared_ptr<Storage>& storage : by_use[i].segment->program()->residents()) {
      if (seen.insert(storage.get()).second) bytes += storage->bytes();
    }
    if (i < kLeastSegments) continue;
    if (total + bytes > kMostUnsharedBytes) {
      drop_segment(shelf, by_use[i].segment, dropped);
    } else {
      total += bytes;
    }
  }
}

std::unique_ptr<Launcher> PlanCache::make_launcher() const {
  return std::make_unique<Launcher>(device_, max_plans_ > 0 ? max_plans_ : SIZE_MAX);
}

std::unique_ptr<Launcher> PlanCache::borrow_launcher() {
  const std::lock_guard lock(mutex_);
  if (idle_launchers_.empty()) return make_launcher();
  std::unique_ptr<Launcher> launcher = std::move(idle_launchers_.back());
  idle_launchers_.pop_back();
  return launcher;
}

void PlanCache::give_back(std::unique_ptr<Launcher> launcher) {
  const std::lock_guard lock(mutex_);
  idle_launchers_.push_back(std::move(launcher));
}

void PlanCache::trim() {
  Dropped dropped;
  std::vector<std::unique_ptr<Launcher>> launchers;
  const std::lock_guard lock(mutex_);
  launchers.swap(idle_launchers_);
  for (auto& [first_step, shelf] : shelves_) {
    while (!shelf.entries.empty())
      drop_entry(shelf, shelf.entries.begin(), dropped);
    drop_segments_beyond(1, shelf, dropped);
  }
}

tenon_plan_counts PlanCache::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

}  // namespace tenon::core::onnx
