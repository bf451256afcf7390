#include "core/model/size_rules.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "core/model/shape_arithmetic.hpp"
#include "core/node/recording.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/factories.hpp"
#include "core/runtime/registry.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core::onnx {
namespace {

using MaybeSize = std::optional<Size>;
using MaybeValues = std::optional<Values>;

// Holds the elements of several values. A tensor of positions in it stands in for each value, and
// the ordinary ops then do the broadcasting and indexing.
class Pool {
 public:
  std::optional<Tensor> add(const Value& value) {
    const auto sizes = value.as_sizes();
    if (!sizes) return std::nullopt;
    std::vector<int64_t> positions(sizes->size());
    std::iota(positions.begin(), positions.end(), std::ssize(elements_));
    elements_.insert(elements_.end(), sizes->begin(), sizes->end());
    return from_host(positions.data(), value.tensor().shape, TENON_INT64, host_device());
  }

  std::vector<Size> at(const Tensor& positions) const {
    std::vector<Size> sizes;
    for (const int64_t position : read_integers("read", positions))
      sizes.push_back(elements_[position]);
    return sizes;
  }

 private:
  std::vector<Size> elements_;
};

MaybeValues as_output(DType dtype, const Shape& shape, std::vector<Size> elements) {
  const auto fits = [&](Size element) {
    return dtype == TENON_BOOL || holds_exactly(dtype, element);
  };
  if (!std::ranges::all_of(elements, fits)) return std::nullopt;
  return Values{Value::of_sizes(dtype, fixed(shape), std::move(elements))};
}

// Operators that only move the elements of the inputs from `first` up to `end`.
struct Movement {
  std::string_view name;
  std::size_t first = 0;
  std::size_t end = 1;
};

constexpr Movement kMovements[] = {{"Concat", 0, SIZE_MAX},
                                   {"Expand"},
                                   {"Flatten"},
                                   {"Gather"},
                                   {"GatherElements"},
                                   {"Reshape"},
                                   {"Slice"},
                                   {"Split"},
                                   {"Squeeze"},
                                   {"Transpose"},
                                   {"Unsqueeze"},
                                   {"Where", 1, 3}};

MaybeValues move_sizes(const Operator& op, const Call& call, const Movement& movement) {
  const DType dtype = call.shape_only(movement.first).dtype;
  Pool pool;
  Values stand_ins(call.input_count());
  std::vector<Value*> inputs(call.input_count());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!call.has(i)) continue;
    inputs[i] = &(stand_ins[i] = call.value(i));
    if (i >= movement.first && i < movement.end) {
      const auto positions = pool.add(call.value(i));
      if (!positions || call.shape_only(i).dtype != dtype) return std::nullopt;
      stand_ins[i] = Value::known(*positions);
    }
    if (!stand_ins[i].is_known() || stand_ins[i].tensor().numel() > kMaxHostElements)
      return std::nullopt;
  }

  Values outputs;
  for (const Tensor& positions : op.run(call.on_host(inputs))) {
    if (positions.numel() > kMaxHostElements) return std::nullopt;
    outputs.push_back(Value::of_sizes(dtype, fixed(positions.shape), pool.at(positions)));
  }
  return outputs;
}

// A function of each element of one input, or of two that are broadcast together.
struct Arithmetic {
  std::string_view name;
  std::size_t arity;
  MaybeSize (*formula)(Size a, Size b);
  enum { any_type, integers_only, gives_bool } types = any_type;
};

MaybeSize same(Size a, Size /*none*/) {
  return a;
}

// ONNX's two remainders differ only for negative numbers.
MaybeSize modulo(Size a, Size b) {
  return a >= 0 && b > 0 ? MaybeSize(a % b) : std::nullopt;
}

