#include "core/graph/variants.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace tenon::core {
namespace {

constexpr int kRunsInARowForVariant = 3;
constexpr std::size_t kFewSizes = 16;
constexpr int kMeetingsAmongFewSizes = 4;
// Making an executable costs about what 20 launches of it save. Among many sizes, one waits until
// it is likely to pay, and they are spaced so that no stretch of traffic is slowed by much.
constexpr int kMeetingsAmongManySizes = 20;
constexpr std::uint64_t kRunsBetweenVariants = 128;
// Bounds on the memory of one program's executables, and of its records.
constexpr std::size_t kMostNodesInVariants = 1 << 15;
constexpr std::size_t kMostRecords = 1 << 12;

// On a synchronous device an executable only saves the set-up of each kernel. Beside large kernels
// that is less than copying the ports costs, and a run can be cancelled between them.
bool gains_from_executables(const Schedule& schedule) {
  constexpr std::uint64_t kMostBytesPerNode = 128 << 10;
  const Program& program = *schedule.program;
  if (!program.device().backend().executable_create) return false;
  if (program.device().is_asynchronous()) return true;
  const std::uint64_t bytes = std::accumulate(schedule.block_bytes.begin(),
                                              schedule.block_bytes.end(), program.resident_bytes());
  return bytes <= kMostBytesPerNode * program.nodes().size();
}

}  // namespace

Variants::Variants(const Program& program, std::size_t limit)
    : limit_(std::min(limit, kMostNodesInVariants / (program.nodes().size() + 1) + 1)) {}

Variant* Variants::find(const Schedule& schedule) {
  if (!gains_from_executables(schedule)) return nullptr;
  if (records_.size() >= count_ + kMostRecords) {
    std::erase_if(records_, [](const auto& entry) { return !entry.second.variant; });
  }
  key_.clear();
  for (const Size symbol : schedule.program->stable_symbols())
    key_.push_back(schedule.sizes(symbol));

  Record& record = records_[key_];
  record.runs_in_a_row = record.last_run == runs_ ? record.runs_in_a_row + 1 : 1;
  record.last_run = ++runs_;
  if (record.variant) return record.variant.get();

  const bool is_steady = key_.empty() || record.runs_in_a_row >= kRunsInARowForVariant;
  ++record.meetings;
  const bool is_frequent = records_.size() <= kFewSizes
                               ? record.meetings >= kMeetingsAmongFewSizes
                               : record.meetings >= kMeetingsAmongManySizes &&
                                     runs_ >= last_made_ + kRunsBetweenVariants;
  if (is_steady || is_frequent) {
    record.variant = make_variant();
    last_made_ = runs_;
  }
  return record.variant.get();
}

// At the limit, this takes over the executables that have waited longest, since an update is
// cheaper.
std::unique_ptr<Variant> Variants::make_variant() {
  if (count_ < limit_) {
    auto made = std::make_unique<Variant>();
    ++count_;
    return made;
  }
  const auto last_run = [&](const auto& entry) {
    return entry.second.variant ? entry.second.last_run : runs_;
  };
  const auto oldest = std::ranges::min_element(records_, {}, last_run);
  std::unique_ptr<Variant> taken = std::move(oldest->second.variant);
  records_.erase(oldest);
  taken->addresses.clear();
  return taken;
}

}  // namespace tenon::core
