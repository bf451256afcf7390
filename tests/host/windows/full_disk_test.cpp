// A disk that fills during a write. The linker's --wrap sends the library's WriteFile here.
#include <gmock/gmock.h>
#include <windows.h>
#include <tenon/tenon.hpp>

#include <algorithm>

#include "tests/formats/folder.hpp"
#include "tests/formats/onnx_writer.hpp"
#include "tests/support/compare.hpp"

extern "C" decltype(&WriteFile) __real___imp_WriteFile;

namespace {

constexpr DWORD kEndlessDisk = MAXDWORD;
DWORD disk_bytes = kEndlessDisk;

BOOL write_while_there_is_room(HANDLE file, const void* data, DWORD count, DWORD* written,
                               OVERLAPPED* position) {
  if (position->Offset >= disk_bytes) {
    SetLastError(ERROR_DISK_FULL);
    return FALSE;
  }
  const DWORD room = disk_bytes - position->Offset;
  return __real___imp_WriteFile(file, data, std::min(count, room), written, position);
}

}  // namespace

// A program calls a DLL's function through such a pointer.
extern "C" {
decltype(&WriteFile) __wrap___imp_WriteFile = write_while_there_is_room;
}

namespace tenon::test {
namespace {

constexpr const char* kDiskIsFull = "(Windows error 112)";

class FullDisk : public testing::Test {
 protected:
  void TearDown() override {
    set_log_callback(nullptr);
    disk_bytes = kEndlessDisk;
  }
};

TEST_F(FullDisk, ASaveThatFailsHalfwayLeavesOnlyTheEarlierFile) {
  const Folder folder;
  const std::string earlier = folder.write("file", "earlier");
  disk_bytes = 1000;
  for (const std::string& path : {earlier, folder.path("new")}) {
    EXPECT_TRUE(fails([&] { save_npy(path, ones({1000})); }, ErrorCode::io, {path, kDiskIsFull}));
  }
  EXPECT_THAT(folder.list(), testing::ElementsAre("file"));
  EXPECT_EQ(folder.read("file"), "earlier");
}

TEST_F(FullDisk, AModelKeepsInMemoryTheWeightsThatItRefuses) {
  constexpr int kWeights = 3;
  constexpr std::int64_t kCount = 300'001;
  constexpr std::uint64_t kWeightBytes = kCount * sizeof(float);
  const auto values = [](int index) { return arange(kCount, DType::float32) + index; };
  GraphSpec graph;
  for (int i = 0; i < kWeights; ++i) {
    graph.outputs.push_back(untyped(std::to_string(i)));
    graph.weights.push_back(weight(std::to_string(i), values(i)));
  }
  const Message file = model_file(graph);
  static std::string warnings;
  set_log_callback([](LogLevel, const char* text) { warnings += text; }, LogLevel::warning);

  disk_bytes = kWeightBytes * 3 / 2;
  const std::uint64_t before = Device::cpu().memory().in_use;
  const Model model = Model::from_bytes(file.data(), file.size());
  EXPECT_EQ((Device::cpu().memory().in_use - before) / kWeightBytes, kWeights - 1U);
  EXPECT_TRUE(mentions(warnings, {kDiskIsFull}));
  const std::vector<Tensor> outputs = model.run(NamedTensors());
  for (int i = 0; i < kWeights; ++i) {
    EXPECT_TRUE(all(outputs.at(i) == values(i)).item<bool>()) << i;
  }
}

}  // namespace
}  // namespace tenon::test
