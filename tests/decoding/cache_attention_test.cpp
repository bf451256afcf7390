// Attention over the counted keys of a cache, against a plain reference in float64. All that lies
// past a count is NaN.
#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "tests/internal/internal.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

struct Problem {
  std::vector<std::int64_t> counts;  // One for each entry of the batch.
  std::int64_t capacity;
  std::int64_t queries = 1;
  std::int64_t heads = 6;
  std::int64_t key_heads = 2;
  std::int64_t width = 64;
  std::int64_t value_width = width;
  std::int64_t padding = 8;  // The caches are views of buffers whose rows are this much wider.
  bool is_counted = true;    // If not, the counts must equal the capacity.

  std::int64_t batch() const { return std::ssize(counts); }
  std::int64_t count(std::int64_t entry) const {
    return std::clamp<std::int64_t>(counts[entry], 0, capacity);
  }
};

std::vector<double> doubles(const Tensor& tensor) {
  return tensor.defined() ? tensor.cpu().to(DType::float64).to_vector<double>()
                          : std::vector<double>();
}

class Reference {
 public:
  Reference(const Problem& problem, const Tensor& q, const Tensor& k, const Tensor& v,
            const Tensor& mask)
      : p_(problem), q_(doubles(q)), k_(doubles(k)), v_(doubles(v)), mask_(doubles(mask)) {}

  // Rounding the weights to the type errs by at most one epsilon of the weighted mean of |v|.
  Expected attend(DType dtype, bool causal) const {
    const double unit = std::max(epsilon(dtype), 64 * epsilon(DType::float32));
    Expected expected(dtype, {p_.batch(), p_.heads, p_.queries, p_.value_width});
    for (std::int64_t row = 0; row < p_.batch() * p_.heads * p_.queries; ++row) {
      const std::vector<double> weights = weights_of(row, causal);
      for (std::int64_t e = 0; e < p_.value_width; ++e) {
        double sum = 0;
        double magnitude = 0;
        for (std::int64_t key = 0; key < std::ssize(weights); ++key) {
          const double term = weights[key] * v_[(first_key(row) + key) * p_.value_width + e];
          sum += term;
          magnitude += std::abs(term);
        }
        expected.set(row * p_.value_width + e, sum, unit * magnitude);
      }
    }
    return expected;
  }

 private:
  std::int64_t first_key(std::int64_t row) const {
    return row / p_.queries / (p_.heads / p_.key_heads) * p_.capacity;
  }

  std::vector<double> weights_of(std::int64_t row, bool causal) const {
    const std::int64_t count = p_.count(row / p_.queries / p_.heads);
    const std::int64_t diagonal = row % p_.queries + (p_.is_counted ? count - p_.queries : 0);
    std::vector<double> weights(causal ? std::clamp<std::int64_t>(diagonal + 1, 0, count) : count);
    double peak = kMinusInfinity;
    for (std::int64_t key = 0; key < std::ssize(weights); ++key) {
      double score = 0;
      for (std::int64_t d = 0; d < p_.width; ++d) {
        score += q_[row * p_.width + d] * k_[(first_key(row) + key) * p_.width + d];
      }
      weights[key] = score / std::sqrt(p_.width);
      if (!mask_.empty()) weights[key] += mask_[row * p_.capacity + key];
      peak = std::max(peak, weights[key]);
    }
    if (peak == kMinusInfinity) return {};
    double total = 0;
    for (double& weight : weights) {
      weight = std::exp(weight - peak);
      total += weight;
    }
    for (double& weight : weights) {
      weight /= total;
    }
    return weights;
  }

  Problem p_;
  std::vector<double> q_, k_, v_, mask_;
};

class CacheAttention : public DeviceTest {
 protected:
  static void spoil_past_counts(const Problem& p, const Tensor& x, int axis) {
    for (std::int64_t entry = 0; entry < p.batch(); ++entry) {
      x.narrow(0, entry, 1).slice(axis, p.count(entry)).fill(kNaN);
    }
  }

  Tensor cache(const Problem& p, std::int64_t width, DType dtype) {
    const Shape shape{p.batch(), p.key_heads, p.capacity + 3, width + p.padding};
    const Tensor buffer = full(shape, kNaN, {dtype, device()});
    Tensor view = buffer.narrow(2, 1, p.capacity).narrow(3, 0, width);
    view.copy_from(input(view.shape(), dtype));
    spoil_past_counts(p, view, 2);
    return view;
  }

  // Hides about a quarter of the keys, and all of them from head 0.
  Tensor mask(const Problem& p, DType dtype) {
    const Tensor terms = input({p.batch(), p.heads, p.queries, p.capacity}, dtype);
    Tensor hiding = where(terms < -0.5, kMinusInfinity, terms);
    if (p.heads > 1) hiding.narrow(1, 0, 1).fill(kMinusInfinity);
    spoil_past_counts(p, hiding, 3);
    return hiding;
  }

  void check(const Problem& p, DType dtype) {
    const Tensor q = input({p.batch(), p.heads, p.queries, p.width}, dtype) * 4;
    const Tensor k = cache(p, p.width, dtype);
    const Tensor v = cache(p, p.value_width, dtype);
    const Tensor counts = p.is_counted ? tensor(p.counts, device()) : Tensor();
    for (const Tensor& terms : {Tensor(), mask(p, dtype)}) {
      const Reference reference(p, q, k, v, terms);
      for (const bool causal : {false, true}) {
        EXPECT_TRUE(matches(internal::attend(q, k, v, terms, counts, causal),
                            reference.attend(dtype, causal)))
            << dtype << ", capacity " << p.capacity << ", " << p.queries << " queries, " << p.heads
            << " heads of " << p.width << ", mask " << terms.defined() << ", causal " << causal;
      }
    }
  }

