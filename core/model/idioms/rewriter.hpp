// Matching and replacing a network's steps while it loads.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/model/network.hpp"
#include "core/tensor/tensor.hpp"

namespace tenon::core::onnx {

// Knows which step makes each value and which read it, through all blocks. No step is added or
// removed, so the model's description still counts the file's operators.
class StepRewriter {
 public:
  using Rule = void (*)(StepRewriter& rewriter, Step& step);

  // Applies the rules to each step in order. `tensors` are the model's, by TensorId.
  static void run(Network& network, std::span<const Tensor> tensors,
                  std::initializer_list<Rule> rules);

  // Null unless a step of this operator makes the value. This and constant() see through Identity.
  Step* maker(ValueId value, std::string_view type) const;
  // Null unless one input of such a step, in the maker's block, is all that reads the value.
  Step* only_reader(ValueId value, std::string_view type) const;
  // The first step that read the value, if that is in the block of `step`.
  const Step* first_reader_beside(ValueId value, const Step& step) const;
  // The weight or the Constant's tensor that the value is. Undefined for any other.
  Tensor constant(ValueId value) const;
  bool is_model_input(ValueId value) const;

  // Steps that nothing reads any more are retired.
  void replace(Step& step, const Operator& op, std::vector<ValueId> inputs);
  // `step` makes the output of `last` in place of its own, which only led there.
  void take_output(Step& step, Step& last);

 private:
  struct Uses {
    Step* maker = nullptr;
    Step* first_reader = nullptr;
    Step* last_reader = nullptr;
    std::size_t reader_count = 0;  // A block's output counts too.
  };

  StepRewriter(Network& network, std::span<const Tensor> tensors);
  ValueId original_of(ValueId value) const;
  void note_block(Block& block);
  void note_readings(Step& step);
  void release(std::vector<ValueId> values);

  Network& network_;
  std::span<const Tensor> tensors_;
  std::vector<Uses> uses_;  // By ValueId.
  std::unordered_map<const Step*, const Block*> blocks_;
  bool has_changed_ = false;
};

// kNoValue for one that is left out.
inline ValueId input_of(const Step& step, std::size_t position) {
  return position < step.inputs.size() ? step.inputs[position] : kNoValue;
}

// Whether the step runs Tenon's own operator of this name, in the default domain or ONNX Runtime's.
bool is_operator(const Step& step, std::string_view type);

}  // namespace tenon::core::onnx
