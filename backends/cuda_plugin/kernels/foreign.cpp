// Nodes whose work is not a kernel of ours: transfers, and the functions of extensions.
#include <string>
#include <vector>

#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"
#include "backends/cuda_plugin/runtime/driver.hpp"

namespace tenon::cuda {
namespace {

// A copy of a custom node that outlives the call it came in.
class OwnedCustomNode {
 public:
  explicit OwnedCustomNode(const tenon_node& node)
      : node_(node), params_(*node.params.custom), label_(node.label ? node.label : "") {
    views_.reserve(node.input_count + node.output_count);
    for (const auto operands :
         {std::span(node.inputs, node.input_count), std::span(node.outputs, node.output_count)}) {
      for (const tenon_operand& operand : operands) {
        operands_.push_back(views_.emplace_back(operand));
      }
    }
    node_.label = label_.c_str();
    node_.inputs = operands_.data();
    node_.outputs = operands_.data() + node.input_count;
    node_.params.custom = &params_;
    node_.dependencies = nullptr;
    node_.dependency_count = 0;
  }
  OwnedCustomNode(const OwnedCustomNode&) = delete;
  OwnedCustomNode& operator=(const OwnedCustomNode&) = delete;

  void enqueue(CUstream stream) const {
    tenon_message error{};
    const tenon_status status = params_.enqueue(params_.context, &node_, stream, &error);
    if (status != TENON_OK) throw Failure(status, error.text);
  }

 private:
  tenon_node node_;
  tenon_custom_params params_;
  std::string label_;
  std::vector<View> views_;
  std::vector<tenon_operand> operands_;
};

}  // namespace

bool query_custom(const GpuInfo& /*gpu*/, const tenon_node& node, tenon_needs& needs) {
  needs.workspace_bytes = node.params.custom->workspace_bytes;
  return true;
}

void emit_custom(const GpuInfo& /*gpu*/, const tenon_node& node, CommandList& commands) {
  commands.add([custom = std::make_shared<OwnedCustomNode>(node)](CUstream stream) {
    custom->enqueue(stream);
  });
}

void emit_transfer(const GpuInfo& /*gpu*/, const tenon_node& node, CommandList& commands) {
  commands.add([source = node.inputs[0].data, target = node.outputs[0].data,
                bytes = element_count(node.inputs[0]),
                to_host = node.params.transfer->to_host != 0](CUstream stream) {
    if (to_host) {
      check(driver().cuMemcpyDtoHAsync(target, device_address(source), bytes, stream),
            "copy from the GPU");
    } else {
      check(driver().cuMemcpyHtoDAsync(device_address(target), source, bytes, stream),
            "copy to the GPU");
    }
  });
}

}  // namespace tenon::cuda
