#include "core/model/model.hpp"

#include <algorithm>
#include <utility>

#include "core/graph/capture.hpp"
#include "core/model/idioms/idioms.hpp"
#include "core/model/operator.hpp"
#include "core/model/operators/ml/labels.hpp"
#include "core/model/operators/ml/operators.hpp"
#include "core/model/outputs.hpp"
#include "core/runtime/range.hpp"
#include "core/support/log.hpp"

namespace tenon::core::onnx {
namespace {

void check_weight_sizes(StepRewriter& rewriter, Step& step) {
  if (!step.op->check_sizes) return;
  std::vector<Tensor> constants;
  for (const ValueId input : step.inputs) {
    constants.push_back(rewriter.constant(input));
  }
  step.op->check_sizes(step.node.attributes, constants, step.packed_bits);
}

LoadedModel load(const ModelProto& proto, WeightsFiles& files, const Model::Options& options) {
  LoadedModel model{Network(proto), {}, options.device, options.precision};
  if (!model.network.unsupported.empty()) {
    fail(TENON_ERROR_UNSUPPORTED, "the model needs what is not supported:\n  ",
         join(model.network.unsupported, "\n  "));
  }
  model.tensors = decode_with_labels(proto, model.network, files);
  prepare_ml_steps(model.network, model.tensors);
  StepRewriter::run(
      model.network, model.tensors,
      {check_weight_sizes, recognize_atan2, recognize_quantized, extend_concatenation});
  if (options.edit) options.edit(model.network);
  model.generators = make_seeded_generators(model.network, model.device);
  log(TENON_LOG_INFO, "loaded a model of ", model.network.main.steps.size(), " nodes and ",
      format_bytes(model.network.weights.bytes), " of weights for ", model.device);
  return model;
}

// Whether a gradient may have to pass through the model, whose nodes must then be dispatched.
bool is_watched(std::span<const Tensor> inputs) {
  const Observer* observer = current_observer();
  return observer && std::ranges::any_of(inputs, [&](const Tensor& input) {
           return input.defined() && observer->watches(input);
         });
}

}  // namespace

Model::Model(const ModelProto& proto, WeightsFiles& files, const Options& options)
    : loaded_(load(proto, files, options)),
      plans_(std::make_shared<PlanCache>(options.device, options.max_plans)) {
  options.device.add_cache(plans_);
}

std::vector<Tensor> Model::run(std::span<const GivenInput> given) {
  const Range range("model run");
  const std::vector<Tensor> inputs = match_inputs(network().inputs, given, device());
  try {
    Values values = is_capturing() || is_watched(inputs) ? record(inputs) : execute(inputs);
    OutputSeparator separator(inputs, device());
    std::vector<Tensor> outputs;
    outputs.reserve(values.size());
    for (Value& value : values) {
      outputs.push_back(separator.take(value));
    }
    return outputs;
  } catch (const Error& error) {
    rethrow_with_disagreement(error, network().inputs, inputs);
  }
}

Values Model::record(std::span<const Tensor> inputs) const {
  Environment environment;
  std::string advice;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = network().inputs[i];
    const Tensor& input = inputs[i];
    if (!input.defined()) continue;
    const bool is_known =
        port.steers_shapes && input.device().is_host() && input.storage->is_frozen();
    environment[port.value] = is_known ? Value::known(input) : Value::computed(input);
    if (port.steers_shapes && !is_known) {
      advice = concat("; input '", port.declared.name,
                      "' steers shapes, so it must be a frozen CPU tensor");
    }
  }
  try {
    const PrecisionScope precision(loaded_.precision);
    return interpret(loaded_, network().main, environment);
  } catch (const NeedsData& need) {
    fail(TENON_ERROR_CAPTURE, "run: ", describe(need.step->node),
         " reads data on the host, which cannot be done during a capture", advice);
  }
}

Values Model::execute(std::span<const Tensor> inputs) {
  Environment environment;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].defined()) environment[network().inputs[i].value] = Value::computed(inputs[i]);
  }
  std::unique_ptr<Launcher> launcher = plans_->borrow_launcher();
  Values outputs;
  try {
    outputs = Executor(loaded_, *plans_, *launcher).run(std::move(environment));
  } catch (const Error&) {
    // A bad request, such as an index out of range, does the launcher no harm.
    plans_->give_back(std::move(launcher));
    throw;
  }
  plans_->give_back(std::move(launcher));
  return outputs;
}

}  // namespace tenon::core::onnx
