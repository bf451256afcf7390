// Generated kernels give the bits of the precompiled ones, but for which NaN a result is. One
// process runs the seeded cases with generation off, and another then runs them with nothing else.
#include <unistd.h>

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <limits>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "tests/fusion/random_views.hpp"
#include "tests/generated/driver_spy.hpp"
#include "tests/generated/fixture.hpp"

namespace tenon::test {
namespace {

constexpr auto kAllTypes = {DType::boolean, DType::int8,    DType::int16,    DType::int32,
                            DType::int64,   DType::uint8,   DType::uint16,   DType::uint32,
                            DType::uint64,  DType::float16, DType::bfloat16, DType::float32,
                            DType::float64};

bool is_float(DType dtype) {
  return dtype >= DType::float16;
}

std::size_t hash_of(const Tensor& dense) {
  return std::hash<std::string_view>()({static_cast<const char*>(dense.data()), dense.nbytes()});
}

std::size_t digest(const Tensor& result) {
  const Tensor values = result.cpu().contiguous();
  if (!is_float(values.dtype())) return hash_of(values);
  return hash_of(where(isnan(values), 0, values)) ^ hash_of(isnan(values));
}

// Every pair of special values, if `turn` is 0 for one operand and 1 for the other; then ordinary
// numbers, and then any bits at all.
Tensor hard_values(DType dtype, int turn) {
  constexpr std::int64_t kCount = 70003;  // Enough for vectors, and a tail.
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const std::vector<double> magnitudes = {
      0,     0.5,    1,      1.5,    2,    3,     63,   64,    88.5,   104,       127,         255,
      65504, 0x1p31, 0x1p63, 0x1p64, 3e38, 1e308, 6e-8, 1e-40, 5e-324, kInfinity, std::nan("")};
  const Tensor special = cat({tensor(magnitudes), -tensor(magnitudes)});
  const std::int64_t side = special.numel();
  const Tensor pairs = special.unsqueeze(turn).expand({side, side}).flatten();

  Tensor values = empty({kCount}, dtype);
  std::mt19937 engine(turn);
  auto* const bytes = static_cast<std::uint8_t*>(values.data());
  for (std::size_t i = 0; i < values.nbytes(); ++i)
    bytes[i] = engine();
  manual_seed(turn);
  values.slice(0, 0, kCount / 2).copy_from((randn({kCount / 2}, DType::float64) * 5).to(dtype));
  values.slice(0, 0, pairs.numel()).copy_from(pairs.to(dtype));
  return values;
}

class SameBits : public GeneratedTest {
 protected:
  // Takes a description of a case, and its result.
  using Report = std::function<void(const std::string&, const Tensor&)>;

  static void expect_same_bits(const std::function<void(const Report&)>& run_cases) {
    const std::string own =
        std::filesystem::temp_directory_path() / ("tenon-digests-" + std::to_string(getpid()));
    setenv("TENON_TEST_DIGESTS", own.c_str(), 0);  // The new processes keep their parent's.
    const std::string path = std::getenv("TENON_TEST_DIGESTS");
    with_jit("off", [&] {
      std::ofstream digests(path);
      run_cases(
          [&](const std::string&, const Tensor& result) { digests << digest(result) << '\n'; });
      EXPECT_EQ(driver_calls.compilations_begun, 0);
    });
    with_jit("wait", [&] {
      std::ifstream digests(path);
      int launches = 0;
      run_cases([&](const std::string& description, const Tensor& result) {
        EXPECT_GT(driver_calls.launches, launches) << description;
        std::size_t wanted = 0;
        EXPECT_TRUE(digests >> wanted && digest(result) == wanted) << description;
        launches = driver_calls.launches;
      });
      EXPECT_GT(launches, 0);
    });
    std::filesystem::remove(own);
  }

