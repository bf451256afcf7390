// Factorisations and linear systems. Each answer is multiplied back, in float64 on the CPU. The
// sizes lie on both sides of a vector's width and of a block's.
#include <cmath>
#include <utility>

#include "tests/autodiff/fixture.hpp"

namespace tenon::test {
namespace {

constexpr std::int64_t kSizes[] = {1, 2, 7, 33, 64, 65, 150};

Tensor exact(const Tensor& x) {
  return x.cpu().to(DType::float64);
}

// A backward error: a few roundings of the largest sum of the terms' magnitudes.
testing::AssertionResult is_product(const Tensor& a, const Tensor& b, const Tensor& wanted) {
  const double scale = matmul(exact(a).abs(), exact(b).abs()).max().item<double>();
  const double error = (matmul(exact(a), exact(b)) - exact(wanted)).abs().max().item<double>();
  if (error <= 16 * epsilon(a.dtype()) * scale) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the product is wrong by " << error << " of " << scale;
}

class Linalg : public GradientTest {
 protected:
  static Tensor matrix(std::initializer_list<std::initializer_list<double>> rows) {
    return tensor(rows, {DType::float64, device()});
  }

  static Tensor positive_definite(const Tensor& x) {
    return matmul(x, x.mT()) + eye(x.size(-1), TensorOptions::like(x));
  }

  // Both of its triangles are well conditioned.
  Tensor dominant(const Shape& shape, DType dtype = DType::float64) {
    return input(shape, dtype) / std::sqrt(shape.back()) + 2 * eye(shape.back(), {dtype, device()});
  }

  template <class Body>
  static void for_each_case(const Body& body) {
    for (const DType dtype : {DType::float32, DType::float64}) {
      for (const std::int64_t size : kSizes) {
        SCOPED_TRACE(testing::Message() << dtype << " of " << size);
        body(size, dtype);
      }
    }
  }

