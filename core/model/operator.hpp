// The table of ONNX's operators, each of which is a short composition of the core's ops.
#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/call.hpp"

namespace tenon::core::onnx {

// Every operator of the table is supported in each opset between these that has it.
inline constexpr int64_t kOldestFullOpset = 7;
inline constexpr int64_t kNewestOpset = 27;

// A node's outputs. An operator may leave out those at the end that the node does not name.
struct Results : std::vector<Tensor> {
  Results() = default;
  Results(const Tensor& only) : vector{only} {}
  Results(std::initializer_list<Tensor> all) : vector(all) {}
};

// Some of a node's inputs, by position.
class InputSet {
 public:
  InputSet(std::initializer_list<int> positions = {}) {
    for (const int position : positions) {
      bits_ |= 1U << position;
    }
  }

  bool contains(std::size_t position) const {
    return position < 8 * sizeof bits_ && (bits_ >> position & 1U) != 0;
  }

 private:
  unsigned bits_ = 0;
};

using Implementation = std::function<Results(const Call&)>;
// For operators that pass values along as they are, whether known, computed or sequences.
using Routing = Values (*)(const Call&);

// What a node asks for that is not supported, such as "mode 'cubic'"; empty if nothing.
using Limit = std::function<std::string(const NodeProto&)>;

// Throws if the sizes of a node's weights disagree with each other or with its attributes. It runs
// at load, where each input that is not a constant is undefined.
using SizeCheck = void (*)(const Attributes& attributes, std::span<const Tensor> inputs,
                           int packed_bits);

struct Operator {
  std::string_view name;
  int64_t since;  // The oldest opset whose meaning it has.
  Implementation run;
  InputSet steering;    // Inputs whose elements it reads on the host.
  InputSet shape_only;  // Inputs of which it needs nothing but the shape and type.
  InputSet packed;      // Inputs that may be integers of 2 or 4 bits, held as bytes.
  std::vector<Limit> limits;
  SizeCheck check_sizes = nullptr;
  bool is_random = false;
  bool iterates = false;    // It runs a body, or a cell, many times.
  Routing route = nullptr;  // In place of `run`.
};

using Operators = std::vector<Operator>;

// Null if there is none. Outside the default domain, an op that the program has registered comes
// before the table's.
const Operator* find_operator(std::string_view name);
// The same among the registered ops alone.
const Operator* find_custom_operator(std::string_view name);

// A string attribute is absent or one of the words.
Limit one_of(std::string_view attribute, std::vector<std::string> words);
// An attribute is absent or names a type that Tenon has.
Limit type_in(std::string_view attribute);
// An integer attribute is absent or one of the numbers.
Limit integer_in(std::string_view attribute, std::vector<int64_t> numbers);
// The node has no other attributes. This is for domains whose operators gain attributes without a
// new opset, so that a later one is refused and not ignored.
Limit only_attributes(std::vector<std::string_view> names);
// The node leaves out each input from position `first` on. `names` are those of the first few.
Limit no_inputs_from(std::size_t first, std::vector<std::string_view> names = {});

// The families, each in its file under operators/.
Operators activation_operators();
Operators arithmetic_operators();
Operators attention_operators();
Operators block_quantized_operators();
Operators constant_operators();
Operators control_flow_operators();
Operators convolution_operators();
Operators experimental_operators();
Operators indexing_operators();
Operators integer_product_operators();
Operators join_operators();
Operators loss_operators();
Operators microsoft_operators();
Operators ml_operators();
Operators normalization_operators();
Operators pooling_operators();
Operators product_operators();
Operators qlinear_operators();
Operators quantization_operators();
Operators random_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators sampling_operators();
Operators selection_operators();
Operators sequence_operators();
Operators signal_operators();
Operators view_operators();

}  // namespace tenon::core::onnx
