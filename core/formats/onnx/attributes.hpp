// The named constants of an ONNX node.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/formats/onnx/tensor_proto.hpp"

namespace tenon::core::onnx {

// Positions among all the tensors, and all the graphs, of a model.
enum class TensorId : std::size_t {};
enum class GraphId : std::size_t {};

// Each of these reads a message that an attribute holds, and adds it to the model.
struct NestedReaders {
  std::function<TensorId(const Extent&)> tensor;
  std::function<GraphId(const Extent&)> graph;
};

// Each getter gives the fallback for an attribute that is absent, and refuses one of another kind.
class Attributes {
 public:
  // In a function's body, this stands for an attribute of the node that calls the function.
  struct Reference {
    std::string name;
  };

  // Types and sparse tensors are kept as std::monostate.
  using Value =
      std::variant<std::monostate, int64_t, float, std::string, TensorId, GraphId, Reference,
                   std::vector<int64_t>, std::vector<float>, std::vector<std::string>>;

  // Adds an AttributeProto.
  void parse(const Extent& message, const NestedReaders& readers);

  // Gives each reference its value among `arguments`, and drops those that have none.
  void resolve(const Attributes& arguments);
  // Adds a flag, or changes it.
  void set(std::string_view name, bool flag);
  // Adds those of `defaults` that are absent.
  void complete(const Attributes& defaults);

  std::vector<std::pair<std::string, GraphId>> graphs() const;

  const std::vector<std::pair<std::string, Value>>& all() const { return values_; }

  bool has(std::string_view name) const { return find(name) != nullptr; }

  // With no fallback, the attribute is required.
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const;
  double real(std::string_view name, double fallback) const;
  std::string text(std::string_view name, const std::string& fallback) const;
  TensorId tensor(std::string_view name) const;

  // Empty if absent.
  std::vector<int64_t> integers(std::string_view name) const;
  std::vector<float> reals(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  Dims dims(std::string_view name) const { return Dims(integers(name)); }

 private:
  const Value* find(std::string_view name) const;

  template <class T>
  T get(std::string_view name, std::string_view kind, std::optional<T> fallback) const;

  std::vector<std::pair<std::string, Value>> values_;
};

}  // namespace tenon::core::onnx
