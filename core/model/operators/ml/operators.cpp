#include "core/model/operators/ml/operators.hpp"

#include <algorithm>

#include "core/model/operators/ml/support.hpp"
#include "core/node/recording.hpp"

namespace tenon::core::onnx {
namespace {

const MlOperators& ml_table() {
  // Never destroyed, since models may outlive main.
  static const MlOperators& table = *[] {
    auto* rows = new MlOperators;
    for (const auto family : {encoder_operators, linear_operators, preprocessing_operators,
                              svm_operators, tree_operators}) {
      std::ranges::copy(family(), std::back_inserter(*rows));
    }
    return rows;
  }();
  return table;
}

class Preparer {
 public:
  // The calls of a function share the tensors in its attributes, but each converts them anew.
  explicit Preparer(std::span<const Tensor> tensors) : tensors_(tensors) {
    for (const Tensor& tensor : tensors) {
      elements_left_ += tensor.numel().fixed();
    }
  }

  void prepare(const MlOperator& row, Step& step) {
    count_tensors(step.node.attributes);
    const MlAttributes attributes(std::exchange(step.node.attributes, {}), tensors_);
    step.own_op = std::make_shared<const Operator>(Operator{row.name, 0, row.prepare(attributes)});
    step.op = step.own_op.get();
  }

 private:
  static constexpr int64_t kMostRepeatedElements = 1 << 24;

  void count_tensors(const Attributes& attributes) {
    for (const auto& [name, value] : attributes.all()) {
      const TensorId* id = std::get_if<TensorId>(&value);
      if (id) elements_left_ -= tensors_[static_cast<std::size_t>(*id)].numel().fixed();
    }
    if (elements_left_ >= 0) return;
    fail(TENON_ERROR_UNSUPPORTED, "inlining the model's functions is past the limit of ",
         kMostRepeatedElements, " elements of tensors in attributes");
  }

  std::span<const Tensor> tensors_;
  int64_t elements_left_ = kMostRepeatedElements;
};

}  // namespace

const MlOperator* ml_operator_of(const Step& step) {
  if (!step.op || step.op->run) return nullptr;
  const auto found = std::ranges::find(ml_table(), step.op->name, &MlOperator::name);
  return found == ml_table().end() ? nullptr : &*found;
}

Operators ml_operators() {
  Operators operators;
  for (const MlOperator& row : ml_table()) {
    // These need no opset of the default domain, and a model may import none.
    Operator& added = operators.emplace_back(Operator{.name = row.name, .since = 0});
    added.limits = row.limits;
    added.limits.push_back(only_attributes(row.attributes));
  }
  return operators;
}

void prepare_ml_steps(Network& network, std::span<const Tensor> tensors) {
  const PauseRecording eagerly;
  Preparer preparer(tensors);
  for_each_step(network.main, [&](Step& step) {
    const MlOperator* row = ml_operator_of(step);
    if (row) about(describe(step.node), [&] { preparer.prepare(*row, step); });
  });
}

}  // namespace tenon::core::onnx
