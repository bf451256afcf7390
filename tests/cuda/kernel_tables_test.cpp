// The plugin whose selectors are tables, as on Windows, with a stand-in for the driver.
#include <tenon/tenon.hpp>

#include <iostream>

#include "tests/cuda/plugin.hpp"
#include "tests/host/process.hpp"
#include "tests/support/compare.hpp"

namespace tenon::test {
namespace {

class KernelTables : public testing::Test {
 protected:
  static void SetUpTestSuite() { add_plugin_path(TENON_CUDA_PLUGIN); }

  void SetUp() override { driver() = {.init_result = 0}; }

  static FakeDriver& driver() { return load_fake_driver(); }
};

// The names are as nvcc mangles them on Linux, where int64_t is `l`.
TEST_F(KernelTables, ChooseAnInstanceByType) {
  const std::pair<DType, const char*> cases[] = {
      {DType::float16, "4scanIfE"}, {DType::float64, "4scanIdE"}, {DType::int64, "4scanIlE"}};
  for (const auto& [dtype, name] : cases) {
    cumsum(ones({3, 40}, dtype).to(Device("cuda")), 1);
    EXPECT_TRUE(mentions(driver().launched_kernel, {name}));
  }
}

TEST_F(KernelTables, ChooseAnInstanceBySize) {
  const std::pair<int, const char*> cases[] = {{64, "reduce_short_rowsILi8ELi2ELb0E"},
                                               {68, "reduce_short_rowsILi8ELi4ELb0E"},
                                               {512, "reduce_short_rowsILi16ELi8ELb0E"},
                                               {1536, "reduce_short_rowsILi32ELi12ELb0E"}};
  for (const auto& [length, name] : cases) {
    ones({4096, length}).to(Device("cuda")).sum({1});
    EXPECT_TRUE(mentions(driver().launched_kernel, {name}));
  }
}

TEST_F(KernelTables, SayWhatTheyWereBuiltForIfTheGpuIsAnother) {
  constexpr int kNoBinaryForGpu = 209;
  const Tensor x = ones({8, 8}).to(Device("cuda"));
  driver().load_result = kNoBinaryForGpu;
  EXPECT_TRUE(fails([&] { softmax(x, 1); }, ErrorCode::unavailable,
                    {"no kernels for this GPU", "built for architectures"}));
  driver().load_result = 0;
  softmax(x, 1);
  EXPECT_TRUE(mentions(driver().launched_kernel, {"softmax"}));
}

TEST_F(KernelTables, GiveTheDriverAlignedTensorMaps) {
  for (const DType dtype : {DType::float32, DType::float16}) {
    const Tensor x = empty({1024, 1024}, {dtype, Device("cuda")});
    driver().tensor_maps = 0;
    matmul(x, x);
    EXPECT_GT(driver().tensor_maps, 0);
  }
}

// The static destructors of a host's library may run that late.
TEST_F(KernelTables, LeaveTheDriverAloneOnceItIsUnloaded) {
  const auto body = [] {
    static const auto* const x = new Tensor(ones({8}).to(Device("cuda")));
    driver().after_unloading = [] {
      try {
        x->sum();
      } catch (const Error& error) {
        std::cerr << error.what();
      }
    };
  };
  in_new_process(body, "after main has ended");
}

}  // namespace
}  // namespace tenon::test
