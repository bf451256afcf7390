#include <tenon/c/control_flow.h>

#include <memory>

#include "core/capi/support.hpp"
#include "core/ops/control_flow.hpp"

using namespace tenon::core;

namespace {

void check_callback(tenon_status status) {
  if (status != TENON_OK) fail(status, "a body or condition failed: ", last_error());
}

std::function<void()> body_from_c(tenon_body* body, void* context) {
  required(body, "a body");
  return [body, context] { check_callback(body(context)); };
}

}  // namespace

tenon_status tenon_while_loop(tenon_condition* condition, tenon_body* body, void* context) {
  return guarded([&] {
    required(condition, "the condition");
    const auto predicate = [&] {
      tenon_tensor* stored = nullptr;
      const tenon_status status = condition(context, &stored);
      const std::unique_ptr<tenon_tensor, void (*)(tenon_tensor*)> owner(stored, release);
      check_callback(status);
      return from_c(stored);
    };
    while_loop(predicate, body_from_c(body, context));
  });
}

tenon_status tenon_cond(const tenon_tensor* predicate, tenon_body* if_true, tenon_body* if_false,
                        void* context) {
  return guarded([&] {
    cond(from_c(predicate), body_from_c(if_true, context), body_from_c(if_false, context));
  });
}
