#include "core/graph/fingerprint.hpp"

#include <span>
#include <tuple>
#include <type_traits>

namespace tenon::core {
namespace {

// FNV-1a.
class Hasher {
 public:
  Fingerprint value() const { return state_; }

  template <class... Values>
  void add(const Values&... values) {
    (add_bytes(std::as_bytes(std::span(&values, 1))), ...);
  }

  void add_view(const Tensor& view) {
    add(view.offset);
    add_layout(view.dtype, view.shape, view.strides);
  }

  void add_layout(DType dtype, const Shape& shape, const Shape& strides) {
    add(dtype, shape.size());
    for (int dim = 0; dim < shape.size(); ++dim)
      add(shape[dim], strides[dim]);
  }

  void add_params(const Params& params) {
    add(params.index());
    std::visit([this](const auto& kind_params) { add_fields(kind_params); }, params);
  }

 private:
  void add_fields(const ElementwiseProgram& program) {
    add(program.size());
    add_bytes(std::as_bytes(std::span(program)));
  }

  // Skips padding, whose bytes may differ between equal values.
  template <class Value>
  void add_fields(const Value& value) {
    if constexpr (std::has_unique_object_representations_v<Value> ||
                  std::is_same_v<Value, double>) {
      add(value);
    } else {
      std::apply([this](const auto&... fields) { (this->add_fields(fields), ...); },
                 fields_of(value));
    }
  }

  void add_bytes(std::span<const std::byte> bytes) {
    constexpr Fingerprint kPrime = Fingerprint{1} << 88 | 0x13b;
    for (const std::byte byte : bytes)
      state_ = (state_ ^ static_cast<Fingerprint>(byte)) * kPrime;
  }

  Fingerprint state_ = Fingerprint{0x6c62272e07bb0142} << 64 | 0x62b821756295c58d;
};

}  // namespace

Fingerprint query_fingerprint(const Node& node) {
  Hasher hasher;
  hasher.add_params(node.params);
  hasher.add(node.precision, node.constant_inputs.to_ulong(), node.inputs.size());
  for (const std::vector<Tensor>* operands : {&node.inputs, &node.outputs}) {
    for (const Tensor& operand : *operands)
      hasher.add_layout(operand.dtype, operand.shape, operand.strides);
  }
  for (const PackedInput& packed : node.packed_inputs) {
    hasher.add(packed.index, packed.format);
    hasher.add_layout(packed.dtype, packed.shape, packed.strides);
  }
  return hasher.value();
}

void Fingerprints::add(const Node& node) {
  Hasher hasher;
  hasher.add_params(node.params);
  hasher.add(node.precision, node.inputs.size());
  const auto add_operand = [&](const Tensor& operand) {
    hasher.add_view(operand);
    if (!operand.defined()) return;
    const Storage& storage = *operand.storage;
    const auto device = reinterpret_cast<std::uintptr_t>(&storage.device());
    hasher.add(device, storage.bytes(), storage.frozen_id(), contents_[&storage]);
  };
  for (const Tensor& input : node.inputs)
    add_operand(input);
  for (const Tensor& output : node.outputs)
    add_operand(output);

  for (const Tensor& output : node.outputs) {
    hasher.add('>');
    contents_[output.storage.get()] = hasher.value();
  }
}

}  // namespace tenon::core
