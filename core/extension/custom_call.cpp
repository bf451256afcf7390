#include "core/extension/custom_call.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <utility>

#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/factories.hpp"
#include "core/support/error.hpp"

namespace tenon::core {
namespace {

using Buffers = std::array<tenon_buffer, TENON_MAX_OPERANDS>;

tenon_buffer shape_and_type_of(const Tensor& x) {
  tenon_buffer buffer{.rank = x.rank(), .dtype = x.dtype};
  std::ranges::copy(fixed(x.shape), buffer.shape);
  return buffer;
}

bool is_empty(const tenon_buffer& buffer) {
  return std::count(buffer.shape, buffer.shape + buffer.rank, 0) > 0;
}

// One call, with all that its kernel needs but the addresses. Nodes share it.
class BoundCall {
 public:
  BoundCall(const CustomOp& op, std::span<const Tensor> inputs,
            std::vector<CustomAttribute> attributes)
      : op_(op),
        kernel_(op.kernel_on(inputs.front().device())),
        attributes_(std::move(attributes)),
        input_count_(inputs.size()) {
    for (const CustomAttribute& attribute : attributes_) {
      plain_attributes_.push_back({attribute.name.c_str(), attribute.numbers.data(),
                                   attribute.numbers.size(),
                                   attribute.text ? attribute.text->c_str() : nullptr});
    }
    std::transform(inputs.begin(), inputs.end(), buffers_.begin(), shape_and_type_of);
    infer_outputs();
  }

  std::uint64_t workspace_bytes() const { return workspace_bytes_; }

  CustomCall description() const {
    const std::span buffers(buffers_);
    return {op_, plain_attributes_, buffers.first(input_count_),
            buffers.subspan(input_count_, op_.output_count())};
  }

  Tensor make_output(std::size_t index, Device& device) const {
    const tenon_buffer& output = buffers_[input_count_ + index];
    if (dtype_size(output.dtype) == 0 || output.rank < 0 || output.rank > TENON_MAX_RANK) {
      reject(op_.name(), "no type and shape were inferred for output ", index);
    }
    return empty(Dims(std::span(output.shape, output.rank)), output.dtype, device);
  }

  // Empty operands never reach a backend, so the node has the others only.
  static tenon_status enqueue(void* context, const tenon_node* node, void* native_stream,
                              tenon_message* error) {
    const auto& self = *static_cast<const BoundCall*>(context);
    Buffers buffers = self.buffers_;
    const tenon_operand* input = node->inputs;
    const tenon_operand* output = node->outputs;
    for (std::size_t i = 0; i < self.input_count_ + self.op_.output_count(); ++i) {
      if (!is_empty(buffers[i]))
        buffers[i].data = (i < self.input_count_ ? input++ : output++)->data;
    }
    tenon_kernel_call call = self.call_with(buffers);
    call.workspace = node->workspace;
    call.stream = native_stream;
    return self.invoke(self.kernel_, call, *error);
  }

 private:
  tenon_kernel_call call_with(Buffers& buffers) const {
    return {.size = sizeof(tenon_kernel_call),
            .inputs = buffers.data(),
            .input_count = input_count_,
            .outputs = buffers.data() + input_count_,
            .output_count = op_.output_count(),
            .attributes = plain_attributes_.data(),
            .attribute_count = plain_attributes_.size(),
            .workspace_bytes = workspace_bytes_};
  }

  // Puts the op's name before the message of a failure.
  tenon_status invoke(const tenon_kernel& kernel, tenon_kernel_call& call,
                      tenon_message& error) const {
    tenon_message cause;
    cause.text[0] = '\0';
    const tenon_status status = kernel.function(kernel.context, &call, &cause);
    if (status != TENON_OK) {
      std::snprintf(error.text, sizeof error.text, "%.200s: %.800s", op_.name().c_str(),
                    cause.text);
    }
    return status;
  }

  void infer_outputs() {
    tenon_kernel_call call = call_with(buffers_);
    tenon_message error;
    const tenon_status status = invoke(op_.infer(), call, error);
    if (status != TENON_OK) throw_backend_error(status, error);
    workspace_bytes_ = call.workspace_bytes;
  }

  const CustomOp& op_;
  tenon_kernel kernel_;
  std::vector<CustomAttribute> attributes_;
  std::vector<tenon_attribute> plain_attributes_;
  std::size_t input_count_;
  Buffers buffers_{};
  std::uint64_t workspace_bytes_ = 0;
};

}  // namespace

std::vector<Tensor> call_custom_op(const CustomOp& op, std::span<const Tensor> inputs,
                                   std::vector<CustomAttribute> attributes) {
  if (inputs.empty() || inputs.size() + op.output_count() > TENON_MAX_OPERANDS) {
    reject(op.name(), "takes 1 to ", TENON_MAX_OPERANDS - op.output_count(), " inputs, not ",
           inputs.size());
  }
  for (const Tensor& input : inputs) {
    if (input.rank() <= TENON_MAX_RANK) continue;
    fail(TENON_ERROR_UNSUPPORTED, op.name(), ": ", input, " is past a custom op's limit of ",
         int{TENON_MAX_RANK}, " dimensions");
  }
  const auto call = std::make_shared<BoundCall>(op, inputs, std::move(attributes));
  Node node{op.name(), Custom{{BoundCall::enqueue, call.get(), call->workspace_bytes()}, call}};
  for (const Tensor& input : inputs) {
    if (input.numel() > 0) node.inputs.push_back(contiguous(input));
  }
  std::vector<Tensor> outputs;
  for (std::size_t i = 0; i < op.output_count(); ++i) {
    outputs.push_back(call->make_output(i, inputs.front().device()));
    if (outputs.back().numel() > 0) node.outputs.push_back(outputs.back());
  }
  if (!node.outputs.empty()) dispatch(std::move(node));
  return outputs;
}

CustomCall call_behind(const Custom& custom) {
  return static_cast<const BoundCall*>(custom.call.context)->description();
}

}  // namespace tenon::core
