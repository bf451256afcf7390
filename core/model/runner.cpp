#include "core/model/runner.hpp"

#include <algorithm>
#include <utility>

#include "core/ops/copy.hpp"
#include "core/runtime/range.hpp"

namespace tenon::core::onnx {

void Runner::run(const std::shared_ptr<const Schedule>& schedule, Environment& environment) {
  // The previous run may still be using the arena, on another stream.
  const std::shared_ptr<Stream>& stream = current_stream(device_);
  if (last_stream_ && stream != last_stream_) stream->wait(*last_stream_);
  last_stream_ = stream;

  if (!arena_ || arena_->bytes() < schedule->arena_bytes()) grow_arena(schedule->arena_bytes());
  Executable& executable = find_or_add(schedule).executable;
  if (!executable.is_loaded()) executable.load(schedule->placed_plan(arena_));

  auto input = schedule->inputs().begin();
  for_each_computed(environment, [&](const Value& given) {
    if (input->defined()) copy(schedule->placed(*input, arena_), given.tensor());
    ++input;
  });

  {
    const Range range("replay");
    arena_->use_on(stream);
    for (const std::shared_ptr<Storage>& storage : schedule->outside())
      storage->use_on(stream);
    executable.launch(*stream);
  }

  Environment results = schedule->results();
  for_each_computed(results, [&](Value& result) {
    result = Value::computed(clone(schedule->placed(result.tensor(), arena_)));
  });
  environment.merge(results);
}

// An arena that has been outgrown once gets an eighth to spare, as a decoder's will be again.
// Under a limit on memory, that could be what the run then lacks.
void Runner::grow_arena(std::uint64_t bytes) {
  const std::uint64_t roomy =
      arena_ ? std::max(bytes, arena_->bytes() + arena_->bytes() / 8) : bytes;
  for (auto& [schedule, bound] : bound_) {
    bound.executable.unload();
  }
  arena_.reset();
  auto larger = std::make_shared<Storage>(device_, device_.is_limited() ? bytes : roomy);
  larger->allocate();
  arena_ = std::move(larger);
}

// The executable of a schedule that has been dropped serves the next one for the same steps.
Runner::Bound& Runner::find_or_add(const std::shared_ptr<const Schedule>& schedule) {
  const auto found = bound_.find(schedule.get());
  if (found != bound_.end() && !found->second.schedule.expired()) return found->second;

  Bound added{schedule, schedule->first_step(), Executable(device_)};
  for (auto entry = bound_.begin(); entry != bound_.end();) {
    Bound& old = entry->second;
    if (!old.schedule.expired()) {
      ++entry;
      continue;
    }
    if (old.first_step == added.first_step) added.executable = std::move(old.executable);
    entry = bound_.erase(entry);
  }
  added.executable.unload();
  return bound_.emplace(schedule.get(), std::move(added)).first->second;
}

}  // namespace tenon::core::onnx
