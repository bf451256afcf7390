// Reading tokenizer.json, and refusing what is not one.
#include "tests/formats/folder.hpp"
#include "tests/tokenizer/fixture.hpp"

namespace tenon::test {
namespace {

testing::AssertionResult refuses(const std::string& contents, ErrorCode code,
                                 const std::string& cause) {
  const Folder folder;
  const std::string path = folder.write("tokenizer.json", contents);
  return fails([&] { Tokenizer{path}; }, code, {path, cause});
}

std::string edited(std::string file, const std::string& from, const std::string& to) {
  return file.replace(file.find(from), from.size(), to);
}

TEST(TokenizerFiles, LoadAsWindowsSavesThem) {
  const Folder folder;
  const std::string file = "\xEF\xBB\xBF" + edited(bert_like(), "\n", "\r\n") + "\r\n";
  EXPECT_EQ(Tokenizer(folder.write("a b.json", file)).encode("cat"), (Ids{1, 3, 2}));
}

TEST(TokenizerFiles, OfVersionTwoLoad) {
  const Tokenizer tokenizer = Tokenizer::from_json(version_2_file());
  EXPECT_EQ(tokenizer.encode("t 11"), (Ids{7, 8, 256, ' ', 257}));
  const Encoding pair = tokenizer.encode_pair("t", "x");
  EXPECT_EQ(pair.ids, (Ids{' ', 'x', 9, 256}));
  EXPECT_EQ(pair.type_ids, (Ids{2, 2, 3, 0}));
  const Tokenizer marker = speller(R"("piece_normalizer":{"type":"Metaspace","replacement":"▁",
      "prepend":"always","whitespace_match":"any_unicode"})");
  EXPECT_EQ(round_trip(marker, "\ta \u3000b "), "▁a▁b");
}

TEST(TokenizerFiles, GiveTheirVocabulary) {
  const Tokenizer tokenizer = Tokenizer::from_json(gpt2_like());
  EXPECT_EQ(tokenizer.vocabulary_size(), 262);
  EXPECT_EQ(tokenizer.token_to_id("Ġthe"), 258);
  EXPECT_EQ(tokenizer.token_to_id("<|end|>"), 260);
  EXPECT_EQ(tokenizer.token_to_id("Ġth"), std::nullopt);
  EXPECT_EQ(tokenizer.id_to_token(261), "<tool call>");
  EXPECT_EQ(tokenizer.id_to_token(262), std::nullopt);
}

TEST(TokenizerFiles, WithAPartThatIsLackingAreRefusedByName) {
  const auto lacks = [](const std::string& from, const std::string& to, const std::string& cause) {
    return refuses(edited(bert_like(), from, to), ErrorCode::unsupported, cause);
  };
  EXPECT_TRUE(lacks("BertNormalizer", "Stemmer", "normalizer: the type 'Stemmer'"));
  EXPECT_TRUE(
      lacks("BertPreTokenizer", "UnicodeScripts", "pre_tokenizer: the type 'UnicodeScripts'"));
  EXPECT_TRUE(lacks("BertProcessing", "Other", "post_processor: the type 'Other'"));
  EXPECT_TRUE(lacks("WordPiece", "CTC", "decoder: the type 'CTC'"));
  EXPECT_TRUE(lacks(R"("unk_token")", R"("type":"Morfessor","unk_token")", "'Morfessor'"));
  EXPECT_TRUE(lacks("{", R"({"version":"3.0",)", "version '3.0'"));
  EXPECT_TRUE(refuses(edited(gpt2_like(), R"("merges")", R"("dropout":0.1,"merges")"),
                      ErrorCode::unsupported, "dropout"));
}

TEST(TokenizerFiles, ThatAreSomethingElseAreNamed) {
  const std::map<std::string, std::string> causes{
      {"", "empty"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS"},
      {std::string("\xFF\xFE{\0}\0", 6), "UTF-16"},
      {"[PAD]\n[UNK]\n", "not valid JSON, at byte 2"},
      {bert_like().substr(0, 200), "cut off"},
      {R"({"tokenizer_class":"BertTokenizer"})", "not a tokenizer.json"},
      {R"({"model":3,"the":4})", "expected an object, not a number"},
      {std::string(100'000, '['), "nests more than 64"}};
  for (const auto& [contents, cause] : causes) {
    EXPECT_TRUE(refuses(contents, ErrorCode::format, cause));
  }
}

TEST(TokenizerFiles, ThatAreDamagedAreRefused) {
  const auto damaged = [](const std::string& file, const std::string& from, const std::string& to,
                          const std::string& cause) {
    return refuses(edited(file, from, to), ErrorCode::format, cause);
  };
  EXPECT_TRUE(damaged(gpt2_like(), "h e", "h x", "merges: the token 'hx' is not in"));
  EXPECT_TRUE(damaged(gpt2_like(), "h e", "he", "'he' is not two tokens"));
  EXPECT_TRUE(damaged(bert_like(), R"("cat":3)", R"("cat":-3)", "-3 cannot be an id"));
  EXPECT_TRUE(damaged(bert_like(), R"("cat":3)", R"("cat":2000000000)", "ids unused"));
  EXPECT_TRUE(damaged(bert_like(), R"("lowercase":true)", R"("lowercase":"yes")",
                      "lowercase: expected true or false, not a string"));
  EXPECT_TRUE(damaged(t5_like(), R"("unk_id":1)", R"("unk_id":9)", "unk_id 9"));
  EXPECT_TRUE(damaged(t5_like(), R"(charsmap":")", R"(charsmap":"////)", "charsmap is damaged"));
}

}  // namespace
}  // namespace tenon::test
