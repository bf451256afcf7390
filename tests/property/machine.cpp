#include "tests/property/machine.hpp"

#include <algorithm>
#include <utility>

namespace tenon::test {
namespace {

constexpr std::int64_t kMaxElements = 4096;

bool is_writable(const Tensor& x) {
  const Shape strides = x.strides();
  for (std::int64_t dim = 0; dim < x.dim(); ++dim) {
    if (strides[dim] == 0 && x.size(dim) > 1) return false;
  }
  return !x.is_frozen();
}

Tensor cut_to_size(Tensor x) {
  while (x.numel() > kMaxElements) {
    const Shape shape = x.shape();
    const auto longest = std::max_element(shape.begin(), shape.end());
    x = x.narrow(longest - shape.begin(), 0, *longest / 2);
  }
  return x;
}

// Each kind, as many times as its weight.
std::vector<const StepKind*> list_kinds(std::initializer_list<std::span<const StepKind>> groups) {
  std::vector<const StepKind*> kinds;
  for (const auto group : groups) {
    for (const StepKind& kind : group) {
      kinds.insert(kinds.end(), kind.weight, &kind);
    }
  }
  return kinds;
}

}  // namespace

Machine::Machine(TensorOptions options, Generator generator, Supplier supply, Observer observe)
    : options_(options),
      generator_(std::move(generator)),
      supply_(std::move(supply)),
      observe_(std::move(observe)) {}

void Machine::run(std::span<const std::uint32_t> seeds, Repertoire repertoire) {
  for (const std::uint32_t seed : seeds) {
    choices_ = Inputs(seed);
    const StepKind& kind = choose_kind(repertoire);
    step_name_ = kind.name;
    publish(kind.run(*this));
    read_by_step_.clear();
  }
}

Tensors Machine::finish() {
  if (!values_.empty()) kept_.push_back(values_.back());
  values_.clear();
  return std::exchange(kept_, {});
}

const StepKind& Machine::choose_kind(Repertoire repertoire) {
  static const auto smooth = list_kinds({arithmetic_steps(), layer_steps(), memory_steps()});
  static const auto exact = list_kinds({exact_steps()});
  const std::vector<const StepKind*>& kinds = repertoire == Repertoire::smooth ? smooth : exact;
  return *kinds[pick(0, std::ssize(kinds) - 1)];
}

std::int64_t Machine::size() {
  return one_of({1, 2, 3, 4, 4, 4, 5, 8, 8, 8, 16, 16, 19, 32});
}

Tensor Machine::recent_value() {
  if (values_.empty() || one_in(12)) {
    Shape shape(pick(1, kMaxRank));
    for (std::int64_t& length : shape) {
      length = size();
    }
    while (count_of(shape) > kMaxElements) {
      *std::max_element(shape.begin(), shape.end()) /= 2;
    }
    return one_in(6) ? weight(shape) : input(shape);
  }
  const std::int64_t age = one_in(3) ? pick(0, 5) : 0;
  return values_.rbegin()[age % std::ssize(values_)];
}

Tensor Machine::operand(std::int64_t min_rank, std::int64_t max_rank) {
  Tensor x = recent_value();
  while (x.dim() < min_rank) {
    x = x.unsqueeze(0);
  }
  if (x.dim() > max_rank) x = x.flatten(0, x.dim() - max_rank);
  return read(x);
}

Tensor Machine::operand_of(const Shape& shape) {
  // NOLINTNEXTLINE(modernize-loop-convert): Clang 14 cannot compile libstdc++'s views.
  for (auto value = values_.rbegin(); value != values_.rend(); ++value) {
    if (value->shape() == shape && one_in(2)) return read(*value);
  }
  return one_in(4) ? weight(shape) : input(shape);
}

Tensor Machine::operand_to_broadcast(const Tensor& x) {
  Shape shape = x.shape();
  if (one_in(2)) return operand_of(shape);
  shape.erase(shape.begin(), shape.begin() + pick(0, x.dim()));
  for (std::int64_t& length : shape) {
    if (one_in(3)) length = 1;
  }
  return operand_of(shape);
}

Tensor Machine::target() {
  const Tensor x = operand();
  return is_writable(x) ? x : x.clone();
}

Tensor Machine::input(const Shape& shape, double bound) {
  return real_input(shape, bound, false);
}

Tensor Machine::weight(const Shape& shape, double bound) {
  return real_input(shape, bound, !one_in(3));
}

Tensor Machine::real_input(const Shape& shape, double bound, bool frozen) {
  const bool transposed = shape.size() >= 2 && one_in(4);
  Shape stored = shape;
  if (transposed) std::swap(stored.rbegin()[0], stored.rbegin()[1]);
  const Tensor x = supply_({dtype(), stored, -bound, bound, frozen});
  return read(transposed ? x.transpose(-1, -2) : x);
}

Tensor Machine::whole_input(DType dtype, const Shape& shape, std::int64_t low, std::int64_t high) {
  return supply_({dtype, shape, static_cast<double>(low), static_cast<double>(high), one_in(3)});
}

Tensor Machine::read(Tensor value) {
  if (observe_) observe_("  reads", value);
  read_by_step_.push_back(value);
  return value;
}

Tensor Machine::via(const Tensor& value) {
  if (observe_) observe_("  via", value);
  read_by_step_.push_back(value);
  if (one_in(16)) publish(value);
  if (one_in(16)) {
    const Tensor victim = read_by_step_[pick(0, std::ssize(read_by_step_) - 1)];
    if (is_writable(victim)) {
      if (observe_) observe_("  overwrites", victim);
      (one_in(2) ? part_of(victim) : victim) *= 1.25;
    }
  }
  return value;
}

Tensor Machine::gated(const Tensor& x, const Tensor& product) const {
  return observe_ ? where(abs(x) > 1e4, relu(x), product) : product;
}

void Machine::publish(const Tensor& value) {
  const bool keep = one_in(5);
  if (observe_) observe_(step_name_ + std::string(keep ? " (kept) gives" : " gives"), value);
  values_.push_back(cut_to_size(value));
  if (keep) kept_.push_back(one_in(4) ? part_of(value) : value);
}

Tensor Machine::part_of(const Tensor& x) {
  if (x.dim() == 0) return x;
  const std::int64_t dim = dim_of(x);
  const std::int64_t start = one_in(2) ? 0 : pick(0, x.size(dim) - 1);
  const std::int64_t end = pick(start + 1, x.size(dim));
  return x.slice(dim, start, end, one_of({1, 1, 1, 2, 3}));
}

}  // namespace tenon::test