  void check(const Problem& p) {
    for (const DType dtype : {DType::float16, DType::bfloat16, DType::float32}) {
      check(p, dtype);
    }
  }
};
TENON_TEST_ON_DEVICES(CacheAttention);

TEST_P(CacheAttention, OneQuery) {
  check({.counts = {1, 17, 64, 65, 129, 256}, .capacity = 256});
  check({.counts = {3}, .capacity = 5});
  check({.counts = {200}, .capacity = 300, .heads = 9, .key_heads = 3}, DType::float64);
}

TEST_P(CacheAttention, AnyGroupingOfHeads) {
  for (const std::int64_t heads : {2, 8, 16, 40}) {
    check({.counts = {250}, .capacity = 260, .heads = heads}, DType::float16);
    check({.counts = {250}, .capacity = 260, .heads = heads}, DType::float32);
  }
}

TEST_P(CacheAttention, AnyWidthAndAlignment) {
  for (const std::int64_t width : {8, 32, 40, 96, 128, 160}) {
    check({.counts = {70, 100}, .capacity = 100, .width = width});
  }
  check({.counts = {70}, .capacity = 100, .width = 64, .value_width = 24});
  check({.counts = {70}, .capacity = 100, .width = 21, .padding = 2});
}

TEST_P(CacheAttention, ALongCache) {
  check({.counts = {4000}, .capacity = 4096});
  check({.counts = {5, 2100}, .capacity = 3000, .queries = 2}, DType::float16);
  check({.counts = {20000}, .capacity = 20001, .heads = 4, .key_heads = 1, .width = 128},
        DType::bfloat16);
  check({.counts = {1500}, .capacity = 1500, .is_counted = false});
}

TEST_P(CacheAttention, AFewQueries) {
  for (const std::int64_t queries : {2, 5, 7, 16}) {
    check({.counts = {16, 90, 300}, .capacity = 320, .queries = queries});
  }
  check({.counts = {90}, .capacity = 90, .queries = 4, .is_counted = false});
}

// The sizes reach each way in which the GPU's prompt kernel divides its work.
TEST_P(CacheAttention, APrompt) {
  check({.counts = {40, 333}, .capacity = 400, .queries = 40});
  check({.counts = {64, 100, 191, 30}, .capacity = 192, .queries = 64, .heads = 18},
        DType::float16);
  check({.counts = {150, 290, 100}, .capacity = 300, .queries = 150, .heads = 8}, DType::float16);
}

TEST_P(CacheAttention, CountsAreClampedAndMayBeFewerThanTheQueries) {
  for (const std::int64_t queries : {1, 3, 20}) {
    check({.counts = {0, -5, 2, 1000, std::int64_t{1} << 40}, .capacity = 70, .queries = queries});
  }
  check({.counts = {0, -1}, .capacity = 2048});
}

// Exporters hide keys with the type's lowest number. Here it covers whole splits of the cache.
TEST_P(CacheAttention, AMaskMayHoldTheLowestNumber) {
  constexpr double kLowestFloat16 = -65504;
  for (const std::int64_t queries : {1, 3, 20}) {
    const Problem p{.counts = {1400, 1500}, .capacity = 1500, .queries = queries};
    const Shape mask_shape{p.batch(), p.heads, p.queries, p.capacity};
    const Tensor counts = tensor(p.counts, device());
    for (const DType dtype : {DType::float16, DType::float32}) {
      const Tensor q = input({p.batch(), p.heads, p.queries, p.width}, dtype) * 4;
      const Tensor k = cache(p, p.width, dtype);
      const Tensor v = cache(p, p.width, dtype);
      const Tensor narrow = zeros(mask_shape, {DType::float16, device()});
      narrow.slice(3, 0, 1300).fill(kLowestFloat16);
      // A row that is all float32's lowest number weighs its keys equally.
      const Tensor wide = zeros(mask_shape, device());
      wide.slice(3, 0, 1300).fill(std::numeric_limits<float>::lowest());
      wide.narrow(1, 0, 1).fill(std::numeric_limits<float>::lowest());
      for (const Tensor& terms : {narrow, wide}) {
        EXPECT_TRUE(matches(internal::attend(q, k, v, terms, counts, false),
                            Reference(p, q, k, v, terms).attend(dtype, false)))
            << dtype << ", " << queries << " queries, a mask of " << terms.dtype();
      }
    }
  }
}

TEST_P(CacheAttention, AGraphFollowsTheCountAsItGrows) {
  Problem p{.counts = {0}, .capacity = 1100};
  const DType dtype = DType::float16;
  const Tensor q = input({1, p.heads, 1, p.width}, dtype);
  const Tensor keys = input({1, p.key_heads, p.capacity, p.width}, dtype);
  const Tensor values = input(keys.shape(), dtype);
  const Tensor count = zeros({1}, {DType::int64, device()});
  Tensor y;
  const Graph graph = capture(device(), [&] {
    count += 275;
    y = internal::attend(q, keys, values, {}, count, true);
  });
  while (p.counts[0] < p.capacity) {
    p.counts[0] += 275;
    graph.replay();
    EXPECT_TRUE(matches(y, Reference(p, q, keys, values, {}).attend(dtype, true))) << p.counts[0];
  }
}

}  // namespace
}  // namespace tenon::test