  // The error may come from the call, or from the wait.
  static testing::AssertionResult reports(const std::function<void()>& call,
                                          const std::string& message) {
    return fails([&] { call(), device().synchronize(); }, ErrorCode::invalid_argument, {message});
  }
};
TENON_TEST_ON_DEVICES(Linalg);

TEST_P(Linalg, CholeskyFactors) {
  EXPECT_TRUE(holds(cholesky(matrix({{4, 2}, {2, 10}})), {2, 0, 1, 3}));
  for_each_case([&](std::int64_t size, DType dtype) {
    const Tensor a = positive_definite(input({3, size, size}, dtype));
    const Tensor hidden = triu(full_like(a, kNan), 1);
    const Tensor l = cholesky(a + hidden);
    EXPECT_TRUE(is_product(l, l.mT(), a));
    EXPECT_TRUE(equal(l, tril(l)));
    EXPECT_GT(l.diagonal(0, 1, 2).min().item<double>(), 0);
    EXPECT_TRUE(is_close(cholesky(a + hidden.mT(), /*upper=*/true), l.mT(), 100 * epsilon(dtype)));

    const Tensor b = input({size, 2}, dtype);
    EXPECT_TRUE(is_product(a, cholesky_solve(b, l), b));
    EXPECT_TRUE(is_product(a, cholesky_solve(b, l.mT(), /*upper=*/true), b));
  });
}

TEST_P(Linalg, TriangularSolvesReadOneTriangle) {
  for_each_case([&](std::int64_t size, DType dtype) {
    const Tensor a = dominant({2, size, size}, dtype);
    const Tensor b = input({2, size, size == 33 ? 70 : 3}, dtype);
    const Tensor nans = full_like(a, kNan);
    const Tensor identity = eye(size, TensorOptions::like(a));
    for (const bool upper : {false, true}) {
      const auto inside = [&](const Tensor& x, int gap) {
        return upper ? triu(x, gap) : tril(x, -gap);
      };
      const Tensor given = a + inside(nans, 1).mT();
      EXPECT_TRUE(is_product(inside(a, 0), solve_triangular(given, b, upper), b));
      EXPECT_TRUE(is_product(solve_triangular(given, b.mT(), upper, false), inside(a, 0), b.mT()));
      const Tensor x = solve_triangular(a + inside(nans, 0).mT(), b, upper, true, true);
      EXPECT_TRUE(is_product(inside(a, 1) + identity, x, b));
    }
  });
}

TEST_P(Linalg, SolvesAndInvertsWithPivoting) {
  EXPECT_TRUE(holds(solve(matrix({{0, 2}, {4, 0}}), reals({6, 8})), {2, 3}));
  for_each_case([&](std::int64_t size, DType dtype) {
    const Tensor a = input({2, size, size}, dtype).mT();
    const Tensor b = input({2, size, 5}, dtype);
    EXPECT_TRUE(is_product(a, solve(a, b), b));
    EXPECT_TRUE(is_product(a, inv(a), eye(size)));
  });
}

TEST_P(Linalg, DeterminantsHaveTheSignOfThePermutation) {
  EXPECT_TRUE(holds(det(matrix({{1, 2}, {4, 4}})), {-4}));
  EXPECT_TRUE(holds(det(matrix({{0, 0}, {kNan, 1}})), {kNan}));
  EXPECT_TRUE(holds(logdet(matrix({{0, 1}, {1, 0}})), {kNan}));
  for_each_case([&](std::int64_t size, DType dtype) {
    const Tensor factors = dominant({4, size, size}, dtype) * input({4, size, 1}, dtype).sign();
    const Tensor pivots = exact(factors).diagonal(0, 1, 2);
    const Tensor lower = tril(factors, -1) + eye(size, TensorOptions::like(factors));
    // A rotation by one row is size - 1 swaps.
    const auto [sign, logarithm] = slogdet(roll(matmul(lower, triu(factors)), 1, 1));
    EXPECT_TRUE(is_close(exact(sign), pivots.sign().prod(1) * (size % 2 == 1 ? 1 : -1)));
    EXPECT_TRUE(is_close(exact(logarithm), pivots.abs().log().sum(1), 30 * epsilon(dtype)));
  });
}

// More tiles than a GPU runs at once, and a panel that does not fit in its shared memory.
TEST_P(Linalg, FactorsManyMatricesAndTallPanels) {
  const Tensor many = positive_definite(input({200, 70, 70}, DType::float32));
  const Tensor l = cholesky(many);
  EXPECT_TRUE(is_product(l, l.mT(), many));
  const Tensor a = real({2, 480, 480});
  const Tensor b = real({480, 1});
  EXPECT_TRUE(is_product(a, solve(a, b), b));
}

TEST_P(Linalg, BatchesBroadcastAndVectorsStayVectors) {
  const Tensor a = dominant({2, 1, 3, 3});
  const Tensor b = real({4, 3, 2});
  EXPECT_EQ(solve(a, b).shape(), Shape({2, 4, 3, 2}));
  EXPECT_TRUE(is_product(a, solve(a, b), b));
  const Tensor v = real({3});
  EXPECT_TRUE(is_product(a, solve(a, v).unsqueeze(-1), v.unsqueeze(-1)));
  const Tensor rows = real({2, 1, 3});
  EXPECT_TRUE(is_product(a, solve(a, rows).unsqueeze(-1), rows.unsqueeze(-1)));
  EXPECT_TRUE(is_product(solve_triangular(a[0][0], v, true, /*left=*/false), triu(a[0][0]), v));

  const Tensor deep = positive_definite(real({2, 1, 1, 1, 1, 1, 1, 2, 3, 3}));
  EXPECT_TRUE(is_product(cholesky(deep), cholesky(deep).mT(), deep));
  EXPECT_EQ(inv(real({0, 3, 3})).shape(), Shape({0, 3, 3}));
  EXPECT_EQ(cholesky(real({2, 0, 0})).shape(), Shape({2, 0, 0}));
  EXPECT_EQ(solve(a[0][0], real({3, 0})).shape(), Shape({3, 0}));
  EXPECT_TRUE(holds(det(real({0, 0})), {1}));
}

TEST_P(Linalg, ReplaysFollowTheirInputs) {
  for (const std::int64_t size : {5, 70}) {
    const Tensor x = real({2, size, size});
    const Tensor b = real({size, 2});
    const auto compute = [&] {
      const Tensor a = positive_definite(x);
      return cholesky_solve(b, cholesky(a)) + solve(a, b) * logdet(a).view({2, 1, 1});
    };
    Tensor y;
    const Graph graph = capture(device(), [&] { y = compute(); });
    x.copy_from(real(x.shape()));
    graph.replay();
    EXPECT_TRUE(is_close(y, compute(), 1e-12));
  }
}

TEST_P(Linalg, ReportsMatricesThatCannotBeFactored) {
  const Tensor singular = matrix({{1, 2}, {2, 4}});
  const Tensor batch = stack({eye(2, TensorOptions::like(singular)), singular, singular});
  const Tensor b = reals({1, 1});
  EXPECT_TRUE(
      reports([&] { cholesky(singular); }, "cholesky: the matrix is not positive definite"));
  EXPECT_TRUE(reports([&] { cholesky(matrix({{kNan}})); }, "not positive definite"));
  EXPECT_TRUE(reports([&] { cholesky(matrix({{kInfinity}})); }, "not positive definite"));
  EXPECT_TRUE(reports([&] { cholesky(batch); }, "matrix 1 of the batch is not positive definite"));
  EXPECT_TRUE(reports([&] { solve(singular, b); }, "solve: the matrix is singular"));
  EXPECT_TRUE(reports([&] { inv(batch); }, "inv: matrix 1 of the batch is singular"));
  EXPECT_TRUE(reports([&] { solve_triangular(singular - 1, b, true); }, "is singular"));

  const Tensor repeated = real({9, 9});
  repeated[6].copy_from(repeated[2]);
  EXPECT_TRUE(reports([&] { inv(repeated); }, "is singular"));
  const auto [sign, logarithm] = slogdet(repeated);
  EXPECT_TRUE(holds(stack({sign, logarithm, det(repeated)}), {0, -kInfinity, 0}));
}

TEST_P(Linalg, CholeskyExGivesTheMinorAtFault) {
  const Tensor a = positive_definite(real({3, 80, 80}));
  a[1][2][2].fill(-1);
  a[2][70][70].fill(0);
  const auto [factor, info] = cholesky_ex(a);
  EXPECT_EQ(info.dtype(), DType::int32);
  EXPECT_TRUE(holds(info, {0, 3, 71}));
  EXPECT_TRUE(holds(factor.isnan().any({1, 2}), {0, 1, 1}));
}

TEST_P(Linalg, AReplayReportsEvenAnUnusedResultAndGoesOnWorking) {
  const Tensor a = matrix({{1, 2}, {2, 4}});
  const Graph factors = capture(device(), [&] { cholesky(a); });
  Tensor inverse;
  const Graph inverts = capture(device(), [&] { inverse = inv(a); });
  EXPECT_TRUE(reports([&] { factors.replay(); }, "cholesky: the matrix is not positive definite"));
  EXPECT_TRUE(reports([&] { inverts.replay(); }, "inv: the matrix is singular"));
  a[1][1].fill(5);
  factors.replay();
  inverts.replay();
  EXPECT_TRUE(holds(inverse, {5, -2, -2, 1}));
}

TEST_P(Linalg, OnlyTheBranchThatRunsReports) {
  const Tensor a = matrix({{-4}});
  const Tensor takes_root = tensor(false, device());
  Tensor y;
  const Graph graph = capture(device(), [&] {
    y = cond(
        takes_root, [&] { return cholesky(a); }, [&] { return inv(a); });
  });
  graph.replay();
  EXPECT_TRUE(holds(y, {-0.25}));
  takes_root.fill(true);
  EXPECT_TRUE(reports([&] { graph.replay(); }, "not positive definite"));
}

TEST_P(Linalg, RefusesOtherShapesAndTypes) {
  const Tensor a = dominant({3, 3});
  EXPECT_TRUE(reports([&] { cholesky(real({2, 3})); }, "needs square matrices, not [2, 3]"));
  EXPECT_TRUE(reports([&] { slogdet(real({3})); }, "needs square matrices"));
  EXPECT_TRUE(reports([&] { inv(a.to(DType::float16)); }, "needs float32 or float64"));
  EXPECT_TRUE(reports([&] { solve(a, input({3})); }, "the types"));
  EXPECT_TRUE(reports([&] { solve(a, real({2, 3})); }, "do not fit the right-hand sides [2, 3]"));
  EXPECT_TRUE(reports([&] { solve(a, real({})); }, "do not fit"));
  EXPECT_TRUE(reports([&] { solve(dominant({2, 3, 3}), real({4, 3, 1})); }, "solve:"));
}

TEST_P(Linalg, HasDerivatives) {
  const Tensor a = dominant({2, 4, 4});
  const Tensor b = real({4, 3});
  EXPECT_DERIVATIVES(cholesky(positive_definite(x[0])), a);
  EXPECT_DERIVATIVES(cholesky_solve(x[1], cholesky(positive_definite(x[0]), true), true), a, b);
  EXPECT_DERIVATIVES(solve_triangular(x[0], x[1], false), a, b);
  EXPECT_DERIVATIVES(solve_triangular(x[0], x[1], true, false), a, b.t());
  EXPECT_DERIVATIVES(solve_triangular(x[0], x[1], true, true, true), a, b);
  const Tensor pivoted = roll(a, 1, 1);
  EXPECT_DERIVATIVES(solve(x[0], x[1]), pivoted, b);
  EXPECT_DERIVATIVES(inv(x[0]), pivoted);
  EXPECT_DERIVATIVES(slogdet(x[0]).logabsdet + det(x[0]) / 16, pivoted);
}

TEST_P(Linalg, TheGradientOfASingularDeterminantIsTheCofactors) {
  const Tensor a = stack({matrix({{1, 2, 3}, {2, 4, 6}, {1, 0, 1}}),
                          matrix({{0, 1, 2}, {0, 3, 4}, {0, 5, 7}}), ones_like(real({3, 3}))});
  const Tensor cofactors = reals({4, 4, -4, -2, -2, 2, 0,  0, 0,  // Two rows are parallel.
                                  1, 0, 0,  3,  0,  0, -2, 0, 0,  // The first pivot is zero.
                                  0, 0, 0,  0,  0,  0, 0,  0, 0});
  for (const DType dtype : {DType::float32, DType::float64}) {
    for (const double scale : {1.0, 0x1p-24}) {
      const Tensor found = exact(slopes(det, (a * scale).to(dtype))).flatten() / (scale * scale);
      EXPECT_TRUE(allclose(found, exact(cofactors), 0, 100 * epsilon(dtype))) << found;
    }
  }
  EXPECT_TRUE(holds(cat({det(a), det(a * 0x1p500)}), {0, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(holds(slopes(det, matrix({{0}})), {1}));

  const auto is_finite = [](const Tensor& x) { return x.isfinite().all().item<bool>(); };
  EXPECT_FALSE(is_finite(slopes(logdet, a[0])));
  EXPECT_FALSE(is_finite(slopes([](const Tensor& x) { return slopes(det, x); }, a[0])));
}

TEST_P(Linalg, TheGradientOfALogDeterminantIsTheInverse) {
  const Tensor a = positive_definite(real({70, 70}));
  const auto by_cholesky = [](const Tensor& x) { return 2 * cholesky(x).diagonal().log(); };
  EXPECT_TRUE(is_close(slopes(by_cholesky, a), inv(a), 1e-12));
  const Tensor general = roll(dominant({70, 70}), 5, 0);
  EXPECT_TRUE(is_close(slopes([](const Tensor& x) { return slogdet(x).logabsdet; }, general),
                       inv(general).t(), 1e-12));
}

}  // namespace
}  // namespace tenon::test
