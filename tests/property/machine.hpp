// Runs random programs. A program is a list of seeds, each of which decides one step: its kind, its
// operands and its parameters. A step suits itself to the values that it finds, so every list is a
// valid program, and a failing one shrinks by losing steps.
#pragma once

#include <tenon/tenon.hpp>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "tests/support/inputs.hpp"

namespace tenon::test {

using Tensors = std::vector<Tensor>;

// The kinds of step that a program draws on.
enum class Repertoire { smooth, exact };

struct Program {
  std::vector<std::uint32_t> seeds;
  Repertoire repertoire = Repertoire::smooth;
};

// A tensor that a program wants to be given.
struct InputSpec {
  DType dtype;
  Shape shape;
  double low;
  double high;
  bool frozen;
};

class Machine;

struct StepKind {
  const char* name;
  int weight;
  Tensor (*run)(Machine&);
};

// The smooth repertoire. Every step is continuous in the values that earlier steps have rounded,
// and not steep, so that rounding differences stay small. No choice may depend on a value, or on
// the floating type.
std::span<const StepKind> arithmetic_steps();
std::span<const StepKind> layer_steps();
std::span<const StepKind> memory_steps();

// The exact repertoire. Each op is correctly rounded, so there is one right answer however steep
// the steps are.
std::span<const StepKind> exact_steps();

class Machine {
 public:
  using Supplier = std::function<Tensor(const InputSpec&)>;
  using Observer = std::function<void(const std::string& what, const Tensor&)>;

  Machine(TensorOptions options, Generator generator, Supplier supply, Observer observe = {});

  void run(std::span<const std::uint32_t> seeds, Repertoire repertoire);

  // The last value and a few others. The rest are dropped, and so become a graph's temporaries.
  Tensors finish();

  // Choices.
  std::int64_t pick(std::int64_t low, std::int64_t high) { return choices_.pick(low, high); }
  bool one_in(std::int64_t count) { return pick(1, count) == 1; }
  template <class T>
  T one_of(std::initializer_list<T> options) {
    return options.begin()[pick(0, std::ssize(options) - 1)];
  }
  // Few enough that dimensions often coincide, and can be mistaken for each other.
  std::int64_t size();
  std::int64_t dim_of(const Tensor& x) { return pick(0, x.dim() - 1); }
  std::int64_t usually_last_dim_of(const Tensor& x) { return one_in(4) ? dim_of(x) : x.dim() - 1; }

  // An earlier value, usually the latest, with a rank in this range.
  Tensor operand(std::int64_t min_rank = 1, std::int64_t max_rank = kMaxRank);
  // An earlier value of this shape, or else a new input.
  Tensor operand_of(const Shape& shape);
  // The same for some shape that broadcasts to that of `x`.
  Tensor operand_to_broadcast(const Tensor& x);
  // An operand that can be written to.
  Tensor target();

  // New inputs, which no step has rounded. A weight is often frozen.
  Tensor input(const Shape& shape, double bound = 1);
  Tensor weight(const Shape& shape, double bound = 1);
  Tensor whole_input(DType dtype, const Shape& shape, std::int64_t low, std::int64_t high);

  // Marks a value in the middle of a step. Now and then it is shared with later steps, or it or
  // something that the step has read is overwritten, which should stop the optimiser from merging.
  Tensor via(const Tensor& value);
  // Marks x times a gate of x. Far from 0 the spelt-out product may overflow or be NaN, where the
  // activation has its limit, relu(x). An observed run, which is the reference, takes the limit.
  Tensor gated(const Tensor& x, const Tensor& product) const;
  // Offers a further result of this step to later ones.
  void publish(const Tensor& value);

  // A view of some of the positions along one dimension.
  Tensor part_of(const Tensor& x);

  DType dtype() const { return static_cast<DType>(options_.c_dtype()); }
  TensorOptions options() const { return options_; }
  const Generator& generator() const { return generator_; }

 private:
  static constexpr std::int64_t kMaxRank = 4;

  const StepKind& choose_kind(Repertoire repertoire);
  Tensor recent_value();
  Tensor real_input(const Shape& shape, double bound, bool frozen);
  Tensor read(Tensor value);

  TensorOptions options_;
  Generator generator_;
  Supplier supply_;
  Observer observe_;

  Inputs choices_;
  const char* step_name_ = "";
  Tensors read_by_step_;
  Tensors values_;
  Tensors kept_;
};

}  // namespace tenon::test
