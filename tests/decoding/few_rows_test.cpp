// Products of a few rows with a matrix, against a plain reference in float64, and the graphs in
// which a backend may fuse such products with their neighbours, against eager calls.
#include <cmath>
#include <functional>
#include <vector>

#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {
namespace {

constexpr DType kFloats[] = {DType::float16, DType::bfloat16, DType::float32};

struct Sizes {
  std::int64_t rows, depth, columns;
};

std::ostream& operator<<(std::ostream& out, const Sizes& sizes) {
  return out << sizes.rows << " x " << sizes.depth << " x " << sizes.columns;
}

// relu(x w + bias + residual), or the bare product if the bias is undefined. It is exact, since the
// operands are small whole numbers.
Expected product_of(const Tensor& x, const Tensor& w, const Tensor& bias, const Tensor& residual) {
  const auto values = [](const Tensor& t) {
    return t.cpu().to(DType::float64).to_vector<double>();
  };
  const std::vector<double> left = values(x);
  const std::vector<double> right = values(w);
  const std::int64_t depth = w.size(0);
  const std::int64_t columns = w.size(1);
  std::vector<double> sums(x.size(0) * columns);
  for (std::int64_t i = 0; i < std::ssize(left); ++i) {
    for (std::int64_t column = 0; column < columns; ++column) {
      sums[i / depth * columns + column] += left[i] * right[i % depth * columns + column];
    }
  }
  if (bias.defined()) {
    const std::vector<double> biases = values(bias);
    const std::vector<double> residuals = values(residual);
    for (std::size_t i = 0; i < sums.size(); ++i) {
      sums[i] = std::max(sums[i] + biases[i % columns] + residuals[i], 0.0);
    }
  }
  Expected expected(x.dtype(), {x.size(0), columns});
  for (std::int64_t i = 0; i < std::ssize(sums); ++i) {
    expected.set(i, sums[i], 0);
  }
  return expected;
}

class FewRows : public DeviceTest {
 protected:
  Tensor whole(const Shape& shape, DType dtype) { return round(input(shape)).to(dtype); }

  Tensor weight(std::int64_t depth, std::int64_t columns, DType dtype) {
    return (input({depth, columns}) / std::sqrt(depth)).to(dtype).freeze();
  }

  void check_product(const Sizes& sizes, DType dtype) {
    SCOPED_TRACE(testing::Message() << dtype << ", " << sizes);
    const auto [rows, depth, columns] = sizes;
    const Tensor x = whole({rows, depth}, dtype);
    const Tensor w = whole({depth, columns}, dtype).freeze();
    const Tensor transposed = w.transpose(0, 1).clone().transpose(0, 1);
    const Expected bare = product_of(x, w, {}, {});
    EXPECT_TRUE(matches(matmul(x, transposed), bare));

    const Tensor bias = whole({columns}, dtype).freeze();
    const Tensor residual = whole({rows, columns}, dtype);
    Tensor of_changing_weights, finished;
    const Graph graph = capture(device(), [&] {
      of_changing_weights = matmul(x, -(-transposed));
      finished = relu(matmul(x, w) + bias + residual);
    });
    graph.replay();
    EXPECT_TRUE(matches(of_changing_weights, bare));
    // The stand-in that declines epilogues rounds before them, which these sums survive.
    EXPECT_TRUE(matches(finished, product_of(x, w, bias, residual)));
  }

