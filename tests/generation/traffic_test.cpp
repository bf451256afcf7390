// What generation asks of an asynchronous device.
#include "tests/formats/onnx_writer.hpp"
#include "tests/generation/toy_model.hpp"
#include "tests/model/small_decoder.hpp"
#include "tests/standin/fixture.hpp"

namespace tenon::test {
namespace {

class GenerationTraffic : public StandinTest {
 protected:
  GenerationTraffic() {
    write_tokenizer(folder_);
    folder_.write("config.json", R"({"vocab_size": 13})");
    folder_.write("model.onnx", model_file(small_decoder()));
  }

  const Folder folder_;
};

// At some of these lengths, one of the sampler's inputs is as long as the cache and the new token.
TEST_F(GenerationTraffic, ATokenIsOneWaitAndNoNewGraphOrMemory) {
  for (std::size_t length = 1; length <= kVocabulary; ++length) {
    SCOPED_TRACE(length);
    const LanguageModel language(folder_.path(""), device_);
    GenerateOptions options = at_most(40);
    options.temperature = length % 3 == 1 ? 0 : 0.8;
    options.top_p = 0.9;
    options.repetition_penalty = 1.1;
    std::vector<standin::Totals> totals;
    language.generate_from_tokens(Tokens(length), options, [&](std::string_view) {
      totals.push_back(standin::totals());
      return true;
    });
    const standin::Totals& from = totals.at(10);
    const standin::Totals& until = totals.at(30);
    EXPECT_EQ(until.waits - from.waits, 20);
    EXPECT_EQ(until.allocations, from.allocations);
    EXPECT_EQ(until.executable_loads, from.executable_loads);
    // One graph, after the transient part that follows the cache's length.
    EXPECT_EQ(until.executable_launches - from.executable_launches, 2 * 20);
  }
}

TEST_F(GenerationTraffic, AFaultAtAnyCallIsAnErrorThatTheModelSurvives) {
  const LanguageModel language(folder_.path(""), device_);
  const auto generate = [&] { return language.generate_from_tokens({1, 2, 3}, at_most(4)).tokens; };
  const Tokens wanted = generate();
  bool has_failed = true;
  for (int successes = 0; has_failed; ++successes) {
    standin::fail_after(successes);
    try {
      EXPECT_EQ(generate(), wanted) << successes;
    } catch (const Error&) {
      EXPECT_FALSE(standin::failure_is_pending()) << successes;
    }
    has_failed = !standin::failure_is_pending();
    standin::fail_after(-1);
    EXPECT_EQ(generate(), wanted) << successes;
  }
}

}  // namespace
}  // namespace tenon::test
