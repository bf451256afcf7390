// Steps that show every rounding and every overflow, with numbers at the ends of the range.
#include "tests/property/machine.hpp"

namespace tenon::test {
namespace {

// Adding this and taking it away again rounds to a whole number.
double rounder(DType dtype) {
  return 1.5 / epsilon(dtype);
}

double number(Machine& m) {
  const DType dtype = m.dtype();
  if (m.one_in(2)) {
    const std::vector<Number> extremes = extreme_values(dtype);
    return static_cast<double>(extremes[m.pick(0, std::ssize(extremes) - 1)]);
  }
  return m.one_of({0.0, 1.0, -0.5, 3.0, 320.0, smallest_normal(dtype), rounder(dtype)});
}

Tensor arithmetic(Machine& m) {
  const Tensor a = m.operand(0);
  const Tensor b = m.one_in(2) ? m.operand_to_broadcast(a) : full({}, number(m), m.options());
  switch (m.pick(0, 7)) {
    case 0: return a + b;
    case 1: return b - a;
    case 2: return a * b;
    case 3: return a / (b + 0);  // Devices may differ in the sign of a maximum that is zero.
    case 4: return a * a;
    case 5: return sqrt(abs(a));
    case 6: return relu(-a);
    default: return clamp(a, -2, 1000);
  }
}

Tensor guard(Machine& m) {
  const Tensor x = m.via(m.operand() * number(m));
  switch (m.pick(0, 3)) {
    case 0: return where(isinf(x), 0, x);
    case 1: return where(isnan(x), 1, x);
    case 2: return where(isfinite(x), x, -1);
    default: return where(x == 0, 2, x);
  }
}

Tensor round_off(Machine& m) {
  const Tensor x = m.via(m.operand() * 7);
  if (m.one_in(2)) return floor(x);
  return m.via(x + rounder(m.dtype())) + -rounder(m.dtype());
}

Tensor convert(Machine& m) {
  const DType other = m.one_of({DType::float16, DType::bfloat16, DType::float32});
  return (m.operand().to(other) * 3).to(m.dtype());
}

Tensor rearrange(Machine& m) {
  const Tensor x = m.operand(2);
  switch (m.pick(0, 3)) {
    case 0: return x.transpose(-1, -2);
    case 1: return m.part_of(x);
    case 2: return cat({x, -x}, m.dim_of(x));
    default: return x.clone();
  }
}

// Eighths from -1 to 1. A few products of them have an exact sum in any type and any order.
Tensor eighths(Machine& m, const Shape& shape) {
  return m.whole_input(DType::int8, shape, -8, 8).to(m.dtype()) / 8;
}

// A constant for each column, one of which is special.
Tensor constant_row(Machine& m, std::int64_t width) {
  std::vector<double> values(width, 2);
  values[m.pick(0, width - 1)] = number(m) * m.one_of({1, -1});
  return tensor(values, m.options());
}

// The optimiser may move what follows into the product only where no bit changes.
Tensor product_and_constants(Machine& m) {
  const std::int64_t width = m.one_of({2, 8, 19});
  const Tensor weights = floor(linspace(-2, 2, 2 * width, m.options())).view({2, width});
  Tensor y = matmul(eighths(m, {m.size(), 2}), weights);
  for (std::int64_t count = m.pick(1, 3); count > 0; --count) {
    const Tensor row = constant_row(m, width);
    switch (m.pick(0, 3)) {
      case 0: y = y + row; break;
      case 1: y = y + row + -row; break;
      case 2: y = y * row; break;
      default: y = relu(y);
    }
  }
  return -y;  // Keeps later steps out of the epilogue, which rounds only once.
}

constexpr StepKind kExactSteps[] = {
    {"arithmetic", 8, arithmetic}, {"guard", 3, guard},
    {"round_off", 2, round_off},   {"convert", 1, convert},
    {"rearrange", 2, rearrange},   {"product_and_constants", 4, product_and_constants},
};

}  // namespace

std::span<const StepKind> exact_steps() {
  return kExactSteps;
}

}  // namespace tenon::test
