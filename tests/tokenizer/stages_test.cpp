// Normalisers, pre-tokenisers and their regexes.
#include "tests/tokenizer/fixture.hpp"

namespace tenon::test {
namespace {

std::string typed(const std::string& type, const std::string& members = "") {
  return R"({"type":")" + type + (members.empty() ? "\"" : "\",") + members + "}";
}

std::string normalized(const std::string& normalizer, std::string_view text) {
  return round_trip(speller(R"("normalizer":)" + normalizer), text);
}

Tokenizer splitter(const std::string& pre_tokenizer) {
  return speller(R"("pre_tokenizer":)" + pre_tokenizer, "|");
}

// Each word ends in |.
std::string words(const std::string& pre_tokenizer, std::string_view text) {
  return round_trip(splitter(pre_tokenizer), text);
}

std::string regex_member(const std::string& regex) {
  std::string escaped;
  for (const char letter : regex) {
    escaped += letter == '\\' ? "\\\\" : std::string(1, letter);
  }
  return R"("pattern":{"Regex":")" + escaped + "\"}";
}

// Each match becomes _.
std::string blanked(const std::string& regex, std::string_view text) {
  return normalized(typed("Replace", regex_member(regex) + R"(,"content":"_")"), text);
}

TEST(Normalizers, GiveUnicodesNormalForms) {
  const std::string text = "\u1E9B\u0323 \uFB01 \uD55C e\u0301";
  EXPECT_EQ(normalized(typed("NFD"), text), "\u017F\u0323\u0307 \uFB01 \u1112\u1161\u11AB e\u0301");
  EXPECT_EQ(normalized(typed("NFC"), text), "\u1E9B\u0323 \uFB01 \uD55C \u00E9");
  EXPECT_EQ(normalized(typed("NFKD"), text), "s\u0323\u0307 fi \u1112\u1161\u11AB e\u0301");
  EXPECT_EQ(normalized(typed("NFKC"), text), "\u1E69 fi \uD55C \u00E9");
}

TEST(Normalizers, ComposeOnlyWhatTheStandardDoes) {
  EXPECT_EQ(normalized(typed("NFC"), "a\u0305\u0301"), "a\u0305\u0301");  // Blocked.
  EXPECT_EQ(normalized(typed("NFC"), "\u0958"), "\u0915\u093C");          // Excluded.
  EXPECT_EQ(normalized(typed("NFC"), "\uAC00\u11A7"), "\uAC00\u11A7");
}

TEST(Normalizers, OrderAMillionMarks) {
  const std::size_t half = 500'000;
  EXPECT_TRUE(normalized(typed("NFD"), "x" + repeated("\u0301\u0316", half)) ==
              "x" + repeated("\u0316", half) + repeated("\u0301", half));
}

TEST(Normalizers, LowercaseEachCharacterAlone) {
  EXPECT_EQ(normalized(typed("Lowercase"), "ΟΔΟΣ İ ẞZ"), "οδοσ i\u0307 ßz");
}

TEST(Normalizers, OfBertCleanSpaceAndStrip) {
  const std::string text = "Ünï\u00A0a\u200B\x01\tb中c";
  EXPECT_EQ(normalized(typed("BertNormalizer"), text), "uni a b 中 c");
  EXPECT_EQ(normalized(typed("BertNormalizer", R"("lowercase":false)"), text), "Ünï a b 中 c");
}

TEST(Normalizers, KnowOnlyTheCharactersThatTokenizersDoes) {
  EXPECT_EQ(normalized(typed("BertNormalizer"), "a\u0C00\u0C04\u08D4"), "a\u0C04\u08D4");
  EXPECT_EQ(normalized(typed("StripAccents"), "a\u0C00\u0C04\u08D4"), "a\u0C04");
  EXPECT_EQ(normalized(typed("NFKC"), "\u337B\u32FF"), "平成\u32FF");
}

