// Weights that are large enough for several threads to read.
#include <tenon/tenon.hpp>

#include <filesystem>

#include "tests/cpu/kernel_test.hpp"
#include "tests/formats/folder.hpp"
#include "tests/formats/onnx_writer.hpp"
#include "tests/support/compare.hpp"

namespace tenon::test {
namespace {

class HugeWeight : public KernelTest {
 protected:
  static constexpr std::int64_t kCount = 3'500'001;  // Six huge pages, and part of another.

  // Its output is the weight, which starts at an odd place in its file.
  Model load() const {
    folder_.write("weights", "?" + bytes_of(values_));
    const GraphSpec graph{.outputs = {untyped("w")},
                          .weights = {external_weight("w", {kCount}, "weights", 1)}};
    return Model(folder_.write("model.onnx", model_file(graph)), Device::cpu());
  }

  const Folder folder_;
  const std::vector<float> values_ = arange(kCount, DType::float32).to_vector<float>();
};

TEST_F(HugeWeight, IsReadWholeByAnyNumberOfThreads) {
  for (const int threads : {1, 2, 5}) {
    set_num_threads(threads);
    EXPECT_TRUE(load().run(NamedTensors()).at(0).to_vector<float>() == values_)
        << threads << " threads";
  }
}

TEST_F(HugeWeight, InAFileThatWasCutShortIsAnError) {
  set_num_threads(3);
  const Model model = load();
  std::filesystem::resize_file(folder_.path("weights"), kCount);
  EXPECT_TRUE(
      fails([&] { model.run(NamedTensors()); }, ErrorCode::io, {"written to after it was loaded"}));
}

}  // namespace
}  // namespace tenon::test
