#include "core/ops/dispatch.hpp"

#include <utility>

#include "core/node/launch.hpp"
#include "core/node/recording.hpp"
#include "core/ops/legalize.hpp"
#include "core/runtime/range.hpp"
#include "core/support/error.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

void check_devices(const Node& node) {
  if (node.is<Transfer>()) return;
  const Device& device = node.device();
  for_each_operand(node, [&](const Tensor& operand) {
    if (&operand.device() == &device) return;
    reject(node.label, "the tensors are on different devices, ", device, " and ", operand.device());
  });
}

void check_values_exist(const Node& node) {
  for_each_input(node, [&](const Tensor& input) { input.storage->require_ready(node.label); });
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    Storage& storage = *node.outputs[i].storage;
    const bool is_first_write = storage.state() == Storage::State::awaiting_replay &&
                                !node.updates_in_place(i) && covers_storage(node.outputs[i]);
    if (is_first_write) storage.mark_ready();
    storage.require_ready(node.label);
  }
}

void allocate_and_launch(Node node) {
  for_each_output(node, [](const Tensor& output) {
    if (output.storage->state() == Storage::State::recorded) output.storage->allocate();
  });
  launch(node, current_stream(node.device()));
}

}  // namespace

void dispatch(Node node) {
  check_devices(node);
  const Tensor& work = (node.traits().iterates_over_input ? node.inputs : node.outputs).front();
  if (work.numel() == 0) return;
  if (Observer* observer = current_observer()) return observer->dispatch(std::move(node));

  if (Recording* recording = current_recording()) {
    if (node.precision == Precision::exact) node.precision = current_precision();
    recording->nodes.push_back(std::move(node));
  } else {
    check_values_exist(node);
    run_now(std::move(node));
  }
}

void run_now(Node node) {
  const Range range(node.label.c_str());
  fix_sizes(node);
  lower(std::move(node), allocate_and_launch);
}

void check_target(std::string_view op, const Tensor& target) {
  target.storage->require_writable(op);
  if (may_overlap_itself(target)) {
    reject(op, "cannot write to ", target, " with strides ", target.strides,
           ": several of its elements share one place in memory");
  }
}

void require_floating(std::string_view op, const Tensor& x) {
  if (!is_floating(x.dtype)) reject(op, "needs a floating type, not ", x);
}

void require_same_type(std::string_view op, const Tensor& a, const Tensor& b) {
  if (b.defined() && a.dtype != b.dtype) reject(op, "the types of ", a, " and ", b, " differ");
}

}  // namespace tenon::core
