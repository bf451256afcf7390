#include <tenon/c/autodiff.h>

#include <memory>
#include <vector>

#include "core/autodiff/rules/custom.hpp"
#include "core/autodiff/tape.hpp"
#include "core/capi/support.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/factories.hpp"
#include "core/support/thread_state.hpp"

using namespace tenon::core;
using autodiff::Tape;

namespace {

struct OpenTape {
  std::unique_ptr<Tape> tape;
  Observer** slot;  // Where it became the observer: of eager ops, or of the thread's capture.
};

// Innermost last.
std::vector<OpenTape>& open_tapes() {
  return thread_state<std::vector<OpenTape>>();
}

std::unique_ptr<Tape> pop_tape() noexcept {
  OpenTape open = std::move(open_tapes().back());
  open_tapes().pop_back();
  if (*open.slot == open.tape.get()) *open.slot = open.tape->outer();
  return std::move(open.tape);
}

std::unique_ptr<Tape> end_tape(std::string_view op, std::size_t variable_count) {
  if (open_tapes().empty()) reject(op, "this thread has no tape to end");
  const bool is_current = current_observer() == open_tapes().back().tape.get();
  std::unique_ptr<Tape> tape = pop_tape();
  if (!is_current)
    fail(TENON_ERROR_CAPTURE, op, ": a capture began or ended while the tape was open");
  if (variable_count != tape->variable_count()) {
    reject(op, "there are ", tape->variable_count(), " variables, not ", variable_count);
  }
  return tape;
}

// A tangent or cotangent of the caller's, which may be null.
Tensor direction_from_c(std::string_view op, const tenon_tensor* given, const Tensor& like) {
  Tensor direction = optional_from_c(given);
  if (!direction.defined()) return direction;
  require_floating(op, like);
  if (direction.dtype != like.dtype || direction.shape != like.shape ||
      &direction.device() != &like.device()) {
    reject(op, "was given ", direction, " on ", direction.device(), " as the direction for ", like,
           " on ", like.device());
  }
  return direction;
}

Tensor new_derivative(const Tensor& derivative, const Tensor& like) {
  return derivative.defined() ? clone(derivative) : full(like.shape, 0, like.dtype, like.device());
}

void store_gradients(Tape& tape, std::span<const Tensor> outputs,
                     std::span<const Tensor> cotangents, tenon_tensor** handles) {
  if (tape.variable_count() > 0) required(handles, "the list of gradients");
  std::vector<Tensor> gradients = tape.pull_back(outputs, cotangents);
  for (std::size_t i = 0; i < gradients.size(); ++i)
    gradients[i] = new_derivative(gradients[i], tape.outline(i));
  store_handles(gradients, handles);
}

// Handles that last for one call of a rule, unless it retains them.
class HandleList {
 public:
  explicit HandleList(std::size_t count) : handles_(count) {}
  explicit HandleList(const std::vector<Tensor>& tensors) : handles_(tensors.size()) {
    store_handles(tensors, data());
  }
  HandleList(const HandleList&) = delete;
  HandleList& operator=(const HandleList&) = delete;
  ~HandleList() { std::ranges::for_each(handles_, release<tenon_tensor>); }

  tenon_tensor** data() { return handles_.data(); }

 private:
  std::vector<tenon_tensor*> handles_;
};

std::vector<Tensor> call_rule(tenon_gradient_rule* rule, void* context,
                              const autodiff::CustomBackward& backward) {
  HandleList inputs(backward.inputs);
  HandleList outputs(backward.outputs);
  HandleList cotangents(backward.cotangents);
  const tenon_gradient_call call{.size = sizeof call,
                                 .inputs = inputs.data(),
                                 .is_wanted = backward.is_wanted.data(),
                                 .input_count = backward.inputs.size(),
                                 .outputs = outputs.data(),
                                 .cotangents = cotangents.data(),
                                 .output_count = backward.outputs.size(),
                                 .attributes = backward.attributes.data(),
                                 .attribute_count = backward.attributes.size()};
  HandleList stored(call.input_count);
  tenon_message error{};
  const tenon_status status = rule(context, &call, stored.data(), &error);
  if (status != TENON_OK) throw_backend_error(status, error);

  std::vector<Tensor> gradients(call.input_count);
  std::transform(stored.data(), stored.data() + call.input_count, gradients.begin(),
                 optional_from_c);
  return gradients;
}

}  // namespace

