#include "core/model/call.hpp"

#include <algorithm>

#include "core/node/recording.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/factories.hpp"
#include "core/runtime/registry.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core::onnx {

Tensor Call::tensor_attribute(std::string_view name) const {
  return context_.tensors[static_cast<std::size_t>(attributes().tensor(name))];
}

bool Call::names_output(std::size_t output) const {
  return output < step_.outputs.size() && step_.outputs[output] != kNoValue;
}

bool Call::names_output_after(std::size_t output) const {
  for (std::size_t later = output + 1; later < step_.outputs.size(); ++later) {
    if (step_.outputs[later] != kNoValue) return true;
  }
  return false;
}

Call Call::on_host(std::span<Value* const> inputs) const {
  Context context = context_;
  context.device = nullptr;
  return {step_, inputs, context};
}

Device& Call::device() const {
  return context_.device ? *context_.device : host_device();
}

Generator Call::generator() const {
  const auto found = context_.generators.find(&step_);
  return found == context_.generators.end() ? default_generator(device()) : found->second;
}

Tensor Call::constant(std::span<const int64_t> values) const {
  return as_vector(values, device());
}

Tensor Call::constant(std::span<const double> values, DType dtype) const {
  return to(as_vector(values, device()), dtype);
}

Tensor Call::operator[](std::size_t input) const {
  return context_.device ? value(input).on(*context_.device) : value(input).tensor();
}

std::vector<Tensor> Call::all() const {
  std::vector<Tensor> tensors{(*this)[0]};
  for (std::size_t input = 1; input < inputs_.size(); ++input) {
    tensors.push_back((*this)[input]);
  }
  return tensors;
}

std::vector<Tensor> Call::shapes_only() const {
  std::vector<Tensor> tensors(inputs_.size());
  for (std::size_t input = 0; input < inputs_.size(); ++input) {
    if (has(input)) tensors[input] = shape_only(input);
  }
  return tensors;
}

void Call::wait_for_data() const {
  if (current_recording()) throw NeedsData{&step_};
}

Tensor Call::readable(const Value& value) const {
  if (value.is_symbolic()) return value.evaluated(&Size::fixed).tensor();
  if (!value.is_known()) wait_for_data();
  const Observer* observer = current_observer();
  if (observer && is_floating(value.tensor().dtype) && observer->watches(value.tensor())) {
    fail(TENON_ERROR_UNSUPPORTED, "has no derivative for an input that it reads on the host");
  }
  return value.tensor();
}

std::vector<int64_t> Call::integers(std::size_t input) const {
  const Tensor tensor = readable(value(input));
  if (is_known(input) && tensor.dtype == TENON_INT64 && is_contiguous(tensor)) {
    const auto* first = reinterpret_cast<const int64_t*>(tensor.data());
    return {first, first + tensor.numel().fixed()};
  }
  const PauseRecording eagerly;
  return read_integers("read", tensor);
}

std::vector<double> Call::reals(std::size_t input) const {
  const Tensor tensor = readable(value(input));
  const PauseRecording eagerly;
  return read_reals("read", tensor);
}

Scalar Call::number(const Value& value) const {
  const Tensor tensor = readable(value);
  if (tensor.numel() != 1) {
    fail(TENON_ERROR_INVALID_ARGUMENT, "one number is wanted, not ", tensor);
  }
  return value.is_computed() ? item("read", tensor) : Scalar::load(tensor.data(), tensor.dtype);
}

int64_t Call::integer(std::size_t input) const {
  return number(input).converted(concat("input ", input), TENON_INT64).integer();
}

std::vector<int64_t> Call::list(std::size_t input, std::string_view attribute) const {
  return has(input) ? integers(input) : attributes().integers(attribute);
}

std::vector<Size> Call::sizes(std::size_t input) const {
  if (is_symbolic(input)) return value(input).as_sizes().value();
  const std::vector<int64_t> numbers = integers(input);
  return {numbers.begin(), numbers.end()};
}

Size Call::size(std::size_t input) const {
  return is_symbolic(input) && shape_only(input).numel() == 1 ? sizes(input).front()
                                                              : integer(input);
}

std::vector<Size> Call::size_list(std::size_t input, std::string_view attribute) const {
  if (has(input)) return sizes(input);
  const std::vector<int64_t> numbers = attributes().integers(attribute);
  return {numbers.begin(), numbers.end()};
}

const Block& Call::block(std::string_view name) const {
  const auto found = std::ranges::find(step_.blocks, name, &Block::name);
  if (found == step_.blocks.end()) malformed("the graph '", name, "' is missing");
  return *found;
}

Values Call::run(const Block& block, Values inputs) const {
  if (inputs.size() != block.inputs.size()) {
    malformed("the graph '", block.name, "' takes ", block.inputs.size(), " inputs, not ",
              inputs.size());
  }
  return context_.run_block(block, std::move(inputs));
}

Value& Call::value(std::size_t input) const {
  if (!has(input)) malformed("input ", input, " is missing");
  return *inputs_[input];
}

}  // namespace tenon::core::onnx
