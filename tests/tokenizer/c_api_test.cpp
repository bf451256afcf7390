// The arguments of the tokenizer's C API.
#include "tests/tokenizer/fixture.hpp"

namespace tenon::test {
namespace {

TEST(TokenizerInC, GivesTypeIdsOnlyIfAsked) {
  const Tokenizer tokenizer = Tokenizer::from_json(bert_like());
  tenon_encoding* encoding = nullptr;
  ASSERT_EQ(tenon_tokenizer_encode(tokenizer.handle(), nullptr, 0, nullptr, &encoding), TENON_OK);
  EXPECT_EQ(Ids(encoding->ids, encoding->ids + encoding->count), (Ids{1, 2}));
  EXPECT_EQ(encoding->type_ids, nullptr);
  tenon_encoding_release(encoding);

  const tenon_encode_options options{sizeof options, TENON_ENCODE_TYPE_IDS};
  ASSERT_EQ(tenon_tokenizer_encode(tokenizer.handle(), "cats", 3, &options, &encoding), TENON_OK);
  EXPECT_EQ(Ids(encoding->ids, encoding->ids + encoding->count), (Ids{1, 3, 2}));
  EXPECT_EQ(Ids(encoding->type_ids, encoding->type_ids + encoding->count), Ids(3, 0));
  tenon_encoding_release(encoding);
}

TEST(TokenizerInC, ChecksItsArguments) {
  const Tokenizer tokenizer = Tokenizer::from_json(bert_like());
  const tenon_tokenizer* handle = tokenizer.handle();
  const tenon_encode_options unknown_flag{sizeof unknown_flag, 64};
  tenon_encoding* encoding = nullptr;
  char* text = nullptr;
  std::size_t bytes = 0;
  EXPECT_THAT((std::vector{tenon_tokenizer_encode(nullptr, "a", 1, nullptr, &encoding),
                           tenon_tokenizer_encode(handle, nullptr, 1, nullptr, &encoding),
                           tenon_tokenizer_encode(handle, "a", 1, &unknown_flag, &encoding),
                           tenon_tokenizer_decode(handle, nullptr, 1, 0, &text, &bytes),
                           tenon_tokenizer_decode(handle, nullptr, 0, 2, &text, &bytes),
                           tenon_tokenizer_decode(handle, nullptr, 0, 0, nullptr, &bytes),
                           tenon_stream_decoder_flush(nullptr, &text, &bytes)}),
              testing::Each(TENON_ERROR_INVALID_ARGUMENT));
  EXPECT_EQ(encoding, nullptr);
  EXPECT_EQ(text, nullptr);
}

TEST(Tokenizer, RefusesTextThatIsNotUtf8) {
  const Tokenizer tokenizer = Tokenizer::from_json(gpt2_like());
  for (const std::string bad : {"\xE9 ", "\x80", "\xC0\x80", "\xED\xA0\x80", "\xF0\x9F\x98"}) {
    EXPECT_TRUE(fails([&] { tokenizer.encode("a longer text" + bad); }, ErrorCode::invalid_argument,
                      {"not UTF-8, at byte 13"}));
  }
}

}  // namespace
}  // namespace tenon::test
