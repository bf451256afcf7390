#include "tests/model/random_model.hpp"

#include <tenon/tenon.hpp>

#include <cmath>
#include <random>

namespace tenon::test {
namespace {

using Name = std::string;
using Eager = std::function<Tensor(const Tensor& a, const Tensor& b)>;

// Writes the nodes of one step, which has the operands `a` and `b`. Its last node gives its result.
class Writer {
 public:
  Writer(GraphSpec& graph, std::mt19937& random) : graph_(graph), random_(random) {}

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % (high - low + 1));
  }

  Name add(const std::string& type, const Names& inputs, const Messages& attributes = {}) {
    last = "v" + std::to_string(graph_.nodes.size());
    graph_.nodes.push_back(node(type, inputs, {last}, attributes));
    return last;
  }
  Name constant(const Tensor& values) {
    Name name = "w" + std::to_string(graph_.weights.size());
    graph_.weights.push_back(weight(name, values));
    return name;
  }
  Name list(const Shape& values) { return constant(tensor(values)); }
  Name number(std::int64_t value) { return constant(full({}, value)); }

  // As a list of one, and as a scalar.
  Name size(const Name& x, int dim) { return add("Gather", {add("Shape", {x}), list({dim})}); }
  Name scalar_size(const Name& x, int dim) {
    return add("Gather", {add("Shape", {x}), number(dim)});
  }
  Name join(const Names& parts, int axis = 0) {
    return add("Concat", parts, {attribute("axis", axis)});
  }
  Name cast(const Name& x, DType dtype) {
    return add("Cast", {x}, {attribute("to", onnx_type(dtype))});
  }
  Name swap_last(const Name& x) {
    return add("Transpose", {x}, {attribute("perm", Shape{0, 2, 1})});
  }

  Name a;
  Name b;
  int dim = 0;
  Name last;

 private:
  GraphSpec& graph_;
  std::mt19937& random_;
};

Tensor filters(const Shape& shape) {
  return randn(shape, {}, Generator(5)) / 3;
}

Eager add_broadcast(Writer& w) {
  w.add("Add", {w.a, w.b});
  return [](const Tensor& a, const Tensor& b) { return a + b; };
}

Eager gate(Writer& w) {
  w.add("Mul", {w.add("Tanh", {w.a}), w.add("Sigmoid", {w.b})});
  return [](const Tensor& a, const Tensor& b) { return tanh(a) * sigmoid(b); };
}

Eager permute_dims(Writer& w) {
  const Shape order{w.dim, (w.dim + 2) % 3, (w.dim + 1) % 3};
  w.add("Transpose", {w.a}, {attribute("perm", order)});
  return [order](const Tensor& a, const Tensor&) { return permute(a, order); };
}

Eager concatenate(Writer& w) {
  w.join({w.a, w.add("Neg", {w.b})}, w.dim);
  return [dim = w.dim](const Tensor& a, const Tensor& b) { return cat({a, -b}, dim); };
}

Eager slice_by_numbers(Writer& w) {
  const Shape bounds{w.between(-4, 2), w.between(0, 1) == 0 ? INT64_MAX : w.between(-2, 6),
                     w.between(1, 3)};
  w.add("Slice",
        {w.a, w.list({bounds[0]}), w.list({bounds[1]}), w.list({w.dim}), w.list({bounds[2]})});
  return [bounds, dim = w.dim](const Tensor& a, const Tensor&) {
    return a.slice(dim, bounds[0], bounds[1], bounds[2]);
  };
}

Eager slice_by_sizes(Writer& w) {
  const Name start = w.add("Div", {w.size(w.a, w.dim), w.list({3})});
  w.add("Slice", {w.a, start, w.add("Add", {start, w.size(w.b, 1)}), w.list({w.dim})});
  return [dim = w.dim](const Tensor& a, const Tensor& b) {
    return a.slice(dim, a.size(dim) / 3, a.size(dim) / 3 + b.size(1));
  };
}

// No rule covers a square root, so the host has to read it back.
Eager slice_by_root(Writer& w) {
  const Name root = w.add("Sqrt", {w.cast(w.size(w.a, w.dim), DType::float32)});
  const Name rounded = w.add("Add", {root, w.constant(full({}, 0.5))});
  w.add("Slice", {w.a, w.list({0}), w.cast(rounded, DType::int64), w.list({w.dim})});
  return [dim = w.dim](const Tensor& a, const Tensor&) {
    return a.slice(dim, 0, std::lround(std::sqrt(a.size(dim))));
  };
}

Eager reverse(Writer& w) {
  w.add("Slice", {w.a, w.list({-1}), w.list({INT64_MIN}), w.list({w.dim}), w.list({-1})});
  return [dim = w.dim](const Tensor& a, const Tensor&) { return flip(a, {dim}); };
}