  // The last result of `work` is always kept. The others are kept in one graph, and are the arena's
  // to reuse in another.
  static void expect_graph_as_eager(const std::function<std::vector<Tensor>()>& work) {
    const std::vector<Tensor> wanted = work();
    const double tolerance = 4 * std::max(epsilon(wanted[0].dtype()), 8 * epsilon(DType::float32));
    for (const bool keeps_all : {true, false}) {
      std::vector<Tensor> actual;
      const Graph graph = capture(device(), [&] {
        actual = work();
        if (!keeps_all) std::fill(actual.begin(), actual.end() - 1, Tensor());
      });
      graph.replay();
      for (std::size_t i = 0; i < actual.size(); ++i) {
        if (!actual[i].defined()) continue;
        EXPECT_TRUE(is_close(actual[i], wanted[i], tolerance)) << i << " of\n" << graph.plan();
      }
    }
  }
};
TENON_TEST_ON_DEVICES(FewRows);

TEST_P(FewRows, AtTheEdgesOfEveryTile) {
  for (const DType dtype : kFloats) {
    for (const Sizes sizes : {Sizes{1, 8, 1},
                              {1, 64, 16},
                              {1, 131, 33},
                              {2, 128, 7},
                              {3, 576, 100},
                              {5, 1032, 129},
                              {8, 1536, 48},
                              {7, 3208, 17},
                              {9, 256, 40}}) {
      check_product(sizes, dtype);
    }
  }
}

TEST_P(FewRows, LongAndWide) {
  check_product({1, 8200, 1100}, DType::float16);
  check_product({8, 4104, 1060}, DType::float16);
  check_product({1, 72, 20011}, DType::float16);
  check_product({3, 1160, 9001}, DType::float16);
  check_product({1, 1100, 2500}, DType::float32);
}

TEST_P(FewRows, AfterANormalization) {
  for (const DType dtype : kFloats) {
    for (const Sizes sizes : {Sizes{1, 576, 960}, {3, 2056, 50}, {8, 64, 3000}, {1, 100, 24}}) {
      SCOPED_TRACE(testing::Message() << dtype << ", " << sizes);
      const Tensor x = input({sizes.rows, sizes.depth}, dtype) * 30;
      const Tensor w = weight(sizes.depth, sizes.columns, dtype);
      const Tensor scale = input({sizes.depth}, dtype).freeze();
      const auto projected = [&](const Tensor& h) { return std::vector{h, matmul(h, w)}; };
      expect_graph_as_eager([&] { return projected(rms_norm(x, {sizes.depth}, scale)); });
      const Tensor wide_scale = input({sizes.depth}).freeze();
      expect_graph_as_eager([&] { return projected(rms_norm(x, {sizes.depth}, wide_scale)); });
      expect_graph_as_eager([&] { return projected(rms_norm(x, {sizes.depth}, {}, 100)); });
      expect_graph_as_eager([&] { return projected(layer_norm(x + 9, {sizes.depth}, scale)); });
      expect_graph_as_eager([&] { return projected(rms_norm(x + 1, {sizes.depth}, scale)); });
    }
  }
}

TEST_P(FewRows, AResidualMayBeTheNormalizedRows) {
  const Tensor x = input({2, 1024}, DType::float16);
  const Tensor w = weight(1024, 1024, DType::float16);
  expect_graph_as_eager([&] {
    const Tensor h = rms_norm(x, {1024});
    return std::vector{h, matmul(h, w) + h};
  });
}

TEST_P(FewRows, InAGatedFeedForwardLayer) {
  for (const DType dtype : kFloats) {
    for (const Sizes sizes : {Sizes{1, 576, 1536}, {4, 512, 72}, {8, 128, 8200}, {2, 256, 35}}) {
      SCOPED_TRACE(testing::Message() << dtype << ", " << sizes);
      const Tensor x = input({sizes.rows, sizes.depth}, dtype);
      const Tensor scale = (input({sizes.depth}, dtype) + 2).freeze();
      const Tensor gate = weight(sizes.depth, sizes.columns, dtype);
      const Tensor up = weight(sizes.depth, sizes.columns, dtype);
      const Tensor down = weight(sizes.columns, sizes.depth, dtype);
      const auto layer = [&](const Tensor& h) {
        const Tensor gates = silu(matmul(h, gate));
        const Tensor ups = matmul(h, up);
        const Tensor gated = gates * ups;
        return std::vector{h, gates, ups, gated, x + matmul(gated, down)};
      };
      expect_graph_as_eager([&] { return layer(rms_norm(x, {sizes.depth}, scale)); });
      expect_graph_as_eager([&] { return layer(x * 3); });
    }
  }
}

}  // namespace
}  // namespace tenon::test
