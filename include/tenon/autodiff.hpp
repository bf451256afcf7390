// Gradients. They work eagerly and in a capture, and nest for higher derivatives.
//
// The function takes a Tensor or a std::vector<Tensor>, and is called once, with a copy of the
// argument. Whatever else it uses is a constant.
#pragma once

#include <tenon/c/autodiff.h>
#include <tenon/detail/tensor_lists.hpp>
#include <tenon/tensor.hpp>

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

namespace tenon {

template <class Argument, class Result = Tensor>
struct ValueAndGradient {
  Result value;
  Argument gradient;
};

template <class Result>
struct ValueAndTangent {
  Result value;
  Result tangent;
};

namespace detail {

// A tape of the C API, which is aborted if an exception leaves it open.
class Tape {
 public:
  Tape() = default;
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  ~Tape() {
    if (is_open_) tenon_tape_abort();
  }

  template <class Function, class Argument>
  auto call(Function& function, const Argument& argument) {
    const Handles inputs = handles_of(argument);
    count_ = inputs.size();
    auto variables = make_tensors<Argument>(count_, [&](tenon_tensor** made) {
      const tenon_status status = tenon_tape_begin(inputs.data(), count_, made);
      is_open_ = status == TENON_OK;
      return status;
    });
    return function(variables);
  }

  std::size_t variable_count() const { return count_; }

  // `finish` ends the tape and stores `count` handles.
  template <class Tensors, class Finish>
  Tensors end(std::size_t count, const Finish& finish) {
    return make_tensors<Tensors>(count, [&](tenon_tensor** made) {
      is_open_ = false;
      return finish(made);
    });
  }

 private:
  bool is_open_ = false;
  std::size_t count_ = 0;
};

template <class Function, class Argument>
ValueAndGradient<Argument> value_and_gradient(Function& function, const Argument& argument) {
  Tape tape;
  const Tensor value = tape.call(function, argument);
  const std::size_t count = tape.variable_count();
  return {value, tape.end<Argument>(count, [&](tenon_tensor** gradients) {
            return tenon_grad(value.handle(), gradients, count);
          })};
}

}  // namespace detail

// What grad() gives.
template <class Function>
class Grad {
 public:
  explicit Grad(Function function) : function_(std::move(function)) {}

  Tensor operator()(const Tensor& x) const {
    return detail::value_and_gradient(function_, x).gradient;
  }
  std::vector<Tensor> operator()(const std::vector<Tensor>& x) const {
    return detail::value_and_gradient(function_, x).gradient;
  }

 private:
  mutable Function function_;
};

// What value_and_grad() gives.
template <class Function>
class ValueAndGrad {
 public:
  explicit ValueAndGrad(Function function) : function_(std::move(function)) {}

  ValueAndGradient<Tensor> operator()(const Tensor& x) const {
    return detail::value_and_gradient(function_, x);
  }
  ValueAndGradient<std::vector<Tensor>> operator()(const std::vector<Tensor>& x) const {
    return detail::value_and_gradient(function_, x);
  }

 private:
  mutable Function function_;
};

// The gradient of a function whose value has one element: grad(f)(x).
template <class Function>
Grad<Function> grad(Function function) {
  return Grad<Function>(std::move(function));
}

// Both at once: auto [value, gradient] = value_and_grad(f)(x).
template <class Function>
ValueAndGrad<Function> value_and_grad(Function function) {
  return ValueAndGrad<Function>(std::move(function));
}

// Reverse mode: f(x), and the gradient of the sum of f(x) * cotangent. f gives a Tensor or a
// vector, and a result whose cotangent is undefined takes no part.
template <class Function, class Argument = std::vector<Tensor>, class Result = std::vector<Tensor>>
ValueAndGradient<Argument, Result> vjp(Function&& function, const Argument& x,
                                       const Result& cotangent) {
  detail::Tape tape;
  const Result value = tape.call(function, x);
  const detail::Handles outputs = detail::handles_of(value);
  const detail::Handles cotangents = detail::handles_of(cotangent);
  if (cotangents.size() != outputs.size()) {
    throw Error(ErrorCode::invalid_argument,
                "vjp: the function has " + std::to_string(outputs.size()) + " results, but " +
                    std::to_string(cotangents.size()) + " cotangents were given");
  }
  const std::size_t count = tape.variable_count();
  return {value, tape.end<Argument>(count, [&](tenon_tensor** gradients) {
            return tenon_vjp(outputs.data(), cotangents.data(), outputs.size(), gradients, count);
          })};
}

// Forward mode: f(x), and its derivative as x moves along the tangent.
template <class Function, class Argument = std::vector<Tensor>>
auto jvp(Function&& function, const Argument& x, const Argument& tangent) {
  detail::Tape tape;
  auto value = tape.call(function, x);
  using Result = decltype(value);
  const detail::Handles tangents = detail::handles_of(tangent);
  const detail::Handles outputs = detail::handles_of(value);
  const auto finish = [&](tenon_tensor** derivatives) {
    return tenon_jvp(tangents.data(), tangents.size(), outputs.data(), derivatives, outputs.size());
  };
  return ValueAndTangent<Result>{value, tape.end<Result>(outputs.size(), finish)};
}

// A copy of x that gradients do not pass through.
inline Tensor stop_gradient(const Tensor& x) {
  return detail::make(tenon_stop_gradient, x);
}

}  // namespace tenon
