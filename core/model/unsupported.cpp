#include "core/model/unsupported.hpp"

#include <map>
#include <set>

#include "core/model/operator.hpp"
#include "core/model/packed_integers.hpp"

namespace tenon::core::onnx {
namespace {

using Reasons = std::vector<std::string>;

void check_opset(const ModelProto& model, Reasons& reasons) {
  if (!model.opset || (*model.opset >= 1 && *model.opset <= kNewestOpset)) return;
  reasons.push_back(concat("opset ", *model.opset, ": the range is ", kOldestFullOpset, " to ",
                           kNewestOpset, ", and older ones where the meaning is the same"));
}

void check_ml_opset(const ModelProto& model, Reasons& reasons) {
  constexpr int64_t kNewestMlOpset = 5;
  const auto found = model.metadata.opsets.find("ai.onnx.ml");
  if (found == model.metadata.opsets.end() || found->second <= kNewestMlOpset) return;
  reasons.push_back(
      concat("opset ", found->second, " of ai.onnx.ml: the newest is ", kNewestMlOpset));
}

void check_port(std::string_view role, const Port& port, Reasons& reasons) {
  const ValueInfo& declared = port.declared;
  const std::string subject = concat(role, " '", declared.name, "'");
  const std::size_t rank = declared.shape ? declared.shape->size() : 0;
  if (!declared.is_tensor) reasons.push_back(subject + ", which is not a plain tensor");
  if (declared.type && declared.type->dtype() == TENON_DTYPE_NONE) {
    reasons.push_back(concat(subject, ", of the type ", declared.type->name()));
  }
  if (rank > TENON_MAX_TENSOR_RANK) {
    reasons.push_back(
        concat(subject, ", of rank ", rank, ": the limit is ", int{TENON_MAX_TENSOR_RANK}));
  }
}

void check_weights(const ModelProto& model, const Network& network, Reasons& reasons) {
  if (model.has_sparse_initializers) reasons.emplace_back("sparse weights");
  std::set<std::string> types;
  for (std::size_t id = 0; id < model.tensors.size(); ++id) {
    if (network.label_weights.contains(TensorId{id})) continue;
    const TensorProto& tensor = model.tensors[id];
    if (tensor.type.held_as() == TENON_DTYPE_NONE) types.insert(tensor.type.name());
  }
  for (const std::string& type : types) {
    reasons.push_back("weights of the type " + type);
  }
}

// What follows the operator's name, for each thing that is wrong with a step.
std::vector<std::string> faults_of(const Network& network, const Step& step) {
  if (!step.op) return {""};
  if (step.opset < step.op->since) return {concat(" before opset ", step.op->since)};
  std::vector<std::string> faults;
  if (misreads_packed_integers(network, step)) faults.emplace_back(" with integers below 8 bits");
  for (const Limit& limit : step.op->limits) {
    const std::string feature = about(describe(step.node), [&] { return limit(step.node); });
    if (!feature.empty()) faults.push_back(" with " + feature);
  }
  return faults;
}

void check_operators(const Network& network, Reasons& reasons) {
  std::map<std::string, std::size_t> counts;
  for_each_step(network.main, [&](const Step& step) {
    for (const std::string& fault : faults_of(network, step)) {
      ++counts[step.node.type + fault];
    }
  });
  for (const auto& [fault, count] : counts) {
    reasons.push_back(concat("operator ", fault, " (", count, count == 1 ? " node)" : " nodes)"));
  }
}

}  // namespace

std::vector<std::string> list_unsupported(const ModelProto& model, const Network& network) {
  Reasons reasons;
  check_opset(model, reasons);
  check_ml_opset(model, reasons);
  check_operators(network, reasons);
  check_weights(model, network, reasons);
  for (const Port& input : network.inputs) {
    check_port("input", input, reasons);
  }
  for (const Port& output : network.outputs) {
    check_port("output", output, reasons);
    if (!output.declared.type && network.values[output.value].packed_bits > 0) {
      reasons.push_back(concat("output '", output.declared.name, "', of integers below 8 bits"));
    }
  }
  return reasons;
}

}  // namespace tenon::core::onnx