tenon_status tenon_tape_begin(const tenon_tensor* const* inputs, size_t count,
                              tenon_tensor** variables) {
  return guarded([&] {
    auto tape = std::make_unique<Tape>();
    std::vector<Tensor> copies;
    for (const Tensor& input : tensors_from_c(inputs, count)) {
      require_floating("grad", input);
      copies.push_back(tape->add_variable(input));
    }
    if (count > 0) required(variables, "the list of variables");
    open_tapes().reserve(open_tapes().size() + 1);  // Nothing may fail once handles are stored.
    store_handles(copies, variables);
    current_observer() = tape.get();
    open_tapes().push_back({std::move(tape), &current_observer()});
  });
}

void tenon_tape_abort() {
  guarded([] {
    if (!open_tapes().empty()) pop_tape();
  });
}

tenon_status tenon_grad(const tenon_tensor* value, tenon_tensor** gradients, size_t count) {
  return guarded([&] {
    const std::unique_ptr<Tape> tape = end_tape("grad", count);
    const Tensor& output = from_c(value);
    if (output.numel() != 1 || !is_floating(output.dtype)) {
      reject("grad", "the function must give one floating number, not ", output);
    }
    const Tensor one = full(output.shape, 1, output.dtype, output.device());
    store_gradients(*tape, {&output, 1}, {&one, 1}, gradients);
  });
}

tenon_status tenon_vjp(const tenon_tensor* const* outputs, const tenon_tensor* const* cotangents,
                       size_t output_count, tenon_tensor** gradients, size_t count) {
  return guarded([&] {
    const std::unique_ptr<Tape> tape = end_tape("vjp", count);
    const std::vector<Tensor> values = tensors_from_c(outputs, output_count);
    std::vector<Tensor> directions;
    for (size_t i = 0; i < output_count; ++i) {
      const tenon_tensor* cotangent = required(cotangents, "the list of cotangents")[i];
      directions.push_back(direction_from_c("vjp", cotangent, values[i]));
    }
    store_gradients(*tape, values, directions, gradients);
  });
}

tenon_status tenon_jvp(const tenon_tensor* const* tangents, size_t count,
                       const tenon_tensor* const* outputs, tenon_tensor** derivatives,
                       size_t output_count) {
  return guarded([&] {
    const std::unique_ptr<Tape> tape = end_tape("jvp", count);
    const std::vector<Tensor> values = tensors_from_c(outputs, output_count);
    if (output_count > 0) required(derivatives, "the list of derivatives");
    std::vector<Tensor> directions;
    for (size_t i = 0; i < count; ++i) {
      const tenon_tensor* tangent = required(tangents, "the list of tangents")[i];
      directions.push_back(direction_from_c("jvp", tangent, tape->outline(i)));
    }
    std::vector<Tensor> results = tape->push_forward(values, directions);
    std::ranges::transform(results, values, results.begin(), new_derivative);
    store_handles(results, derivatives);
  });
}

tenon_status tenon_stop_gradient(const tenon_tensor* x, tenon_tensor** result) {
  return produce_handle(result, [&] { return stop_gradient(from_c(x)); });
}

tenon_status tenon_register_gradient(const char* name, tenon_gradient_rule* rule, void* context) {
  return guarded([&] {
    const CustomOp* op = find_custom_op(required(name, "the op's name"));
    if (!op) reject("register_gradient", name, " is not registered");
    required(rule, "the rule");
    autodiff::register_custom_rule(*op, [rule, context](const autodiff::CustomBackward& backward) {
      return call_rule(rule, context, backward);
    });
  });
}
