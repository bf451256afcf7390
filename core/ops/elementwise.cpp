#include "core/ops/elementwise.hpp"

#include <array>
#include <vector>

#include "core/node/recording.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/functions.hpp"
#include "core/ops/recent_calls.hpp"
#include "core/support/error.hpp"
#include "core/tensor/layout.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

using Arguments = std::span<const Argument>;

// Tensors decide the type. A number has a say only if it is of a higher kind than all of them.
DType promote_all(std::string_view op, Arguments arguments) {
  DType dtype = TENON_BOOL;
  TypeKind number_kind = TypeKind::boolean;
  for (const Argument& argument : arguments) {
    if (argument.tensor()) {
      dtype = promote(op, dtype, argument.tensor()->dtype);
    } else {
      number_kind = std::max(number_kind, argument.number().kind());
    }
  }
  return number_kind > kind_of(dtype) ? default_dtype(number_kind) : dtype;
}

// A function applied to its arguments, with its shape and types worked out.
class Application {
 public:
  Application(tenon_function id, Arguments arguments)
      : function_(find_function(id)), arguments_(arguments) {
    if (arguments.size() != function_.arity()) {
      reject(name(), "takes ", function_.arity(), " arguments, not ", arguments.size());
    }
    for (const Argument& argument : arguments) {
      if (!argument.tensor()) continue;
      shape_ = broadcast_shapes(name(), shape_, argument.tensor()->shape);
      if (!device_) device_ = &argument.tensor()->device();
    }
    if (!device_) reject(name(), "at least one argument must be a tensor");
    common_ = common_type();
  }

  const char* name() const { return function_.name; }
  const Shape& shape() const { return shape_; }
  Device& device() const { return *device_; }
  DType result_type() const { return rule() == TypeRule::comparison ? TENON_BOOL : common_; }

  Node node_for(const Tensor& target) const {
    ProgramBuilder builder;
    std::array<Expression, kMostArguments> values;
    for (std::size_t i = 0; i < arguments_.size(); ++i) {
      const Expression value = enter(builder, arguments_[i], target);
      values[i] = rule() == TypeRule::condition && i == 0 ? value : cast(value, compute_type());
    }
    Expression result = function_.formula(std::span(values).first(arguments_.size()));
    if (target.dtype != result_type()) result = narrow(result, result_type());
    return builder.finish(name(), result, target);
  }

 private:
  TypeRule rule() const { return function_.rule; }

  DType common_type() const {
    if (rule() == TypeRule::logical) return TENON_BOOL;
    if (rule() == TypeRule::condition) {
      const Tensor* condition = arguments_[0].tensor();
      if (!condition) reject(name(), "the condition must be a tensor");
      if (condition->dtype != TENON_BOOL) {
        reject(name(), "the condition must be of bools, not ", *condition);
      }
    }
    const DType dtype = promote_all(name(), arguments_);
    if (rule() == TypeRule::floating && !is_floating(dtype)) return TENON_FLOAT32;

    const bool refuses_bools = rule() == TypeRule::numeric || rule() == TypeRule::shift;
    const bool refuses_floats = rule() == TypeRule::bitwise || rule() == TypeRule::shift;
    if ((refuses_bools && dtype == TENON_BOOL) || (refuses_floats && is_floating(dtype))) {
      reject(name(), "is not defined for ", dtype_name(dtype));
    }
    return dtype;
  }

  DType compute_type() const {
    const bool counts = rule() == TypeRule::arithmetic || rule() == TypeRule::choice;
    return common_ == TENON_BOOL && counts ? TENON_INT64 : widened(common_);
  }

  // A number keeps its full width in arithmetic. It is rounded where it stands for an element.
  DType number_type() const {
    const bool is_chosen = rule() == TypeRule::choice || rule() == TypeRule::condition;
    const bool is_compared = rule() == TypeRule::comparison && is_floating(common_);
    return is_chosen || is_compared ? common_ : compute_type();
  }

  Expression enter(ProgramBuilder& builder, const Argument& argument, const Tensor& target) const {
    if (!argument.tensor()) {
      return builder.constant(argument.number().converted(name(), number_type()), compute_type());
    }
    const Tensor input = broadcast_to(name(), *argument.tensor(), target.shape);
    return builder.load(same_view(input, target) ? input : apart_from(target, input));
  }

  const Function& function_;
  Arguments arguments_;
  Shape shape_;
  Device* device_ = nullptr;
  DType common_;
};

}  // namespace

Tensor apply(tenon_function function, Arguments arguments) {
  const bool may_skip_dispatch = !current_recording() && !is_differentiating();
  Tensor result = may_skip_dispatch ? repeat_recent_call(function, arguments) : Tensor();
  if (result.defined()) return result;

  const Application application(function, arguments);
  result = empty(application.shape(), application.result_type(), application.device());
  Node node = application.node_for(result);
  if (may_skip_dispatch) {
    dispatch(node);
    remember_call(function, arguments, std::move(node));
  } else {
    dispatch(std::move(node));
  }
  return result;
}

void apply_into(tenon_function function, Arguments arguments, const Tensor& target) {
  const Application application(function, arguments);
  check_target(application.name(), target);
  if (kind_of(application.result_type()) > kind_of(target.dtype)) {
    reject(application.name(), "cannot write a result of ", dtype_name(application.result_type()),
           " to ", target);
  }
  dispatch(application.node_for(target));
}

Tensor map(std::string_view op, std::initializer_list<Tensor> inputs, DType dtype,
           const Formula& formula) {
  Shape shape;
  for (const Tensor& input : inputs)
    shape = broadcast_shapes(op, shape, input.shape);

  ProgramBuilder builder;
  std::vector<Expression> values;
  for (const Tensor& input : inputs)
    values.push_back(builder.load(broadcast_to(op, input, shape)));
  Tensor result = empty(shape, dtype, inputs.begin()->device());
  dispatch(builder.finish(op, formula(values), result));
  return result;
}

}  // namespace tenon::core
