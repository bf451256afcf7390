#include "core/graph/graph.hpp"

#include <deque>
#include <span>
#include <utility>

#include "core/graph/bindings.hpp"
#include "core/graph/conditionals.hpp"
#include "core/graph/regions.hpp"
#include "core/node/describe.hpp"
#include "core/node/launch.hpp"
#include "core/runtime/range.hpp"
#include "core/support/error.hpp"
#include "core/support/log.hpp"

namespace tenon::core {
namespace {

// Launches the nodes one by one, waits, and adds to each one's time.
void add_times(const std::vector<Node>& nodes, const std::shared_ptr<Stream>& stream,
               std::span<tenon_kernel_time> times) {
  std::deque<Event> marks;
  marks.emplace_back(*stream, Event::Timing::on);
  for (const Node& node : nodes) {
    launch(node, stream);
    marks.emplace_back(*stream, Event::Timing::on);
  }
  stream->synchronize();
  for (std::size_t i = 0; i < nodes.size(); ++i)
    times[i].seconds += marks[i].seconds_until(marks[i + 1]);
}

}  // namespace

Graph::Graph(Device& device, std::vector<Node> recorded, std::vector<Cut> cuts,
             const std::vector<std::shared_ptr<Storage>>& outputs)
    : device_(device),
      recorded_(std::move(recorded)),
      recorded_cuts_(std::move(cuts)),
      bindings_(std::make_unique<Bindings>(recorded_, outputs)) {
  StagedCapture staged = split_at_cuts(recorded_, recorded_cuts_);
  cuts_ = std::move(staged.cuts);
  shared_bytes_ = staged.shared_bytes;
  stages_.reserve(staged.stages.size());
  for (Stage& stage : staged.stages) {
    Plan& plan = stages_.emplace_back(device, std::move(stage.nodes));
    plan.arena->allocate();
    bindings_->track(plan.nodes);
  }
  backend_runs_regions_ = backend_takes_regions(device, cuts_);
  executables_.assign(backend_runs_regions_ ? 1 : stages_.size(), Executable(device));
  load();
}

Graph::~Graph() = default;

// Loads the executables that are not loaded.
void Graph::load() {
  if (backend_runs_regions_) {
    Executable& whole = executables_.front();
    try {
      if (!whole.is_loaded()) whole.load(NestedNodes(stages_, cuts_).get(), 0);
      return;
    } catch (const Error& error) {
      if (error.status() != TENON_ERROR_UNSUPPORTED) throw;
      log(TENON_LOG_INFO, "the host will run a graph's loops and branches: ", error.what());
    }
    executables_.assign(stages_.size(), Executable(device_));
    backend_runs_regions_ = false;
  }
  for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
    if (!executables_[stage].is_loaded()) executables_[stage].load(stages_[stage]);
  }
}

void Graph::replay() {
  const std::lock_guard lock(mutex_);
  if (current_recording() || is_differentiating()) return dispatch_again();

  const Range range("replay");
  const std::shared_ptr<Stream>& stream = current_stream(device_);
  prepare_launch(stream);
  load();
  if (backend_runs_regions_) {
    executables_.front().launch(*stream);
  } else {
    run_stages(cuts_, [&](std::size_t stage) { executables_[stage].launch(*stream); });
  }
  bindings_->after_launch(*stream);
}

void Graph::dispatch_again() const {
  if (!current_recording()) {
    const std::shared_ptr<Stream>& stream = current_stream(device_);
    bindings_->before_launch(stream);
    bindings_->after_launch(*stream);  // Eager nodes may write parts only of what has values.
  }
  dispatch_with_cuts(recorded_, recorded_cuts_);
  bindings_->release_untouched_outputs();
}

void Graph::prepare_launch(const std::shared_ptr<Stream>& stream) {
  bindings_->before_launch(stream);
  if (stream == last_stream_) return;
  if (last_stream_) stream->wait(*last_stream_);  // The two would share the arena.
  for (const Plan& stage : stages_) {
    for (const Node& node : stage.nodes)
      for_each_operand(node, [&](const Tensor& operand) { operand.storage->use_on(stream); });
  }
  last_stream_ = stream;
}

void Graph::rebind(const Tensor& bound, const Tensor& replacement) {
  const std::lock_guard lock(mutex_);
  bindings_->rebind(bound, replacement);
  // Several rebindings then cost one update, at the next replay.
  for (Executable& executable : executables_)
    executable.unload();
}

std::size_t Graph::kernel_count() const {
  std::size_t count = 0;
  for (const Plan& stage : stages_)
    count += stage.nodes.size();
  return count;
}

std::uint64_t Graph::arena_bytes() const {
  std::uint64_t bytes = shared_bytes_;
  for (const Plan& stage : stages_)
    bytes += stage.arena->bytes();
  return bytes;
}

std::string Graph::describe(tenon_plan_format format) const {
  const std::lock_guard lock(mutex_);
  Listing listing{&device_, shared_bytes_};
  for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
    const std::size_t first = listing.kernels.size();
    stages_[stage].list_in(listing);
    for (const Cut& cut : std::span(cuts_).first(stage)) {
      if (!cut.region || cut.region->end_stage <= stage) continue;
      for (ListedKernel& kernel : std::span(listing.kernels).subspan(first))
        (cut.region->is_loop ? kernel.is_in_loop : kernel.is_in_branch) = true;
    }
  }
  return listing.describe(format);
}

std::vector<tenon_kernel_time> Graph::profile() {
  forbid_during_capture("profile");
  forbid_while_differentiating("profile");
  const std::lock_guard lock(mutex_);
  std::vector<tenon_kernel_time> times;
  std::vector<std::size_t> first_kernels;
  kernel_texts_.reserve(kernel_count());
  for (const Plan& stage : stages_) {
    first_kernels.push_back(times.size());
    for (const Node& node : stage.nodes) {
      if (kernel_texts_.size() == times.size()) {
        kernel_texts_.push_back({kernel_name(node), operand_summary(node)});
      }
      const KernelText& text = kernel_texts_[times.size()];
      times.push_back({text.name.c_str(), text.operands.c_str(), 0});
    }
  }

  const std::shared_ptr<Stream>& stream = current_stream(device_);
  prepare_launch(stream);
  run_stages(cuts_, [&](std::size_t stage) {
    add_times(stages_[stage].nodes, stream, std::span(times).subspan(first_kernels[stage]));
  });
  bindings_->after_launch(*stream);
  return times;
}

}  // namespace tenon::core
