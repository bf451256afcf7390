// Loops and branches that a tensor decides. In a capture, each replay decides them anew.
#pragma once

#include <tenon/c/control_flow.h>
#include <tenon/tensor.hpp>

#include <cstddef>
#include <exception>
#include <string>
#include <type_traits>
#include <vector>

namespace tenon {
namespace detail {

// Two functions as the context of C callbacks. An exception waits here while the C API unwinds.
template <class First, class Second>
class Callbacks {
 public:
  Callbacks(First& first, Second& second) : first_(first), second_(second) {}

  static tenon_status call_first(void* context) {
    return guarded(context, [](Callbacks& self) { self.first_(); });
  }
  static tenon_status call_second(void* context) {
    return guarded(context, [](Callbacks& self) { self.second_(); });
  }
  static tenon_status ask_first(void* context, tenon_tensor** predicate) {
    return guarded(context, [&](Callbacks& self) {
      check(tenon_tensor_retain(Tensor(self.first_()).handle(), predicate));
    });
  }

  void finish(tenon_status status) const {
    if (exception_) std::rethrow_exception(exception_);
    check(status);
  }

 private:
  template <class Call>
  static tenon_status guarded(void* context, const Call& call) {
    Callbacks& self = *static_cast<Callbacks*>(context);
    try {
      call(self);
      return TENON_OK;
    } catch (...) {
      self.exception_ = std::current_exception();
      return TENON_ERROR_CANCELLED;
    }
  }

  First& first_;
  Second& second_;
  std::exception_ptr exception_;
};

inline Tensor clones(const Tensor& tensor) {
  return tensor.clone();
}
inline std::vector<Tensor> clones(std::vector<Tensor> tensors) {
  for (Tensor& tensor : tensors)
    tensor = tensor.clone();
  return tensors;
}

// `subject` says what gave the sources, which must be like the targets.
inline void overwrite(const char* subject, const std::vector<Tensor>& targets,
                      std::vector<Tensor> sources) {
  const auto describe = [](const std::vector<Tensor>& tensors) {
    std::string text;
    for (const Tensor& x : tensors) {
      text += (text.empty() ? "" : ", ") + to_string(x.dtype()) + to_string(x.shape()) + " on " +
              x.device().name();
    }
    return '{' + text + '}';
  };
  if (describe(sources) != describe(targets)) {
    throw Error(ErrorCode::invalid_argument,
                subject + (" gives " + describe(sources)) + ", not " + describe(targets));
  }
  // One source may be a view of another's target, so all are read before any is written.
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (sources[i].handle() != targets[i].handle()) sources[i] = sources[i].clone();
  }
  for (std::size_t i = 0; i < targets.size(); ++i)
    targets[i].copy_from(sources[i]);
}
inline void overwrite(const char* subject, const Tensor& target, const Tensor& source) {
  overwrite(subject, std::vector{target}, std::vector{source});
}

}  // namespace detail

// while (condition()) body(), where the condition gives one bool and the body writes in place.
template <class Condition, class Body>
void while_loop(Condition&& condition, Body&& body) {
  detail::Callbacks callbacks(condition, body);
  callbacks.finish(tenon_while_loop(callbacks.ask_first, callbacks.call_second, &callbacks));
}

// while (condition(state)) state = body(state), and gives the last state as new tensors. The state
// is a Tensor or a vector of them, whose types and shapes do not change.
template <class Condition, class Body, class State = std::vector<Tensor>>
State while_loop(Condition&& condition, Body&& body, const State& initial) {
  State state = detail::clones(initial);
  const State& current = state;
  while_loop([&] { return condition(current); },
             [&] { detail::overwrite("while_loop: the body", current, body(current)); });
  return state;
}

// predicate ? if_true() : if_false(). The two give nothing, or a Tensor or a vector of them with
// the same types and shapes. The results are new tensors.
template <class IfTrue, class IfFalse>
auto cond(const Tensor& predicate, IfTrue&& if_true, IfFalse&& if_false) {
  using Result = std::decay_t<decltype(if_true())>;
  if constexpr (std::is_void_v<Result>) {
    detail::Callbacks callbacks(if_true, if_false);
    callbacks.finish(
        tenon_cond(predicate.handle(), callbacks.call_first, callbacks.call_second, &callbacks));
  } else {
    Result result;
    bool is_made = false;  // A capture calls both branches, and they share the result.
    const auto keep = [&](const Result& given) {
      if (is_made) return detail::overwrite("cond: the second branch", result, given);
      result = detail::clones(given);
      is_made = true;
    };
    cond(
        predicate, [&] { keep(if_true()); }, [&] { keep(if_false()); });
    return result;
  }
}

}  // namespace tenon
