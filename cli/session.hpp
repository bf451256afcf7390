// Steps that the subcommands which run a model share.
#pragma once

#include <tenon/graph.hpp>
#include <tenon/model.hpp>

#include <optional>
#include <string>
#include <vector>

#include "cli/commands.hpp"

namespace tenon::cli {

// Applies --threads and --device, saying on standard error what `auto` took.
Device set_up_device(const Arguments& arguments);

// Moves the inputs to where a captured run reads them.
NamedTensors place_inputs(const Model& model, NamedTensors inputs);

// One run of a model, to be repeated. It is a graph, unless a shape or a branch depends on the
// data.
class RepeatedRun {
 public:
  RepeatedRun(const Model& model, NamedTensors placed_inputs);

  const std::optional<Graph>& graph() const { return graph_; }

  void run() const;
  std::string plan(PlanFormat format) const;
  std::vector<KernelTime> time_kernels() const;

 private:
  Model model_;
  NamedTensors inputs_;
  // Work whose results nobody holds would be dropped.
  std::vector<Tensor> outputs_;
  std::optional<Graph> graph_;
};

}  // namespace tenon::cli
