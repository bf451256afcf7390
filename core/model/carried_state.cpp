#include "core/model/carried_state.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/model/operator.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/factories.hpp"
#include "core/support/error.hpp"
#include "core/tensor/layout.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core::onnx {
namespace {

constexpr std::uint64_t kLeastCapacity = 256;

constexpr std::string_view kGroupQueryAttention = "com.microsoft.GroupQueryAttention";

// An output of an attention operator that is one of its inputs, extended along an axis.
struct CacheOutput {
  std::string_view type;
  std::size_t present;
  std::size_t past;
  int64_t axis;
};

constexpr CacheOutput kCacheOutputs[] = {
    {"Attention", 1, 4, 2},
    {"Attention", 2, 5, 2},
    {"com.microsoft.Attention", 1, 4, 3},
    {"com.microsoft.QAttention", 1, 8, 3},
    {"com.microsoft.MultiHeadAttention", 1, 6, 2},
    {"com.microsoft.MultiHeadAttention", 2, 7, 2},
    {kGroupQueryAttention, 1, 3, 2},
    {kGroupQueryAttention, 2, 4, 2},
};

// How `present` extends `past`.
struct Growth {
  int64_t axis;
  bool drops_positions = false;  // As a sliding window does.
};

// Null if the value comes from outside the block.
const Step* maker_of(const Block& block, ValueId value) {
  const auto found = std::ranges::find_if(
      block.steps, [&](const Step& step) { return std::ranges::count(step.outputs, value) > 0; });
  return found == block.steps.end() ? nullptr : &*found;
}

// The value that this one is a conversion or a slice of. Notes a slice in `is_sliced`.
ValueId origin_of(const Block& block, ValueId value, bool& is_sliced) {
  constexpr std::string_view kConversions[] = {"Identity", "Cast", "QuantizeLinear",
                                               "DequantizeLinear"};
  constexpr int kMostSteps = 8;
  for (int steps = 0; steps < kMostSteps && value != kNoValue; ++steps) {
    const Step* step = maker_of(block, value);
    if (!step || step->inputs.empty()) break;
    const std::string& type = step->node.type;
    if (type != "Slice" && std::ranges::count(kConversions, type) == 0) break;
    is_sliced = is_sliced || type == "Slice";
    value = step->inputs.front();
  }
  return value;
}

// Looks in every branch of the block.
std::optional<Growth> find_growth(const Block& block, ValueId present, ValueId past,
                                  bool is_sliced = false) {
  present = origin_of(block, present, is_sliced);
  const Step* step = present == kNoValue ? nullptr : maker_of(block, present);
  if (!step) return std::nullopt;
  const std::size_t output = std::ranges::find(step->outputs, present) - step->outputs.begin();
  const std::string& type = step->node.type;
  const auto reads_past = [&](std::size_t input) {
    return input < step->inputs.size() && origin_of(block, step->inputs[input], is_sliced) == past;
  };
  if (type == "Concat" && reads_past(0))
    return Growth{step->node.attributes.integer("axis"), is_sliced};
  for (const CacheOutput& cache : kCacheOutputs) {
    if (type == cache.type && output == cache.present && reads_past(cache.past))
      return Growth{cache.axis, is_sliced};
  }
  for (const Block& branch : step->blocks) {
    if (type != "If" || output >= branch.outputs.size()) continue;
    if (const auto growth = find_growth(branch, branch.outputs[output], past, is_sliced))
      return growth;
  }
  return std::nullopt;
}

// What reads the elements of a value.
struct Readers {
  std::size_t count = 0;
  bool has_group_query_attention = false;
};

Readers find_readers(const Block& main, ValueId value) {
  Readers readers;
  readers.count = std::ranges::count(main.outputs, value);
  for_each_step(main, [&](const Step& step) {
    for (const Block& inner : step.blocks)
      readers.count += std::ranges::count(inner.outputs, value);
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.inputs[i] != value || step.op->shape_only.contains(i)) continue;
      ++readers.count;
      readers.has_group_query_attention |= step.node.type == kGroupQueryAttention;
    }
  });
  return readers;
}

// The size that one of the inputs gives a named dimension.
std::optional<Size> size_named(const std::string& name, std::span<const Port> ports,
                               std::span<const Tensor> inputs) {
  for (std::size_t i = 0; i < ports.size() && !name.empty(); ++i) {
    const auto& declared = ports[i].declared.shape;
    if (!declared || !inputs[i].defined()) continue;
    const auto found = std::ranges::find(*declared, name, &Dimension::name);
    if (found != declared->end()) return inputs[i].shape[found - declared->begin()];
  }
  return std::nullopt;
}

}  // namespace

