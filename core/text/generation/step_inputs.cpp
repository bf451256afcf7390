#include "core/text/generation/step_inputs.hpp"

#include <algorithm>
#include <bit>

#include "core/ops/copy.hpp"
#include "core/ops/factories.hpp"
#include "core/runtime/registry.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core::generation {
namespace {

constexpr int kUsualRank = 2;  // [batch, length]

}  // namespace

const onnx::Port* find_port(std::span<const onnx::Port> ports, std::string_view name) {
  const auto found = std::ranges::find_if(
      ports, [&](const onnx::Port& port) { return port.declared.name == name; });
  return found == ports.end() ? nullptr : &*found;
}

DType type_of(const onnx::Port& port) {
  return port.declared.type ? port.declared.type->dtype() : TENON_INT64;
}

std::optional<StepInputs::Role> StepInputs::role_of(const onnx::ValueInfo& input) {
  // A mask for each query, or positions along several axes, would need other values.
  if (input.shape && input.shape->size() > kUsualRank) return std::nullopt;
  const std::string& name = input.name;
  if (name == kInputIds) return Role::tokens;
  if (name == "attention_mask" || name == "decoder_attention_mask") return Role::mask;
  if (name == "position_ids" || name == "cache_position") return Role::positions;
  if (name == kUseCacheBranch) return Role::has_past;
  if (name == "num_logits_to_keep" || name == "logits_to_keep") return Role::logit_count;
  return std::nullopt;
}

bool StepInputs::supplies(const onnx::Port& port) {
  return role_of(port.declared).has_value();
}

StepInputs::StepInputs(const onnx::Network& network, Device& device) {
  for (const onnx::Port& port : network.inputs) {
    const onnx::ValueInfo& declared = port.declared;
    const std::optional<Role> role = role_of(declared);
    if (!role) continue;
    const int rank = declared.shape ? static_cast<int>(declared.shape->size()) : kUsualRank;
    // The host reads what steers shapes, and would have to wait for the device to get it.
    Device& place = port.steers_shapes ? host_device() : device;
    inputs_.push_back({declared.name, *role, type_of(port), rank, &place});
  }
}

std::vector<onnx::GivenInput> StepInputs::make(const Tensor& tokens, int64_t past) {
  std::vector<onnx::GivenInput> given;
  for (Input& input : inputs_) {
    const Tensor elements = elements_of(input, tokens, past);
    Shape shape = Shape::filled(input.rank, 1);
    if (input.rank > 0) shape[input.rank - 1] = elements.numel();
    given.push_back({input.name, view(elements, shape)});
  }
  return given;
}

Tensor StepInputs::elements_of(Input& input, const Tensor& tokens, int64_t past) {
  constexpr std::uint64_t kShortestTable = 1024;
  Device& device = *input.device;
  if (input.role == Role::tokens) return to(tokens, input.dtype);
  if (input.role == Role::has_past) return full({}, past > 0, input.dtype, device);
  if (input.role == Role::logit_count) return full({}, 1, input.dtype, device);

  const int64_t total = past + tokens.numel().fixed();
  const bool is_mask = input.role == Role::mask;
  if (!input.table.defined() || input.table.numel() < total) {
    const auto length =
        static_cast<int64_t>(std::bit_ceil(std::max<std::uint64_t>(total, kShortestTable)));
    input.table =
        is_mask ? full({length}, 1, input.dtype, device) : to(iota(length, device), input.dtype);
  }
  return slice(input.table, 0, is_mask ? 0 : past, total);
}

}  // namespace tenon::core::generation