Eager regroup(Writer& w) {
  const Name area = w.add("Mul", {w.size(w.a, 0), w.size(w.a, 2)});
  const Name as_int32 = w.cast(w.join({w.size(w.a, 1), w.list({1}), area}), DType::int32);
  w.add("Reshape", {w.a, w.cast(as_int32, DType::int64)}, {attribute("allowzero", 1)});
  return [](const Tensor& a, const Tensor&) {
    return reshape(a, {a.size(1), 1, a.size(0) * a.size(2)});
  };
}

Eager swap_sizes(Writer& w) {
  w.add("Reshape", {w.a, w.add("Gather", {w.add("Shape", {w.a}), w.list({2, 0, 1})})},
        {attribute("allowzero", 1)});
  return [](const Tensor& a, const Tensor&) {
    return reshape(a, {a.size(2), a.size(0), a.size(1)});
  };
}

Eager sum_and_expand(Writer& w) {
  w.add("Expand", {w.add("ReduceSum", {w.a, w.list({w.dim})}), w.add("Shape", {w.b})});
  return [dim = w.dim](const Tensor& a, const Tensor& b) {
    return sum(a, {dim}, true) + zeros_like(b);
  };
}

Eager running_shares(Writer& w) {
  w.add("CumSum", {w.add("Softmax", {w.a}, {attribute("axis", w.dim)}), w.number(1)});
  return [dim = w.dim](const Tensor& a, const Tensor&) { return cumsum(softmax(a, dim), 1); };
}

Eager normalize_rows(Writer& w) {
  const Name mean_square = w.add("ReduceMean", {w.add("Mul", {w.a, w.a}), w.list({-1})});
  w.add("Div", {w.a, w.add("Sqrt", {w.add("Add", {mean_square, w.constant(full({}, 0.5))})})});
  return [](const Tensor& a, const Tensor&) { return a / sqrt(mean(a * a, {-1}, true) + 0.5); };
}

Eager attend(Writer& w) {
  const Name scores = w.add("MatMul", {w.a, w.swap_last(w.b)});
  w.add("MatMul", {w.add("Softmax", {w.add("Mul", {scores, w.constant(full({}, 0.25))})}), w.b});
  return [](const Tensor& a, const Tensor& b) {
    return matmul(softmax(matmul(a, transpose(b, 1, 2)) * 0.25), b);
  };
}

// The weights are cut to the width of the input, as a table of positions is.
Eager project(Writer& w) {
  const Tensor table = filters({40, 8});
  const Name rows = w.add("Slice", {w.constant(table), w.list({0}), w.size(w.a, 2)});
  w.add("Relu", {w.add("Add", {w.add("MatMul", {w.a, rows}), w.constant(table[0])})});
  return [table = table](const Tensor& a, const Tensor&) {
    return relu(matmul(a, table.slice(0, 0, a.size(2))) + table[0]);
  };
}

Eager add_positions(Writer& w) {
  const Name first = w.add("Sub", {w.scalar_size(w.b, 0), w.number(3)});
  const Name end = w.add("Add", {first, w.scalar_size(w.a, 2)});
  w.add("Add", {w.a, w.cast(w.add("Range", {first, end, w.number(1)}), DType::float32)});
  return [](const Tensor& a, const Tensor& b) { return a + (arange(a.size(2)) + b.size(0) - 3); };
}

Eager divide_by_count(Writer& w) {
  const Name count = w.add("Mul", {w.add("Size", {w.b}), w.number(3000)});
  w.add("Div", {w.a, w.add("Log", {w.cast(w.add("Add", {count, w.number(3)}), DType::float32)})});
  return [](const Tensor& a, const Tensor& b) { return a / std::log(b.numel() * 3000 + 3); };
}

Eager triangle(Writer& w) {
  w.add("Trilu", {w.a, w.add("Sub", {w.scalar_size(w.a, 2), w.scalar_size(w.a, 1)})},
        {attribute("upper", 0)});
  return [](const Tensor& a, const Tensor&) { return tril(a, a.size(2) - a.size(1)); };
}

Eager pad_to_multiple(Writer& w) {
  const Name missing = w.add("Sub", {w.list({3}), w.add("Mod", {w.size(w.a, 2), w.list({4})})});
  w.add("Pad", {w.a, w.join({w.list({0, 1, 0, 0, 0}), missing})});
  return [](const Tensor& a, const Tensor&) { return pad(a, {0, 3 - a.size(2) % 4, 1, 0}); };
}

Eager repeat_rows(Writer& w) {
  const Name count = w.add("Min", {w.size(w.b, 0), w.list({3})});
  w.add("Tile", {w.a, w.join({w.list({1}), count, w.list({1})})});
  return [](const Tensor& a, const Tensor& b) {
    return tile(a, {1, std::min<std::int64_t>(b.size(0), 3), 1});
  };
}