CarriedState::CarriedState(const Network& network, std::size_t output, std::size_t input, Kind kind)
    : input_(&network.inputs[input]), output_(output), kind_(kind) {
  if (const auto growth = find_growth(network.main, network.outputs[output].value, input_->value)) {
    length_axis_ = growth->axis;
    if (!growth->drops_positions) growth_axis_ = growth->axis;
  }
  // GroupQueryAttention writes after each row's own last token. In a padded row that is inside the
  // past, which another reader must find unchanged.
  const Readers readers = find_readers(network.main, input_->value);
  has_ragged_rows_ = readers.has_group_query_attention;
  if (has_ragged_rows_ && readers.count > 1) growth_axis_.reset();
}

std::optional<Value> CarriedState::start(const Tensor& given, std::span<const Port> ports,
                                         std::span<const Tensor> inputs, Device& device) {
  if (given.defined()) {
    reset();
    // The run may leave such state as it is, and the caller may go on to change its own tensor.
    if (!growth_axis_ && kind_ == Kind::keys_or_values) memory_ = clone(to(given, device));
    return Value::computed(given);
  }
  if (!memory_.defined()) {
    if (input_->has_default) return std::nullopt;
    return Value::computed(zeros(ports, inputs, device));
  }
  if (!growth_axis_) return Value::computed(memory_);
  const int axis = axis_of(memory_);
  if (memory_.shape[axis] < std::max(length_ + 1, reserved_))
    store_cache(narrow(memory_, axis, 0, length_), device);
  return Value::cache(memory_, axis, length_);
}

void CarriedState::finish(Value& next, OutputSeparator& separator, Device& device) {
  const Tensor& output = next.tensor();
  if (!growth_axis_) {
    // After its first run, a merged decoder gives a batch of 0 for the encoder's keys and values.
    const bool is_placeholder =
        kind_ == Kind::keys_or_values && output.rank() > 0 && output.shape[0] == 0;
    has_changed_ = !memory_.defined() || !(is_placeholder || same_view(output, memory_));
    if (has_changed_) spare_ = std::exchange(memory_, separator.take(next));
    return;
  }
  const int axis = axis_of(output);
  const bool is_in_place = output.storage == memory_.storage && output.rank() == memory_.rank() &&
                           output.shape[axis] <= memory_.shape[axis] &&
                           same_view(output, narrow(memory_, axis, 0, output.shape[axis]));
  if (!is_in_place) return store_cache(output, device);
  length_ = output.shape[axis].fixed();
}

void CarriedState::check_rewind(int64_t length) const {
  if (can_rewind(length)) return;
  const std::string& name = input_->declared.name;
  if (!growth_axis_) {
    reject("rewind", "the model replaces '", name, "' at each run, so its earlier values are gone");
  }
  fail(TENON_ERROR_OUT_OF_RANGE, "rewind: cannot keep ", length, " positions of '", name,
       "', which has ", length_);
}

void CarriedState::reset() {
  memory_ = spare_ = {};
  length_ = 0;
  has_changed_ = false;
}

int CarriedState::axis_of(const Tensor& cache) const {
  return wrap_dim(input_->declared.name, growth_axis_.value(), cache.rank());
}

// A size that nothing gives is 1, unless it may count what has been seen so far.
Tensor CarriedState::zeros(std::span<const Port> ports, std::span<const Tensor> inputs,
                           Device& device) const {
  const ValueInfo& declared = input_->declared;
  if (!declared.type || !declared.shape) {
    reject("run", "the model states no type and shape for '", declared.name,
           "', so the first run must give that input");
  }
  Shape shape;
  for (const Dimension& dimension : *declared.shape) {
    const bool may_be_length = kind_ == Kind::keys_or_values && !length_axis_ && !shape.empty();
    const Size fallback = may_be_length || dimension.name.find("past") != std::string::npos ? 0 : 1;
    shape.push_back(dimension.size >= 0
                        ? dimension.size
                        : size_named(dimension.name, ports, inputs).value_or(fallback));
  }
  if (length_axis_) {
    const int axis = wrap_dim(declared.name, *length_axis_, shape.size());
    // A window of a fixed size starts full of zeros.
    if (growth_axis_ || (*declared.shape)[axis].size < 0) shape[axis] = 0;
  }
  return full(shape, 0, declared.type->supported(), device);
}

// Takes a new buffer, with room for at least one more position.
void CarriedState::store_cache(const Tensor& contents, Device& device) {
  const int axis = axis_of(contents);
  const int64_t length = contents.shape[axis].fixed();
  Shape shape = contents.shape;
  const auto doubled = std::bit_ceil(std::max<std::uint64_t>(length + 1, kLeastCapacity));
  shape[axis] = length < reserved_ ? reserved_ : static_cast<int64_t>(doubled);
  Tensor buffer = empty(shape, contents.dtype, device);
  copy(narrow(buffer, axis, 0, length), contents);
  if (has_ragged_rows_) fill(slice(buffer, axis, length, shape[axis]), 0);
  memory_ = std::move(buffer);
  length_ = length;
}

}  // namespace tenon::core::onnx
