// Runs one operator on images in each layout, and compares it with a plain reference.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "tests/model/model_test.hpp"
#include "tests/support/array.hpp"
#include "tests/support/expected.hpp"
#include "tests/support/inputs.hpp"

namespace tenon::test {

inline constexpr int kImageOpset = 22;

inline Shape space_of(const Shape& image) {
  return {image.begin() + 2, image.end()};
}

inline Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

inline void for_each_index(const Shape& shape, const std::function<void(const Index&)>& visit) {
  Index index(shape.size());
  for (std::int64_t i = count_of(shape); i > 0; --i, advance(index, shape)) {
    visit(index);
  }
}

inline Expected expect_each(DType dtype, const Shape& shape, double slack,
                            const std::function<Number(const Index&)>& value_at) {
  Expected expected(dtype, shape);
  std::int64_t position = 0;
  for_each_index(shape, [&](const Index& i) { expected.set(position++, value_at(i), slack); });
  return expected;
}

// The permutations from [N, C, space...] to [N, space..., C], and back.
inline Shape to_channels_last(std::size_t rank) {
  Shape order(rank);
  std::iota(order.begin(), order.end(), 1);
  order.front() = 0;
  order.back() = 1;
  return order;
}

inline Shape to_channels_first(std::size_t rank) {
  Shape order(rank);
  std::iota(order.begin(), order.end(), -1);
  order[0] = 0;
  order[1] = static_cast<std::int64_t>(rank) - 1;
  return order;
}

struct Operation {
  std::string type;
  Messages attributes;
  std::vector<Array> inputs;  // One of rank 0 is left out.
  int output = 0;             // The one that is checked.
};

class ImageTest : public ModelTest {
 protected:
  // The optimiser removes the transpositions around the operator, so its kernel meets each layout.
  static testing::AssertionResult gives(const Operation& operation, const Expected& expected) {
    for (const bool reads_last : {false, true}) {
      for (const bool writes_last : {false, true}) {
        testing::AssertionResult result =
            matches(run_in_layouts(operation, reads_last, writes_last), expected);
        if (result) continue;
        return result << " in " << operation.type << " of " << short_name(operation.inputs[0].dtype)
                      << ' ' << shape_name(operation.inputs[0].shape) << " with channels "
                      << (reads_last ? "last" : "first") << ", to "
                      << (writes_last ? "last" : "first");
      }
    }
    return testing::AssertionSuccess();
  }

  static Tensor run_in_layouts(const Operation& operation, bool reads_last, bool writes_last,
                               Device on = device()) {
    const std::size_t rank = operation.inputs[0].shape.size();
    const auto transposition = [](const std::string& from, const char* to, const Shape& order) {
      return node("Transpose", {from}, {to}, {attribute("perm", order)});
    };
    GraphSpec graph{{}, {untyped(writes_last ? "transposed" : "y")}};
    Names names;
    std::vector<Tensor> given;
    for (const Array& input : operation.inputs) {
      names.push_back(input.rank() > 0 ? "x" + std::to_string(names.size()) : "");
      if (input.rank() == 0) continue;
      graph.inputs.push_back(untyped(names.back()));
      given.push_back(to_tensor(input, Device::cpu()));
    }
    if (reads_last) {
      given[0] = given[0].permute(to_channels_last(rank)).contiguous();
      graph.nodes.push_back(transposition(names[0], "image", to_channels_first(rank)));
      names[0] = "image";
    }
    const Names outputs = operation.output == 0 ? Names{"y"} : Names{"unused", "y"};
    graph.nodes.push_back(node(operation.type, names, outputs, operation.attributes));
    if (writes_last)
      graph.nodes.push_back(transposition("y", "transposed", to_channels_last(rank)));

    const Tensor y = from_file(model_file(graph, kImageOpset), on).run(given).at(0).cpu();
    return writes_last ? y.permute(to_channels_first(rank)).contiguous() : y;
  }

  // This stand-in declines the nodes that can be spelt out in others.
  static bool spells_out() { return GetParam() == "standin:1" || may_decline(device()); }

  Inputs random_;
};

}  // namespace tenon::test
