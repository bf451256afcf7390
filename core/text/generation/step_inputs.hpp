// The inputs that exporters derive from a model's tokens: masks, positions and flags.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/model/inputs.hpp"

namespace tenon::core::generation {

inline constexpr std::string_view kInputIds = "input_ids";
inline constexpr std::string_view kUseCacheBranch = "use_cache_branch";

// For one sequence with no padding. Masks and positions are views of tables that stay on the
// device, so a step uploads nothing.
class StepInputs {
 public:
  StepInputs(const onnx::Network& network, Device& device);

  static bool supplies(const onnx::Port& port);

  // `tokens` is [1, count], and follows `past` positions. The names point into this object.
  std::vector<onnx::GivenInput> make(const Tensor& tokens, std::int64_t past);

 private:
  enum class Role { tokens, mask, positions, has_past, logit_count };

  struct Input {
    std::string name;
    Role role;
    DType dtype;
    int rank;
    Device* device;
    Tensor table;
  };

  static std::optional<Role> role_of(const onnx::ValueInfo& input);
  static Tensor elements_of(Input& input, const Tensor& tokens, std::int64_t past);

  std::vector<Input> inputs_;
};

// Null if there is none.
const onnx::Port* find_port(std::span<const onnx::Port> ports, std::string_view name);
// The type that a port states, or else int64.
DType type_of(const onnx::Port& port);

}  // namespace tenon::core::generation
