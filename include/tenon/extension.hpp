// Ops of the program's own, which work eagerly, in captures and as custom ONNX operators.
#pragma once

#include <tenon/c/autodiff.h>
#include <tenon/c/extension.h>
#include <tenon/kernel.hpp>
#include <tenon/shape.hpp>
#include <tenon/tensor.hpp>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

namespace tenon {

struct OpDefinition {
  // "DOMAIN.Name", which also serves the ONNX nodes of that domain and type.
  std::string name;
  // Checks the inputs and sets the outputs. It is given no data.
  Kernel infer = nullptr;
  Kernel cpu = nullptr;
  // The name given to tenon_add_extension, if that has a CUDA half.
  std::string extension;
  std::uint32_t output_count = 1;
};

// A named constant of a call: {"alpha", 0.5}, {"mode", "nearest"}.
class Attribute {
 public:
  Attribute(std::string name, double number) : name_(std::move(name)), numbers_{number} {}
  Attribute(std::string name, std::vector<double> numbers)
      : name_(std::move(name)), numbers_(std::move(numbers)) {}
  Attribute(std::string name, std::initializer_list<double> numbers)
      : name_(std::move(name)), numbers_(numbers) {}
  Attribute(std::string name, std::string text)
      : name_(std::move(name)), text_(std::move(text)), is_text_(true) {}

  tenon_attribute get() const noexcept {
    return {name_.c_str(), numbers_.data(), numbers_.size(), is_text_ ? text_.c_str() : nullptr};
  }

 private:
  std::string name_;
  std::vector<double> numbers_;
  std::string text_;
  bool is_text_ = false;
};

class Op {
 public:
  Op() = default;

  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs,
                                 const std::vector<Attribute>& attributes = {}) const {
    std::vector<tenon_attribute> list;
    list.reserve(attributes.size());
    for (const Attribute& attribute : attributes)
      list.push_back(attribute.get());

    std::vector<tenon_tensor*> handles(output_count_);
    std::vector<Tensor> outputs;
    outputs.reserve(output_count_);
    check(tenon_call_op(name_.c_str(), detail::handles(inputs).data(), inputs.size(), list.data(),
                        list.size(), handles.data(), handles.size()));
    for (tenon_tensor* handle : handles)
      outputs.emplace_back(handle);
    return outputs;
  }

 private:
  friend Op register_op(const OpDefinition& definition);
  explicit Op(const OpDefinition& definition)
      : name_(definition.name), output_count_(definition.output_count) {}

  std::string name_;
  std::size_t output_count_ = 0;
};

// A name can be registered once. Models that use the op must be loaded afterwards.
inline Op register_op(const OpDefinition& definition) {
  const auto to_c = [](Kernel kernel) {
    return tenon_kernel{kernel ? detail::run_kernel : nullptr, reinterpret_cast<void*>(kernel)};
  };
  const char* extension = definition.extension.empty() ? nullptr : definition.extension.c_str();
  const tenon_op_definition plain{sizeof(plain),           definition.output_count,
                                  definition.name.c_str(), to_c(definition.infer),
                                  to_c(definition.cpu),    extension};
  check(tenon_register_op(&plain));
  return Op(definition);
}

// A call of an op that a gradient has reached, with its attributes.
class GradientCall : KernelCall {
 public:
  GradientCall(const tenon_gradient_call& call, tenon_kernel_call& attributes)
      : KernelCall(attributes),
        inputs(share(call.inputs, call.input_count)),
        outputs(share(call.outputs, call.output_count)),
        cotangents(share(call.cotangents, call.output_count)),
        is_wanted(call.is_wanted, call.is_wanted + call.input_count) {}

  using KernelCall::number;
  using KernelCall::numbers;
  using KernelCall::text;

  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  std::vector<Tensor> cotangents;  // The gradient for each output.
  std::vector<bool> is_wanted;     // For each input.

 private:
  static std::vector<Tensor> share(const tenon_tensor* const* handles, std::size_t count) {
    std::vector<Tensor> tensors;
    tensors.reserve(count);
    for (std::size_t i = 0; i < count; ++i)
      tensors.emplace_back(detail::call<tenon_tensor*>(tenon_tensor_retain, handles[i]));
    return tensors;
  }
};

// Computes, with Tenon's ops, a gradient for each input. One that is not wanted may be undefined.
using GradientRule = std::vector<Tensor> (*)(const GradientCall& call);

namespace detail {

// A tenon_gradient_rule whose context is a GradientRule.
inline tenon_status run_gradient_rule(void* context, const tenon_gradient_call* call,
                                      tenon_tensor** gradients, tenon_message* error) {
  return report_failure(error, [&] {
    tenon_kernel_call attributes{};
    attributes.attributes = call->attributes;
    attributes.attribute_count = call->attribute_count;
    const std::vector<Tensor> given = reinterpret_cast<GradientRule>(context)({*call, attributes});
    if (given.size() != call->input_count) {
      throw std::invalid_argument("it must give one gradient for each input");
    }
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (given[i].defined()) check(tenon_tensor_retain(given[i].handle(), &gradients[i]));
    }
  });
}

}  // namespace detail

// Lets gradients pass through a registered op. An op can be given a rule once.
inline void register_gradient(const std::string& op_name, GradientRule rule) {
  check(tenon_register_gradient(op_name.c_str(), rule ? detail::run_gradient_rule : nullptr,
                                reinterpret_cast<void*>(rule)));
}

}  // namespace tenon