TEST(Normalizers, StripPrependAndCleanForTranslation) {
  const std::string left = typed("Strip", R"("strip_left":true,"strip_right":false)");
  const std::string right = typed("Strip", R"("strip_left":false,"strip_right":true)");
  EXPECT_EQ(normalized(left, "\u3000 a \n"), "a \n");
  EXPECT_EQ(normalized(right, " a\u3000\n"), " a");
  const std::string both =
      typed("Sequence", R"("normalizers":[)" + left + R"(,{"type":"Prepend","prepend":">"}])");
  EXPECT_EQ(normalized(both, " a"), ">a");
  EXPECT_EQ(normalized(both, " "), "");
  EXPECT_EQ(normalized(typed("Nmt"), "a\x02\u200Bz\n"), "a z ");
  EXPECT_EQ(normalized(typed("ByteLevel"), " é"), "ĠÃ©");
}

TEST(Normalizers, PrecompiledReplacesAShortGraphemeByItsShortestKey) {
  const std::string map =
      precompiled_json({{"A", "x"}, {"A\u0301", "y"}, {"e\u0301", "é"}, {"\u00AD", ""}});
  EXPECT_EQ(normalized(map, "the\u0301 A\u00ADb"), "thé xb");
  EXPECT_EQ(normalized(map, "A\u0301"), "x");
  EXPECT_EQ(normalized(map, "A\u0301\u0301\u0301"), "x\u0301\u0301\u0301");
}

TEST(PreTokenizers, KeepDelimitersAsAsked) {
  const auto split = [](const std::string& behavior, const std::string& invert = "false") {
    return words(typed("Split", R"("pattern":{"String":"-"},"behavior":")" + behavior +
                                    R"(","invert":)" + invert),
                 "-a-b--c");
  };
  EXPECT_EQ(split("Removed"), "a|b|c|");
  EXPECT_EQ(split("Removed", "true"), "-|-|-|-|");
  EXPECT_EQ(split("Isolated"), "-|a|-|b|-|-|c|");
  EXPECT_EQ(split("MergedWithPrevious"), "-|a-|b-|-|c|");
  EXPECT_EQ(split("MergedWithNext"), "-a|-b|-|-c|");
  EXPECT_EQ(split("Contiguous"), "-|a|-|b|--|c|");
}

TEST(PreTokenizers, SplitAtClassesOfCharacters) {
  const std::string text = "a_é 12½$?\u3000«b";
  EXPECT_EQ(words(typed("WhitespaceSplit"), text), "a_é|12½$?|«b|");
  EXPECT_EQ(words(typed("Whitespace"), text), "a_é|12|½$?|«|b|");
  EXPECT_EQ(words(typed("BertPreTokenizer"), text), "a|_|é|12½|$|?|«|b|");
  EXPECT_EQ(words(typed("Digits"), text), "a_é |12½|$?\u3000«b|");
  EXPECT_EQ(words(typed("Digits", R"("individual_digits":true)"), "a12"), "a|1|2|");
  EXPECT_EQ(words(typed("Punctuation"), "a ?!b"), "a |?|!|b|");
  EXPECT_EQ(words(typed("CharDelimiterSplit", R"("delimiter":"é")"), "aéb"), "a|b|");
}

TEST(PreTokenizers, MetaspaceMarksThePiecesThatItsSchemeNames) {
  const auto marked = [](const std::string& settings, std::string_view text) {
    const std::string stages = R"("added_tokens":[{"id":300,"content":"#"}],"pre_tokenizer":)" +
                               typed("Metaspace", R"("replacement":"▁",)" + settings);
    return round_trip(speller(stages, "|"), text);
  };
  EXPECT_EQ(marked(R"("prepend_scheme":"always")", "a  b#c# d"), "▁a|▁|▁b|#▁c|#▁d|");
  EXPECT_EQ(marked(R"("prepend_scheme":"first","split":false)", "a b#c"), "▁a▁b|#c|");
  EXPECT_EQ(marked(R"("prepend_scheme":"first")", "#c"), "#c|");
  EXPECT_EQ(marked(R"("add_prefix_space":false)", "a b"), "a|▁b|");
}

