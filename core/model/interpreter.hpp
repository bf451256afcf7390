// Turning a model's steps into calls of the core's ops, which a capture may be recording.
#pragma once

#include <map>

#include "core/model/call.hpp"
#include "core/node/node.hpp"

namespace tenon::core::onnx {

// What every run of a model shares.
struct LoadedModel {
  Network network;
  std::vector<Tensor> tensors;  // Frozen, on the CPU, and by TensorId.
  Device& device;
  Precision precision;
  SeededGenerators generators;
};

// The values that have been given or worked out so far. Weights join it when they are first read.
using Environment = std::map<ValueId, Value>;

Value& look_up(const LoadedModel& model, Environment& environment, ValueId value);

// Adds the step's outputs to the environment. Steps on small known values run at once, on the
// host. Throws NeedsData.
void interpret(const LoadedModel& model, const Step& step, Environment& environment,
               const BlockRunner& run_block);

// The same, where the blocks in the step are interpreted too.
void interpret(const LoadedModel& model, const Step& step, Environment& environment);

// Interprets every step of a block whose inputs are in the environment, and gives its outputs.
Values interpret(const LoadedModel& model, const Block& block, Environment& environment);

void bind_inputs(const Block& block, Values inputs, Environment& environment);
Values look_up_outputs(const LoadedModel& model, const Block& block, Environment& environment);

}  // namespace tenon::core::onnx