Eager convolve_and_enlarge(Writer& w) {
  const Tensor kernel = filters({4, 1, 3, 3});
  const Name padded =
      w.add("Pad", {w.add("Unsqueeze", {w.a, w.list({1})}), w.list({0, 0, 1, 1, 0, 0, 0, 0})});
  const Name small =
      w.add("Conv", {padded, w.constant(kernel)},
            {attribute("strides", Shape{2, 2}), attribute("pads", Shape{1, 1, 1, 1})});
  const Name large = w.add("Resize", {small, "", w.constant(tensor({1.0F, 1.0F, 2.0F, 3.0F}))});
  w.add("ReduceMax", {large, w.list({1})}, {attribute("keepdims", 0)});
  return [kernel = kernel](const Tensor& a, const Tensor&) {
    const Tensor reduced = conv2d(pad(unsqueeze(a, 1), {1, 0, 1, 0}), kernel, {}, 2, 1);
    return amax(repeat_interleave(repeat_interleave(reduced, 2, 2), 3, 3), {1});
  };
}

Eager branch_on_sizes(Writer& w) {
  const Name is_wide = w.add("Greater", {w.scalar_size(w.a, 2), w.scalar_size(w.b, 1)});
  const GraphSpec negate{{}, {untyped(is_wide + "t")}, {node("Neg", {w.a}, {is_wide + "t"})}};
  const GraphSpec other{{}, {untyped(is_wide + "e")}, {node("Abs", {w.b}, {is_wide + "e"})}};
  w.add("If", {is_wide}, {attribute("then_branch", negate), attribute("else_branch", other)});
  return [](const Tensor& a, const Tensor& b) { return a.size(2) > b.size(1) ? -a : abs(b); };
}

Eager loop_by_size(Writer& w) {
  const Name trips = w.scalar_size(w.b, w.dim);
  const Name state = trips + "s";
  const GraphSpec body{
      {untyped(trips + "i"), untyped(trips + "c"), untyped(state)},
      {untyped(trips + "c"), untyped(state + "2")},
      {node("Sigmoid", {state}, {state + "1"}), node("Add", {state + "1", w.a}, {state + "2"})}};
  w.add("Tanh", {w.add("Loop", {trips, "", w.a}, {attribute("body", body)})});
  return [dim = w.dim](const Tensor& a, const Tensor& b) {
    Tensor value = a;
    for (std::int64_t trip = 0; trip < b.size(dim); ++trip) {
      value = sigmoid(value) + a;
    }
    return tanh(value);
  };
}

struct StepKind {
  const char* name;
  Eager (*write)(Writer& writer);
};

constexpr StepKind kSteps[] = {{"add", add_broadcast},
                               {"gate", gate},
                               {"permute", permute_dims},
                               {"concat", concatenate},
                               {"slice", slice_by_numbers},
                               {"slice by sizes", slice_by_sizes},
                               {"slice by root", slice_by_root},
                               {"reverse", reverse},
                               {"regroup", regroup},
                               {"swap sizes", swap_sizes},
                               {"expand", sum_and_expand},
                               {"shares", running_shares},
                               {"normalise", normalize_rows},
                               {"attend", attend},
                               {"project", project},
                               {"positions", add_positions},
                               {"count", divide_by_count},
                               {"triangle", triangle},
                               {"pad", pad_to_multiple},
                               {"tile", repeat_rows},
                               {"convolve", convolve_and_enlarge},
                               {"branch", branch_on_sizes},
                               {"loop", loop_by_size}};

}  // namespace

RandomModel::RandomModel(unsigned seed) : graph_{.inputs = {untyped("x"), untyped("y")}} {
  constexpr int kStepCount = 5;
  std::mt19937 random(seed);
  Writer writer(graph_, random);
  Names values{"x", "y"};
  for (int step = 0; step < kStepCount; ++step) {
    const std::size_t a = values.size() - 1 - (step == 0 ? 1 : 0);
    const std::size_t b = writer.between(0, 1) == 0 ? a : random() % values.size();
    writer.a = values[a];
    writer.b = values[b];
    writer.dim = static_cast<int>(writer.between(0, 2));
    const StepKind& kind = kSteps[random() % std::size(kSteps)];
    steps_.emplace_back([a, b, eager = kind.write(writer)](const std::vector<Tensor>& all) {
      return eager(all[a], all[b]);
    });
    values.push_back(writer.last);
    summary_ += std::string(kind.name) + "; ";
  }
  outputs_ = {values.size() - 1, random() % (values.size() - 1)};
  for (const std::size_t output : outputs_) {
    graph_.outputs.push_back(untyped(values[output]));
  }
}

std::vector<Tensor> RandomModel::run_eagerly(const Tensor& x, const Tensor& y) const {
  std::vector<Tensor> values{x, y};
  for (const auto& step : steps_) {
    values.push_back(step(values));
  }
  return {values[outputs_[0]], values[outputs_[1]]};
}

}  // namespace tenon::test