TEST(PreTokenizers, ByteLevelSpellsItsWordsForTheStepsAfterIt) {
  EXPECT_EQ(words(typed("ByteLevel"), "I'll  go\n"), "ĠI|'ll|Ġ|Ġgo|Ċ|");
  const std::string steps = R"("pretokenizers":[{"type":"ByteLevel"},{"type":"Digits"}])";
  EXPECT_EQ(words(typed("Sequence", steps), "ü"), "ĠÃ|¼|");
}

TEST(PreTokenizers, SplitAsGpt2sRegexDoes) {
  const std::string regex =
      R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
  const Tokenizer by_hand = splitter(typed("Split", regex_member(regex)));
  const Tokenizer by_pcre2 = splitter(typed("Split", regex_member("(?:" + regex + ")")));
  const std::vector<std::string> parts{" ",  " ", "\n", "\u3000", "\u0085", "'",
                                       "'",  "s", "ll", "re",     "é",      "中",
                                       "𠮷", "7", "½",  ".",      "😀",      "\u0301"};
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const std::string text = random_text(random, parts, random() % 120);
    ASSERT_EQ(round_trip(by_hand, text), round_trip(by_pcre2, text));
  }
}

TEST(Regexes, MeanWhatTheyDoInOniguruma) {
  EXPECT_EQ(blanked(R"(\d{1,2}+)", "12345"), "_");
  EXPECT_EQ(blanked("a(bc){2}?", "a abcbc"), "_ _");
  EXPECT_EQ(blanked("ab{,2}", "abbb"), "_b");
  EXPECT_EQ(blanked("^a|b$", "ab\nab\rab"), "__\n_b\ra_");
  EXPECT_EQ(blanked(R"(\h+)", "c0ffee g"), "_ g");
  EXPECT_EQ(blanked(R"(\w+)", "e\u0301_1-"), "_-");
  EXPECT_EQ(blanked(R"(\s)", "\u180E\u00A0\v"), "\u180E__");
  EXPECT_EQ(blanked(R"(\p{Han}+)", "中文。"), "_。");
  EXPECT_EQ(blanked(R"([^a[.,]\u00e9]+)", "ab.cé]"), "a_._é_");
  EXPECT_EQ(blanked("(?i:'s)", "'S"), "_");
  EXPECT_EQ(blanked(R"(\bx)", "x e\u0301x"), "_ e\u0301x");
  EXPECT_EQ(blanked("a*", "béaa"), "_b_é_");
}

TEST(Regexes, ThatCannotBeTranslatedAreRefusedByName) {
  const std::map<std::string, std::string> cases{{"[a-z&&b]", "&&"},
                                                 {"[a[^b]]", "[^"},
                                                 {"[[:alpha:]]", "[:"},
                                                 {"(?m).", "(?m"},
                                                 {R"(\K)", R"(\K)"}};
  for (const auto& item : cases) {
    EXPECT_TRUE(fails([&] { blanked(item.first, ""); }, ErrorCode::unsupported,
                      {"syntax '" + item.second + "'"}));
  }
  EXPECT_TRUE(fails([] { blanked("(a", ""); }, ErrorCode::format, {"regex '(a'", "parenthesis"}));
}

TEST(Regexes, RepeatAGroupOverALongRun) {
  EXPECT_EQ(blanked("(?:a|bc)+", repeated("abc", 50'000)), "_");
}

TEST(Regexes, ThatBacktrackWithoutEndAreStopped) {
  EXPECT_TRUE(fails([] { blanked("(a|aa)+$", repeated("a", 80) + "!"); }, ErrorCode::unsupported,
                    {"(a|aa)+$", "match limit"}));
}

}  // namespace
}  // namespace tenon::test