// A comparison is a guard, so its result is known.
constexpr Arithmetic kArithmetic[] = {
    {"Abs", 1, [](Size a, Size) -> MaybeSize { return a < 0 ? -a : a; }},
    {"Add", 2, [](Size a, Size b) -> MaybeSize { return a + b; }},
    {"Ceil", 1, same},
    {"Div", 2, [](Size a, Size b) { return b > 0 ? MaybeSize(a / b) : std::nullopt; },
     Arithmetic::integers_only},
    {"Equal", 2, [](Size a, Size b) -> MaybeSize { return a == b; }, Arithmetic::gives_bool},
    {"Floor", 1, same},
    {"Greater", 2, [](Size a, Size b) -> MaybeSize { return a > b; }, Arithmetic::gives_bool},
    {"GreaterOrEqual", 2, [](Size a, Size b) -> MaybeSize { return a >= b; },
     Arithmetic::gives_bool},
    {"Less", 2, [](Size a, Size b) -> MaybeSize { return a < b; }, Arithmetic::gives_bool},
    {"LessOrEqual", 2, [](Size a, Size b) -> MaybeSize { return a <= b; }, Arithmetic::gives_bool},
    {"Max", 2, [](Size a, Size b) -> MaybeSize { return std::max(a, b); }},
    {"Min", 2, [](Size a, Size b) -> MaybeSize { return std::min(a, b); }},
    {"Mod", 2, modulo},
    {"Mul", 2, [](Size a, Size b) -> MaybeSize { return a * b; }},
    {"Neg", 1, [](Size a, Size) -> MaybeSize { return -a; }, Arithmetic::integers_only},
    {"Sub", 2, [](Size a, Size b) -> MaybeSize { return a - b; }},
};

MaybeValues calculate(const Call& call, const Arithmetic& rule) {
  if (call.input_count() != rule.arity) return std::nullopt;
  const DType dtype = call.shape_only(0).dtype;
  const std::size_t last = rule.arity - 1;
  if (call.shape_only(last).dtype != dtype) return std::nullopt;
  if (rule.types == Arithmetic::integers_only && !is_integer(dtype)) return std::nullopt;

  Pool pool;
  const auto a = pool.add(call.value(0));
  const auto b = pool.add(call.value(last));
  if (!a || !b) return std::nullopt;
  const Shape shape = broadcast_shapes(rule.name, a->shape, b->shape);
  if (shape.product() > kMaxHostElements) return std::nullopt;

  std::vector<Size> results = pool.at(expand(*a, shape));
  const std::vector<Size> others = pool.at(expand(*b, shape));
  for (std::size_t i = 0; i < results.size(); ++i) {
    const MaybeSize result = rule.formula(results[i], others[i]);
    if (!result) return std::nullopt;
    results[i] = *result;
  }
  return as_output(rule.types == Arithmetic::gives_bool ? TENON_BOOL : dtype, shape,
                   std::move(results));
}

MaybeValues cast_sizes(const Call& call, DType dtype) {
  std::vector<Size> elements = call.sizes(0);
  if (dtype == TENON_BOOL) {
    std::ranges::transform(elements, elements.begin(), [](Size element) { return element != 0; });
  }
  return as_output(dtype, call.shape_only(0).shape, std::move(elements));
}

// Only of a list, as a count of elements is.
MaybeValues multiply_all(const Call& call) {
  const Tensor& list = call.shape_only(0);
  if (list.rank() != 1 || !is_integer(list.dtype) ||
      call.attributes().flag("noop_with_empty_axes")) {
    return std::nullopt;
  }
  if (call.has(1) && !call.is_known(1)) return std::nullopt;
  wrap_dims("axes", Dims(call.list(1, "axes")), 1);
  const std::vector<Size> factors = call.sizes(0);
  const Size product = std::accumulate(factors.begin(), factors.end(), Size(1), std::multiplies());
  return as_output(list.dtype, call.attributes().flag("keepdims", true) ? Shape{1} : Shape(),
                   {product});
}

bool has_symbolic_input(const Operator& op, const Call& call) {
  for (std::size_t i = 0; i < call.input_count(); ++i) {
    if (call.has(i) && call.is_symbolic(i) && !op.shape_only.contains(i)) return true;
  }
  return false;
}

}  // namespace

std::optional<Values> compute_on_sizes(const Operator& op, const Call& call) {
  if (!has_symbolic_input(op, call)) return std::nullopt;
  const PauseRecording eagerly;
  if (const auto* rule = std::ranges::find(kMovements, op.name, &Movement::name);
      rule != std::end(kMovements)) {
    return move_sizes(op, call, *rule);
  }
  if (const auto* rule = std::ranges::find(kArithmetic, op.name, &Arithmetic::name);
      rule != std::end(kArithmetic)) {
    return calculate(call, *rule);
  }
  if (!call.has(0) || !call.is_symbolic(0)) return std::nullopt;
  if (op.name == "Cast")
    return cast_sizes(call, ElementType{call.attributes().integer("to")}.supported());
  if (op.name == "CastLike") return cast_sizes(call, call.shape_only(1).dtype);
  if (op.name == "ReduceProd") return multiply_all(call);
  return std::nullopt;
}

}  // namespace tenon::core::onnx
