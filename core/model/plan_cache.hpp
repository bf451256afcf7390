// What a model keeps between runs: its programs, their schedules, and the idle launchers.
#pragma once

#include <tenon/c/model.h>

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "core/model/segment.hpp"

namespace tenon::core::onnx {

// What the API calls a plan: a segment at one signature.
struct ScheduledSegment {
  std::shared_ptr<const Segment> segment;
  Schedule schedule;
};

// Its limits apply to each step that segments start from. Thread-safe.
class PlanCache final : public Cache {
 public:
  // With no limit on their count, schedules are bounded in bytes.
  PlanCache(Device& device, std::size_t max_plans) : device_(device), max_plans_(max_plans) {}

  // Null if there is none.
  std::shared_ptr<const ScheduledSegment> find(const Step* first_step, const Signature& signature);
  // The oldest first, so that the same inputs keep going to the same program.
  std::vector<std::shared_ptr<const Segment>> segments(const Step* first_step);
  // Keeps its segment too. Drops what has waited longest, if there is no room.
  void add(const Step* first_step, Signature signature,
           std::shared_ptr<const ScheduledSegment> plan);

  std::unique_ptr<Launcher> make_launcher() const;
  // The launcher that was used last, so that there are only as many as runs have overlapped.
  std::unique_ptr<Launcher> borrow_launcher();
  void give_back(std::unique_ptr<Launcher> launcher);

  // Drops all but the latest segments, which hold the prepared weights.
  void trim() override;

  tenon_plan_counts counts() const;

 private:
  struct Entry {
    Signature signature;
    std::shared_ptr<const ScheduledSegment> plan;

    std::size_t footprint() const;
  };
  using Entries = std::list<Entry>;

  struct KeptSegment {
    std::shared_ptr<const Segment> segment;
    std::uint64_t last_use;
  };

  struct Shelf {
    Entries entries;  // The latest first.
    std::map<std::reference_wrapper<const Signature>, Entries::iterator, std::less<Signature>>
        index;
    std::size_t bytes = 0;
    std::vector<KeptSegment> segments;
  };

  // Freeing memory may wait for the device, so what is dropped waits here for the lock's release.
  struct Dropped {
    Entries entries;
    std::vector<std::shared_ptr<const Segment>> segments;
  };

  void note_use(Shelf& shelf, const std::shared_ptr<const Segment>& segment);
  bool is_overfull(const Shelf& shelf) const;
  void drop_entry(Shelf& shelf, Entries::iterator entry, Dropped& dropped);
  void drop_segment(Shelf& shelf, std::shared_ptr<const Segment> segment, Dropped& dropped);
  void drop_segments_beyond(std::size_t count, Shelf& shelf, Dropped& dropped);
  void drop_unshared_constants(Shelf& shelf, Dropped& dropped);

  Device& device_;
  const std::size_t max_plans_;
  mutable std::mutex mutex_;
  std::map<const Step*, Shelf> shelves_;
  std::vector<std::unique_ptr<Launcher>> idle_launchers_;
  tenon_plan_counts counts_{};
};

}  // namespace tenon::core::onnx
