// Reads a tokenizer.json, which ends at the first NUL, and uses it on the bytes that follow.
#include "tests/fuzz/target.hpp"
#include "tests/tokenizer/files.hpp"

namespace {

void require_utf8(const std::string& text) {
  static const tenon::Tokenizer checker = tenon::Tokenizer::from_json(tenon::test::bert_like());
  try {
    checker.encode(text);
  } catch (const tenon::Error& error) {
    std::cerr << "Decoded text is refused: " << error.what() << '\n';
    std::abort();
  }
}

void decode_both_ways(const tenon::Tokenizer& tokenizer, const std::vector<std::int64_t>& ids) {
  require_utf8(tokenizer.decode(ids, {.skip_special_tokens = false}));
  const tenon::StreamDecoder decoder(tokenizer);
  for (const std::int64_t id : ids) {
    require_utf8(decoder.push(id));
  }
  require_utf8(decoder.flush());
}

}  // namespace

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::string_view json = input.substr(0, input.find('\0'));
  const std::string_view text = input.substr(json.size());
  tenon::test::accept_or_refuse([&] {
    const tenon::Tokenizer tokenizer = tenon::Tokenizer::from_json(json);
    decode_both_ways(tokenizer, {data + json.size(), data + size});
    decode_both_ways(tokenizer, tokenizer.encode(text, {.parse_special_tokens = true}));
    tokenizer.encode_pair(text, text.substr(0, 1), {.max_length = 9});
  });
  return 0;
}
