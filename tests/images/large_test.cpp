// Images so large that a GPU's threads take bands of rows, and the CPU's share out lines. They must
// agree with one thread of the CPU, which the other tests check against plain references.
#include "tests/images/fixture.hpp"

namespace tenon::test {
namespace {

class LargeImages : public ImageTest {
 protected:
  static void expect_as_on_one_thread(const Operation& operation, double tolerance = 0) {
    const int threads = get_num_threads();
    set_num_threads(1);
    const Tensor wanted = run_in_layouts(operation, false, false, Device::cpu());
    set_num_threads(3);
    for (const bool has_channels_last : {false, true}) {
      const Tensor y = run_in_layouts(operation, has_channels_last, has_channels_last);
      const bool has_same_kernel = device() == Device::cpu() && !has_channels_last;
      EXPECT_LE(abs(y.to(DType::float64) - wanted).amax().item<double>(),
                has_same_kernel ? 0 : tolerance)
          << operation.type << (has_channels_last ? " with channels last" : "");
    }
    set_num_threads(threads);
  }
};
TENON_TEST_ON_DEVICES(LargeImages);

TEST_P(LargeImages, Resize) {
  const Array x = random_.any(DType::float32, {2, 8, 93, 90});
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    const Array sizes(DType::int64, {4}, {2, 8, 401, 300});
    expect_as_on_one_thread({"Resize", {attribute("mode", mode)}, {x, {}, {}, sizes}}, 2e-6);
  }
  for (const int antialias : {0, 1}) {
    const Array sizes(DType::int64, {4}, {2, 8, 37, 3001});
    const Messages attributes{attribute("mode", "linear"), attribute("antialias", antialias)};
    expect_as_on_one_thread({"Resize", attributes, {x, {}, {}, sizes}}, 2e-6);
  }
}

TEST_P(LargeImages, Pool) {
  const Array x = random_.any(DType::float32, {1, 5, 501, 450});
  const Messages window{attribute("kernel_shape", Shape{3, 2}), attribute("pads", Shape(4, 1))};
  expect_as_on_one_thread({"MaxPool", window, {x}});
  expect_as_on_one_thread({"MaxPool", window, {x}, 1});
  expect_as_on_one_thread({"AveragePool", window, {x}}, 1e-6);
}

TEST_P(LargeImages, GridSample) {
  const Array x = random_.any(DType::float32, {2, 12, 20, 30});
  expect_as_on_one_thread({"GridSample", {}, {x, random_.any(x.dtype, {2, 150, 100, 2})}}, 1e-5);
}

}  // namespace
}  // namespace tenon::test
