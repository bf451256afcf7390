#pragma once

#include "tests/generation/toy_model.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {

class GenerationTest : public DeviceTest {
 protected:
  // The folder is gone by the time that the model is used.
  static LanguageModel load(const ToyModel& model, const std::string& settings = "",
                            Layout layout = Layout::whole, Source source = Source::none) {
    const Folder folder;
    model.write(folder, settings, layout, source);
    return LanguageModel(folder.path(""), device());
  }

  const ToyModel toy_ = ToyModel::random();
};

}  // namespace tenon::test
