#include "core/graph/bindings.hpp"

#include <algorithm>
#include <unordered_map>

#include "core/graph/draft.hpp"
#include "core/node/launch.hpp"
#include "core/support/error.hpp"

namespace tenon::core {
namespace {

Tensor as_bytes(const std::shared_ptr<Storage>& storage, const ByteRange& range) {
  return {storage, TENON_UINT8, {range.end - range.begin}, {1}, range.begin};
}

void check_replacement(const Tensor& bound, const Tensor& replacement) {
  if (&bound.device() != &replacement.device()) {
    reject("rebind", "the replacement is on ", replacement.device(), ", not on ", bound.device());
  }
  if (bound.dtype != replacement.dtype || bound.shape != replacement.shape) {
    reject("rebind", "cannot replace ", bound, " with ", replacement,
           ": the type and shape must be the same");
  }
  if (!same_strides(bound.shape, bound.strides, replacement.strides)) {
    reject("rebind", "the replacement has the strides ", replacement.strides, ", not ",
           bound.strides);
  }
  if (is_temporary(replacement)) replacement.storage->require_ready("rebind");
}

}  // namespace

Bindings::Bindings(std::vector<Node>& recorded,
                   const std::vector<std::shared_ptr<Storage>>& outputs) {
  for (const Node& node : recorded) {
    for_each_input(node, [&](const Tensor& input) { note_access(input, true, false); });
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      node.outputs[i].storage->require_writable(node.label);
      note_access(node.outputs[i], node.updates_in_place(i), true);
    }
  }
  for (Binding& binding : bindings_) {
    binding.first_storage = binding.storage;
    binding.first_extent = binding.extent;
    // What the capture itself made has no earlier values to wait for.
    if (std::count(outputs.begin(), outputs.end(), binding.storage) > 0) binding.is_input = false;
  }
  for (const auto& output : outputs) {
    const auto writes_it = [&](const Binding& b) { return b.storage == output && b.is_written; };
    if (std::none_of(bindings_.begin(), bindings_.end(), writes_it))
      untouched_outputs_.push_back(output);
  }
  refuse_aliases();
  track(recorded);
}

void Bindings::note_access(const Tensor& view, bool reads, bool writes) {
  if (is_temporary(view) || view.storage->is_frozen()) return;
  const ByteRange range = byte_range(view);
  auto binding = std::find_if(bindings_.begin(), bindings_.end(),
                              [&](const Binding& known) { return known.storage == view.storage; });
  if (binding == bindings_.end()) {
    binding =
        bindings_.insert(binding, {.storage = view.storage, .extent = range, .is_input = reads});
  }
  binding->extent = {std::min(binding->extent.begin, range.begin),
                     std::max(binding->extent.end, range.end)};
  binding->is_written = binding->is_written || writes;
}

// The optimiser orders work by storage, so two storages over one borrowed block would escape it.
void Bindings::refuse_aliases() const {
  for (const Binding& written : bindings_) {
    if (!written.is_written) continue;
    const Tensor bytes = as_bytes(written.storage, written.extent);
    for (const Binding& other : bindings_) {
      if (&other == &written || !may_overlap(bytes, as_bytes(other.storage, other.extent)))
        continue;
      fail(TENON_ERROR_CAPTURE,
           "capture: it writes to borrowed memory that two separate tensors overlap in; "
           "take both as views of one tensor");
    }
  }
}

void Bindings::track(std::vector<Node>& nodes) {
  std::unordered_map<const Storage*, Binding*> by_storage;
  for (Binding& binding : bindings_)
    by_storage[binding.storage.get()] = &binding;
  for (Node& node : nodes) {
    for_each_operand(node, [&](Tensor& operand) {
      const auto found = by_storage.find(operand.storage.get());
      if (found != by_storage.end()) found->second->views.push_back(&operand);
    });
  }
}

Bindings::Binding& Bindings::find(const Tensor& bound) {
  const ByteRange range = byte_range(bound);
  for (Binding& binding : bindings_) {
    if (binding.storage == bound.storage && binding.extent.overlaps(range)) return binding;
  }
  for (Binding& binding : bindings_) {
    if (binding.first_storage.lock() == bound.storage) return binding;
  }
  if (bound.storage->is_frozen()) reject("rebind", "a frozen tensor is part of the graph for good");
  reject("rebind", "the tensor ", bound, " is not an input or output of the graph");
}

void Bindings::rebind(const Tensor& bound, const Tensor& replacement) {
  check_replacement(bound, replacement);
  if (bound.numel() == 0) return;
  Binding& binding = find(bound);
  if (binding.is_written) replacement.storage->require_writable("rebind");

  const ByteRange range = byte_range(bound);
  const bool is_current = binding.storage == bound.storage && binding.extent.overlaps(range);
  const ByteRange used = is_current ? binding.extent : binding.first_extent;
  if (!range.contains(used)) {
    reject("rebind", "the graph uses more of the storage than the view ", bound,
           "; rebind the whole tensor");
  }
  const Size distance = byte_range(replacement).begin - range.begin;
  const ByteRange extent{used.begin + distance, used.end + distance};
  for (const Binding& other : bindings_) {
    if (&other == &binding) continue;
    if (may_overlap(as_bytes(replacement.storage, extent), as_bytes(other.storage, other.extent))) {
      reject("rebind", "the replacement overlaps another input or output of the graph");
    }
  }

  const Size shift = (extent.begin - binding.extent.begin) / bound.element_size();
  for (Tensor* view : binding.views) {
    view->storage = replacement.storage;
    view->offset += shift;
  }
  binding.storage = replacement.storage;
  binding.extent = extent;
}

void Bindings::before_launch(const std::shared_ptr<Stream>& stream) const {
  for (const Binding& binding : bindings_) {
    if (binding.is_input) binding.storage->require_ready("replay");
    if (binding.is_written) binding.storage->require_writable("replay");
    binding.storage->use_on(stream);
  }
}

void Bindings::after_launch(const Stream& stream) const {
  std::shared_ptr<Event> done;
  for (const Binding& binding : bindings_) {
    if (binding.is_written) binding.storage->mark_ready();
    if (&binding.storage->device() == &stream.device()) continue;
    if (!done) done = mark_transfers(stream);
    binding.storage->set_transfer(done);
  }
  release_untouched_outputs();
}

void Bindings::release_untouched_outputs() const {
  for (const auto& output : untouched_outputs_)
    output->mark_ready();
}

}  // namespace tenon::core
