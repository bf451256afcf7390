#include "core/graph/graph.hpp"

#include <deque>
#include <unordered_map>
#include <utility>

#include "core/graph/bindings.hpp"
#include "core/graph/draft.hpp"
#include "core/graph/executable.hpp"
#include "core/node/describe.hpp"
#include "core/node/launch.hpp"
#include "core/ops/dispatch.hpp"
#include "core/runtime/range.hpp"

namespace tenon::core {

Graph::Graph(Device& device, std::vector<Node> recorded,
             const std::vector<std::shared_ptr<Storage>>& outputs)
    : device_(device),
      recorded_(std::move(recorded)),
      bindings_(std::make_unique<Bindings>(recorded_, outputs)),
      plan_(std::make_unique<Plan>(device, recorded_)),
      executable_(std::make_unique<Executable>(device)) {
  plan_->arena->allocate();
  executable_->load(*plan_);
  bindings_->track(plan_->nodes);
}

Graph::~Graph() = default;

void Graph::replay() {
  const std::lock_guard lock(mutex_);
  if (current_recording()) return dispatch_again();
  if (is_differentiating()) {
    const std::shared_ptr<Stream>& stream = current_stream(device_);
    bindings_->before_launch(stream);
    bindings_->after_launch(*stream);  // Eager nodes may write parts only of what has values.
    return dispatch_again();
  }

  const Range range("replay");
  const std::shared_ptr<Stream>& stream = current_stream(device_);
  prepare_launch(stream);
  if (!executable_->is_loaded()) executable_->load(*plan_);
  executable_->launch(*stream);
  bindings_->after_launch(*stream);
}

void Graph::dispatch_again() const {
  std::unordered_map<const Storage*, std::shared_ptr<Storage>> fresh;
  for (Node node : recorded_) {
    for_each_operand(node, [&](Tensor& operand) {
      if (!is_temporary(operand)) return;
      std::shared_ptr<Storage>& storage = fresh[operand.storage.get()];
      if (!storage) storage = new_storage(operand.device(), operand.storage->size());
      operand.storage = storage;
    });
    dispatch(std::move(node));
  }
  bindings_->release_untouched_outputs();
}

void Graph::prepare_launch(const std::shared_ptr<Stream>& stream) {
  bindings_->before_launch(stream);
  if (stream == last_stream_) return;
  if (last_stream_) stream->wait(*last_stream_);  // The two would share the arena.
  for (const Node& node : plan_->nodes)
    for_each_operand(node, [&](const Tensor& operand) { operand.storage->use_on(stream); });
  last_stream_ = stream;
}

void Graph::rebind(const Tensor& bound, const Tensor& replacement) {
  const std::lock_guard lock(mutex_);
  bindings_->rebind(bound, replacement);
  executable_->unload();  // Several rebindings then cost one update, at the next replay.
}

std::size_t Graph::kernel_count() const {
  return plan_->nodes.size();
}

std::uint64_t Graph::arena_bytes() const {
  return plan_->arena->bytes();
}

std::string Graph::describe(tenon_plan_format format) const {
  const std::lock_guard lock(mutex_);
  return plan_->describe(format);
}

std::vector<tenon_kernel_time> Graph::profile() {
  forbid_during_capture("profile");
  forbid_while_differentiating("profile");
  const std::lock_guard lock(mutex_);
  const std::vector<Node>& nodes = plan_->nodes;
  for (std::size_t i = kernel_texts_.size(); i < nodes.size(); ++i)
    kernel_texts_.push_back({kernel_name(nodes[i]), operand_summary(nodes[i])});

  const std::shared_ptr<Stream>& stream = current_stream(device_);
  prepare_launch(stream);
  std::deque<Event> marks;
  marks.emplace_back(*stream, Event::Timing::on);
  for (const Node& node : nodes) {
    launch(node, stream);
    marks.emplace_back(*stream, Event::Timing::on);
  }
  bindings_->after_launch(*stream);
  stream->synchronize();

  std::vector<tenon_kernel_time> times;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const KernelText& text = kernel_texts_[i];
    times.push_back(
        {text.name.c_str(), text.operands.c_str(), marks[i].seconds_until(marks[i + 1])});
  }
  return times;
}

}  // namespace tenon::core