  // Each function that takes the type, which between them use every opcode.
  static void check_functions(DType dtype) {
    expect_same_bits([&](const Report& report) {
      const Tensor a = hard_values(dtype, 0).to(device());
      const Tensor b = hard_values(dtype, 1).to(device());
      const auto attempt = [&](int function, const auto&... arguments) {
        try {
          report("function " + std::to_string(function), detail::map(function, arguments...));
        } catch (const Error& error) {
          if (error.code() != ErrorCode::invalid_argument) throw;
        }
      };
      for (int function = 0; function <= TENON_FN_HARDSWISH; ++function)
        attempt(function, a);
      for (int function = TENON_FN_ADD; function <= TENON_FN_ELU; ++function)
        attempt(function, a, b);
      attempt(TENON_FN_WHERE, a < b, a, b);
    });
  }

  // One to four steps that round alike on every device, so that the CPU is a reference too.
  static Tensor random_program(RandomViews random, const std::vector<Tensor>& inputs) {
    Tensor value = inputs.front();
    for (std::int64_t steps = random.below(4); steps >= 0; --steps) {
      if (value.dtype() == DType::boolean || random.one_in(4)) {
        value = value.to(random.pick(
            {DType::int8, DType::int32, DType::float16, DType::float32, DType::float64}));
      }
      const Tensor other = inputs[random.below(std::ssize(inputs))].to(value.dtype());
      const std::int64_t choice = random.below(4);
      if (choice == 0) value = value * other + 3;
      if (choice == 1) value = value - other;
      if (choice == 2) value = where(value < other, value * 2, other);
      if (choice == 3) value = maximum(value, other);
    }
    return value;
  }

  static void check_layouts(int first_seed, int cases, std::int64_t count) {
    expect_same_bits([&](const Report& report) {
      for (int seed = first_seed; seed < first_seed + cases; ++seed) {
        check_layout(seed, count, report);
      }
    });
  }

  // A copy or a program, between views of any layout. What lies around the target must be kept.
  static void check_layout(int seed, std::int64_t count, const Report& report) {
    RandomViews random(seed);
    manual_seed(seed);
    const Shape shape = random.shape(1 + static_cast<int>(random.below(4)), count);
    const bool only_copies = random.one_in(3);
    const bool flips = only_copies && random.one_in(4);
    const DType usual = random.pick(kAllTypes);
    const auto next_type = [&] {
      return only_copies || random.one_in(2) ? usual : random.pick(kAllTypes);
    };

    std::string description = "seed " + std::to_string(seed) + ": ";
    std::vector<Tensor> values, inputs;
    for (std::int64_t i = only_copies ? 0 : random.below(3); i >= 0; --i) {
      const bool is_whole = inputs.empty() || random.one_in(2);
      values.push_back(
          (rand(is_whole ? shape : random.broadcast(shape)) * 40 - 10).to(next_type()));
      inputs.push_back(random.place(values.back(), device()).view);
      description += describe_view(inputs.back());
    }
    const Tensor blank = zeros(shape, next_type());
    const RandomViews::Placed wanted = RandomViews(random).place(blank, Device::cpu());
    const RandomViews::Placed target = random.place(blank, device());
    const auto compute = [&](const std::vector<Tensor>& from) {
      if (flips) return flip(from.front(), {-1});
      return only_copies ? from.front() : random_program(random, from).to(blank.dtype());
    };
    capture(device(), [&] { target.view.copy_from(compute(inputs)); }).replay();
    wanted.view.copy_from(compute(values));
    description += "to " + describe_view(target.view);
    report(description, target.whole);
    EXPECT_EQ(digest(target.whole), digest(wanted.whole)) << description;
  }

