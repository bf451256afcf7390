// What an operator is given when one of its nodes is interpreted.
#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "core/model/network.hpp"
#include "core/model/seeds.hpp"
#include "core/model/value.hpp"
#include "core/tensor/scalar.hpp"

namespace tenon::core::onnx {

// Thrown by a step that cannot be recorded, because it needs elements that are not there yet. The
// plan then ends before that step, which runs once the plan has been replayed.
struct NeedsData {
  const Step* step;
};

using BlockRunner = std::function<Values(const Block& block, Values inputs)>;

// Asking for an input that the node leaves out is an error, unless the name says otherwise.
class Call {
 public:
  struct Context {
    std::span<const Tensor> tensors;  // By TensorId.
    Device* device;                   // Null during shape arithmetic on the host.
    const BlockRunner& run_block;
    const SeededGenerators& generators;
  };

  // An input is null where the node leaves it out.
  Call(const Step& step, std::span<Value* const> inputs, const Context& context)
      : step_(step), inputs_(inputs), context_(context) {}

  int64_t opset() const { return step_.opset; }
  const Attributes& attributes() const { return step_.node.attributes; }
  Tensor tensor_attribute(std::string_view name) const;
  std::size_t input_count() const { return inputs_.size(); }
  int64_t output_count() const { return std::ssize(step_.outputs); }
  bool names_output(std::size_t output) const;
  bool names_output_after(std::size_t output) const;

  // 2 or 4 if its quantised tensor is held as bytes but has so few bits in the file, and otherwise
  // 0.
  int packed_bits() const { return step_.packed_bits; }

  // The same call with other inputs.
  Call with_inputs(std::span<Value* const> inputs) const { return {step_, inputs, context_}; }
  // The same call on the host, with other inputs.
  Call on_host(std::span<Value* const> inputs) const;

  // Where the operator computes.
  Device& device() const;
  // The node's own if it has a seed, and otherwise the device's.
  Generator generator() const;
  // Numbers that the operator has worked out itself, as vectors on its device.
  Tensor constant(std::span<const int64_t> values) const;
  Tensor constant(std::span<const double> values, DType dtype) const;

  bool has(std::size_t input) const { return input < inputs_.size() && inputs_[input]; }
  Value& value(std::size_t input) const;
  Tensor operator[](std::size_t input) const;
  Tensor optional(std::size_t input) const { return has(input) ? (*this)[input] : Tensor(); }
  // Every input, of which there is at least one.
  std::vector<Tensor> all() const;

  // Good for its shape and type only.
  const Tensor& shape_only(std::size_t input) const { return value(input).tensor(); }
  // The same for every input, undefined for those that are left out.
  std::vector<Tensor> shapes_only() const;

  // Throws NeedsData while ops are being recorded. After it, any tensor's elements can be read.
  void wait_for_data() const;

  // The elements of an input. These wait for the data unless it is known, as those inputs that the
  // operator's row calls `steering` mostly are.
  bool is_known(std::size_t input) const { return value(input).is_known(); }
  bool is_symbolic(std::size_t input) const { return value(input).is_symbolic(); }
  std::vector<int64_t> integers(std::size_t input) const;
  std::vector<double> reals(std::size_t input) const;
  Dims dims(std::size_t input) const { return Dims(integers(input)); }
  Scalar number(std::size_t input) const { return number(value(input)); }
  Scalar number(const Value& value) const;
  int64_t integer(std::size_t input) const;

  // The same as sizes, which stay symbolic. The functions above fix a symbolic input.
  std::vector<Size> sizes(std::size_t input) const;
  Shape shape(std::size_t input) const { return Shape(sizes(input)); }
  Size size(std::size_t input) const;

  // A list that older opsets have as an attribute and newer ones as an input. Empty if absent.
  std::vector<int64_t> list(std::size_t input, std::string_view attribute) const;
  std::vector<Size> size_list(std::size_t input, std::string_view attribute) const;

  // The graph in an attribute.
  const Block& block(std::string_view name) const;
  Values run(const Block& block, Values inputs) const;

 private:
  Tensor readable(const Value& value) const;

  const Step& step_;
  std::span<Value* const> inputs_;
  Context context_;
};

}  // namespace tenon::core::onnx
