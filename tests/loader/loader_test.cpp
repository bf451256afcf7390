// Where plugins are found, which one is used, and what is said of those that are not.
#include <algorithm>
#include <fstream>

#include "system/paths.hpp"
#include "tests/loader/sandbox.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/system.hpp"

namespace tenon::test {
namespace {

namespace fs = std::filesystem;

class Loader : public testing::Test, protected Sandbox {
 protected:
  std::string adding(const std::string& relative) const { return "+" + path(relative).string(); }

  // The report and the error for "toy" give the same reason, and the best device is the CPU.
  void expect_rejection(const std::string& file, std::vector<std::string> reason) {
    reason.push_back(file);
    EXPECT_TRUE(mentions(probe({"report"}), {"rejected " + file + ": "}));
    EXPECT_TRUE(mentions(probe({"report"}), reason));
    reason.emplace_back("error: device toy is not usable");
    EXPECT_TRUE(mentions(probe({"toy"}), reason));
    EXPECT_TRUE(mentions(probe({"best"}), {"opened cpu"}));
    fs::remove(path(file));
  }
};

TEST_F(Loader, WithNoPluginSaysWhereItLooked) {
  EXPECT_TRUE(mentions(probe({"best"}), {"opened cpu"}));
  EXPECT_TRUE(mentions(probe({"report"}), {"absent lib: ", "absent bin: ", "absent lib/tenon: "}));
  EXPECT_TRUE(mentions(probe({"toy"}), {"error: device toy is not usable", "libtenon-toy",
                                        "TENON_PLUGIN_PATH", "lib, bin, lib/tenon"}));
}

TEST_F(Loader, SearchesInOrder) {
  const std::string folders[] = {"given", "first", "second", "lib", "bin", "lib/tenon"};
  for (const std::string& folder : folders) {
    put(folder + "/libtenon-toy.so");
  }
  const std::string variable =
      path("first").string() + system::kPathListSeparator + path("second").string();
  for (const std::string& folder : folders) {
    const std::string file = folder + "/libtenon-toy.so";
    EXPECT_TRUE(mentions(probe({adding("given"), "best"}, variable), {"opened toy:0: " + file}));
    fs::remove(path(file));
  }
}

TEST_F(Loader, NeverSearchesTheWorkingDirectory) {
  put("work/libtenon-toy.so");
  for (std::string variable : {"", ":", "/nonexistent::/nonexistent:"}) {
    std::ranges::replace(variable, ':', system::kPathListSeparator);
    EXPECT_FALSE(mentions(probe({"report"}, variable), {"work"})) << variable;
  }
}

TEST_F(Loader, TakesOnlyFilesNamedAsPluginsUnlessGivenOne) {
  put("bin/libother.so");
  put("bin/libtenon-toy.so.bak");
  EXPECT_FALSE(mentions(probe({"report"}), {"entered"}));
  EXPECT_TRUE(mentions(probe({"+../bin/libother.so", "toy"}), {"opened toy:0: bin/libother.so"}));
}

TEST_F(Loader, LoadsNothingForTheCpu) {
  put("bin/libtenon-toy.so");
  EXPECT_FALSE(mentions(probe({adding("bin"), "cpu"}), {"entered"}));
}

TEST_F(Loader, LoadsAPluginOnceHoweverItIsReached) {
  put("bin/libtenon-toy.so");
  make_symbolic_link("bin", path("link").string());
  const std::string opened = "opened toy:0: bin/libtenon-toy.so\n";
  EXPECT_EQ(probe({adding("link"), "toy", adding("lib/../bin"), "toy:0"}, path("bin").string()),
            "entered bin/libtenon-toy.so\nstarted bin/libtenon-toy.so\n" + opened + opened);
}

TEST_F(Loader, SearchesAPathThatIsAddedLater) {
  put("late/libtenon-toy.so");
  EXPECT_TRUE(mentions(probe({"toy", adding("late"), "toy"}), {"error: ", "opened toy:0: late/"}));
}

// Windows needs another spelling for a path of more than 260 letters.
TEST_F(Loader, FindsAPluginAndItsDependencyAtALongPath) {
  const std::string deep(240, 'x');
  put(deep + "/libtenon-toy.so", "libneedy_plugin.so");
  put(deep + "/libvendor_runtime.so", "libvendor_runtime.so");
  EXPECT_TRUE(mentions(probe({adding(deep), "toy"}), {"opened toy:0"}));
}

TEST_F(Loader, StartsOnlyThePluginOfHighestPriorityInAPlace) {
  put("bin/libtenon-a.so");
  put("bin/libtenon-preferred.so");
  const std::string output = probe({"report"});
  EXPECT_TRUE(mentions(output, {"in use bin/libtenon-preferred.so",
                                "superseded bin/libtenon-a.so: bin/libtenon-preferred.so"}));
  EXPECT_FALSE(mentions(output, {"started bin/libtenon-a.so"}));
}

TEST_F(Loader, PrefersAnEarlierPlaceToAHigherPriority) {
  put("lib/libtenon-toy.so");
  put("bin/libtenon-preferred.so");
  const std::string output = probe({"report"});
  EXPECT_TRUE(mentions(output, {"in use lib/libtenon-toy.so",
                                "superseded bin/libtenon-preferred.so: lib/libtenon-toy.so"}));
  EXPECT_FALSE(mentions(output, {"started bin/"}));
}

TEST_F(Loader, OpensOnlyTheDeviceThatADlpackTensorIsOn) {
  put("bin/libtenon-several.so");
  EXPECT_EQ(probe({"dlpack:2"}),
            "entered bin/libtenon-several.so\nstarted bin/libtenon-several.so\n"
            "opening 2 of several\nimported to toy:2\n");
  for (const char* absent : {"dlpack:4", "dlpack:-1"}) {
    EXPECT_TRUE(mentions(probe({absent}), {"error: from_dlpack: no usable device"}));
    EXPECT_FALSE(mentions(probe({absent}), {"opening"}));
  }
}

TEST_F(Loader, TriesTheNextPluginWhenOneCannotStart) {
  put("lib/libtenon-preferred-driverless.so");
  put("bin/libtenon-toy.so");
  EXPECT_TRUE(mentions(probe({"toy", "report"}), {"opened toy:0: bin/", "no toy driver"}));
}

TEST_F(Loader, GivesNoOtherDeviceThanTheOneNamed) {
  put("bin/libtenon-toy.so");
  EXPECT_TRUE(mentions(probe({"toy:1"}), {"error: device toy:1", "the last device is toy:0"}));
  EXPECT_TRUE(mentions(probe({"cuda"}), {"error: device cuda is not usable"}));
}

TEST_F(Loader, RepeatsAPluginsOwnReason) {
  const std::pair<std::string, std::string> reasons[] = {{"unwilling", "not today"},
                                                         {"driverless", "no toy driver"},
                                                         {"deviceless", "no devices"},
                                                         {"mute", "without giving a reason"}};
  for (const auto& [behaviour, reason] : reasons) {
    const std::string file = "bin/libtenon-" + behaviour + ".so";
    put(file);
    expect_rejection(file, {reason});
  }
}

TEST_F(Loader, ReportsADeviceThatWillNotOpen) {
  put("bin/libtenon-busy.so");
  EXPECT_TRUE(mentions(probe({"toy"}), {"error: device toy is not usable: the toy is taken"}));
  EXPECT_TRUE(mentions(probe({"best", "report"}),
                       {"opened cpu", "rejected bin/libtenon-busy.so: toy:0: the toy is taken"}));
}

TEST_F(Loader, GivesBothVersionsOfAnAbiThatDiffers) {
  put("bin/libtenon-future.so");
  EXPECT_FALSE(mentions(probe({"report"}), {"started"}));
  expect_rejection("bin/libtenon-future.so", {"ABI version 99", "has version 2"});
}

TEST_F(Loader, RejectsATableWithGaps) {
  for (const char* file : {"bin/libtenon-incomplete.so", "bin/libtenon-lopsided.so"}) {
    put(file);
    expect_rejection(file, {"slots"});
  }
}

TEST_F(Loader, RejectsFilesThatAreNotPlugins) {
  const std::string file = "bin/libtenon-toy.so";
  std::ofstream(path(file)) << "<html>Not found</html>";
  expect_rejection(file, {"not a shared library"});

  put(file, "libvendor_runtime.so");
  expect_rejection(file, {"tenon_plugin_entry"});

  fs::resize_file(put(file), 2000);
  expect_rejection(file, {"cut off after 2000 bytes"});

  if (make_symbolic_link("nowhere", path(file).string()))
    expect_rejection(file, {"cannot be read"});
}

TEST_F(Loader, NamesAMissingDependencyAndFindsItBesideThePlugin) {
  const std::string file = "bin/libtenon-toy.so";
  put(file, "libneedy_plugin.so");
  put("work/libvendor_runtime.so", "libvendor_runtime.so");  // Where it must not be looked for.
  expect_rejection(file, {"libvendor_runtime.so", "beside the plugin"});

  put(file, "libneedy_plugin.so");
  put("bin/libvendor_runtime.so", "libvendor_runtime.so");
  EXPECT_TRUE(mentions(probe({"toy"}), {"opened toy:0"}));
}

}  // namespace
}  // namespace tenon::test