  static void check_reduction(int seed, const Report& report) {
    RandomViews random(seed);
    manual_seed(seed);
    const int rank = 1 + static_cast<int>(random.below(4));
    const Shape shape = random.shape(rank, random.pick({3000, 100000, 1000000}));
    const DType dtype =
        random.pick({DType::float16, DType::bfloat16, DType::float32, DType::float64});
    const Tensor x = random.place(randn(shape).to(dtype), device()).view;
    const Tensor y = random.place(randn(random.broadcast(shape)).to(dtype), device()).view;
    std::vector<std::int64_t> dims;
    for (int dim = 0; dim < rank; ++dim) {
      if (random.one_in(2)) dims.push_back(dim);
    }
    const DType wide = dtype == DType::float64 ? dtype : DType::float32;
    Tensor result;
    capture(device(), [&] {
      const Tensor terms = x.to(wide) * y.to(wide);
      if (seed % 7 == 0) result = terms.sum(dims);
      if (seed % 7 == 1) result = tanh(terms).mean(dims);
      if (seed % 7 == 2) result = (terms / 1000 + 1).prod(dims);
      if (seed % 7 == 3) result = (x - y).mean(dims);
      if (seed % 7 == 4) result = terms.amax(dims);
      if (seed % 7 == 5) result = (x + y).amin(dims);
      if (seed % 7 == 6) result = (terms * 100).to(DType::int64).sum(dims);
    }).replay();
    report("seed " + std::to_string(seed) + ": " + describe_view(x) + describe_view(y), result);
  }
};
TENON_TEST_ON_DEVICES(SameBits);

TEST_P(SameBits, FunctionsOfBools) {
  check_functions(DType::boolean);
}
TEST_P(SameBits, FunctionsOfInt8) {
  check_functions(DType::int8);
}
TEST_P(SameBits, FunctionsOfInt64) {
  check_functions(DType::int64);
}
TEST_P(SameBits, FunctionsOfUint64) {
  check_functions(DType::uint64);
}
TEST_P(SameBits, FunctionsOfFloat16) {
  check_functions(DType::float16);
}
TEST_P(SameBits, FunctionsOfBfloat16) {
  check_functions(DType::bfloat16);
}
TEST_P(SameBits, FunctionsOfFloat32) {
  check_functions(DType::float32);
}
TEST_P(SameBits, FunctionsOfFloat64) {
  check_functions(DType::float64);
}

TEST_P(SameBits, ConversionsBetweenAllTypes) {
  expect_same_bits([](const Report& report) {
    for (const DType from : kAllTypes) {
      const Tensor x = hard_values(from, 0).to(device());
      for (const DType to : kAllTypes) {
        const Tensor y = empty(x.shape(), {device(), to}).copy_from(x);
        report(describe_view(x) + "to " + describe_view(y), y);
      }
    }
  });
}

// The interpreter of mixed types, and products that feed sums, which must not become one rounding.
TEST_P(SameBits, ChainsOfFunctions) {
  expect_same_bits([](const Report& report) {
    for (const DType dtype : {DType::float32, DType::float64}) {
      const Tensor a = hard_values(dtype, 0).to(device());
      const Tensor b = hard_values(dtype, 1).to(device());
      const Tensor c = hard_values(DType::int8, 0).to(device());
      for (const int function :
           {TENON_FN_EXP, TENON_FN_LOG1P, TENON_FN_SIN, TENON_FN_TANH, TENON_FN_ERF, TENON_FN_SILU,
            TENON_FN_GELU, TENON_FN_GELU_TANH, TENON_FN_SOFTPLUS}) {
        Tensor y;
        capture(device(), [&] { y = detail::map(function, a * b + c) + a * 0.3; }).replay();
        report("function " + std::to_string(function) + " of " + describe_view(a), y);
      }
    }
  });
}

TEST_P(SameBits, SmallViews) {
  check_layouts(0, 60, 20000);
}
TEST_P(SameBits, ViewsLargeEnoughForVectorsAndTiles) {
  check_layouts(100, 120, 150000);
}
TEST_P(SameBits, ViewsLargeEnoughToUnroll) {
  check_layouts(300, 16, 3000000);
}

TEST_P(SameBits, Reductions) {
  expect_same_bits([](const Report& report) {
    for (int seed = 0; seed < 60; ++seed)
      check_reduction(seed, report);
  });
}

}  // namespace
}  // namespace tenon::test
