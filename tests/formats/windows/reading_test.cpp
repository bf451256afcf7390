// Reading files on Windows: its spellings of paths, and files that others have open.
#include <gtest/gtest.h>
#include <tenon/tenon.hpp>

#include <algorithm>
#include <filesystem>

#include "system/folder.hpp"
#include "system/paths.hpp"
#include "system/windows/win32.hpp"
#include "tests/formats/folder.hpp"
#include "tests/formats/onnx_writer.hpp"
#include "tests/support/compare.hpp"

namespace tenon::test {
namespace {

class Reading : public testing::Test {
 protected:
  Reading() { save_npy(path_, arange(3)); }

  system::Descriptor open(DWORD access) const {
    return system::create_file(system::to_utf16(path_), access, system::kShareAll, OPEN_EXISTING,
                               0);
  }

  const Folder folder_;
  const std::string path_ = folder_.path("张量 🙂.npy");
};

TEST_F(Reading, APathIsUtf8WithEitherKindOfSlash) {
  EXPECT_TRUE(std::filesystem::exists(system::to_path(folder_.path("")) / L"张量 🙂.npy"));
  std::string with_slashes = path_;
  std::ranges::replace(with_slashes, '\\', '/');
  for (const std::string& spelling : {path_, with_slashes, R"(\\?\)" + path_}) {
    EXPECT_TRUE(holds(load_tensor(spelling), {0, 1, 2})) << spelling;
    EXPECT_TRUE(system::is_same_file(path_, spelling)) << spelling;
  }
}

TEST_F(Reading, APathInAnotherEncodingIsRefusedAsSuch) {
  const std::string path = folder_.path("") + "caf\xe9";
  EXPECT_TRUE(fails([&] { load_tensor(path); }, ErrorCode::io, {"not UTF-8"}));
  EXPECT_TRUE(fails([&] { save_npy(path, ones({2})); }, ErrorCode::io, {"not UTF-8"}));
  EXPECT_TRUE(fails([&] { LanguageModel{path}; }, ErrorCode::io, {"not UTF-8"}));
  EXPECT_TRUE(fails([&] { add_plugin_path(path); }, ErrorCode::invalid_argument, {"not UTF-8"}));
}

TEST(Paths, OnlyADrivesColonEndsAFolder) {
  EXPECT_EQ(system::path_beside("C:model", "w"), "C:w");
  EXPECT_EQ(system::path_beside(R"(C:\runs\12:30)", "w"), R"(C:\runs\w)");
  EXPECT_EQ(system::path_beside("12:30", "w"), "w");
}

// Nor is that of a share whose server cannot resolve it, which starts in the same way.
TEST(Paths, OneOnAMissingDeviceIsNotMovedToTheCurrentDrive) {
  EXPECT_EQ(system::destination_of(R"(\\.\missing\file)"), R"(\\.\missing\file)");
}

TEST_F(Reading, ADeviceIsNoFile) {
  EXPECT_TRUE(fails([] { load_tensor("NUL"); }, ErrorCode::io, {"not a regular file"}));
}

TEST_F(Reading, AFileIsSharedWithReadersButNotWithWriters) {
  const system::Descriptor reader = open(GENERIC_READ);
  ASSERT_TRUE(reader.is_open());
  EXPECT_TRUE(holds(load_tensor(path_), {0, 1, 2}));
  const system::Descriptor writer = open(GENERIC_WRITE);
  ASSERT_TRUE(writer.is_open());
  EXPECT_TRUE(fails([&] { load_tensor(path_); }, ErrorCode::io, {path_, "(Windows error 32)"}));
}

TEST_F(Reading, AWeightsFileStaysInItsFolderHoweverItIsSpelt) {
  const auto model_using = [&](const std::string& location) {
    return folder_.write(
        "inner/m.onnx",
        model_file({{}, {untyped("w")}, {}, {external_weight("w", {2}, location, 0)}}));
  };
  folder_.write("inner/data/w", bytes_of<float>({3, 4}));
  EXPECT_TRUE(holds(Model(model_using(R"(data\w)")).run(NamedTensors()).at(0), {3, 4}));
  for (const char* location :
       {R"(..\w)", R"(data\../..\w)", R"(\w)", R"(\\?\C:\w)", "C:w", "w:x"}) {
    EXPECT_TRUE(fails([&] { Model{model_using(location)}; }, ErrorCode::format, {"outside"}))
        << location;
  }
}

}  // namespace
}  // namespace tenon::test
