// Small tokenizer.json files, with the stages of the published families.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::test {

// The tokens are as JSON spells them, and take the ids from 0 on.
inline std::string vocab_json(const std::vector<std::string>& tokens) {
  std::string members;
  for (std::size_t id = 0; id < tokens.size(); ++id) {
    members += (id > 0 ? ",\"" : "\"") + tokens[id] + "\":" + std::to_string(id);
  }
  return R"("vocab":{)" + members + "}";
}

inline std::string hex_byte(int byte) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  return {kDigits[byte / 16], kDigits[byte % 16]};
}

// <0x00> to <0xFF>, and then the others.
inline std::vector<std::string> byte_tokens_and(std::vector<std::string> tokens) {
  for (int byte = 255; byte >= 0; --byte) {
    tokens.insert(tokens.begin(), "<0x" + hex_byte(byte) + ">");
  }
  return tokens;
}

// GPT-2's token for each byte, and then the others.
inline std::vector<std::string> byte_alphabet_and(const std::vector<std::string>& others) {
  std::vector<std::string> tokens;
  for (int byte = 0, hidden = 0; byte < 256; ++byte) {
    const bool is_visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    tokens.push_back(is_visible ? "\\u00" + hex_byte(byte) : "\\u01" + hex_byte(hidden++));
  }
  tokens.insert(tokens.end(), others.begin(), others.end());
  return tokens;
}

inline std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const auto at = [&](std::size_t i) { return i < bytes.size() ? bytes[i] & 0xFF : 0; };
  std::string text;
  for (std::size_t bit = 0; bit < 8 * bytes.size(); bit += 6) {
    text += kDigits[(at(bit / 8) << 8 | at(bit / 8 + 1)) >> (10 - bit % 8) & 63];
  }
  return text + std::string(-text.size() % 4, '=');
}

// The normaliser "Precompiled". Each node of its trie has a block of 256 units for its children.
inline std::string precompiled_json(const std::map<std::string, std::string>& replacements) {
  std::vector<std::uint32_t> units(512);
  units[0] = 256 << 10;
  std::string values;
  for (const auto& [key, value] : replacements) {
    std::uint32_t node = 0;
    for (const unsigned char byte : key) {
      node ^= units[node] >> 10 ^ byte;
      if (units[node] != 0) continue;
      units[node] = (node ^ units.size()) << 10 | byte;
      units.resize(units.size() + 256);
    }
    units[node] |= 1 << 8;
    units[node ^ units[node] >> 10] = 0x80000000 | values.size();
    values += value + '\0';
  }
  units.insert(units.begin(), 4 * units.size());
  const std::string trie(reinterpret_cast<const char*>(units.data()), 4 * units.size());
  return R"({"type":"Precompiled","precompiled_charsmap":")" + base64(trie + values) + "\"}";
}

// A byte's id is its value.
inline std::string gpt2_like() {
  return R"({"added_tokens":[{"id":260,"content":"<|end|>","special":true},
                             {"id":261,"content":"<tool call>","special":false}],
    "pre_tokenizer":{"type":"ByteLevel","add_prefix_space":false},
    "post_processor":{"type":"ByteLevel"},
    "decoder":{"type":"ByteLevel"},
    "model":{"merges":["h e","Ġ t","Ġt he","a a"],)" +
         vocab_json(byte_alphabet_and({"he", "Ġt", "Ġthe", "aa"})) + "}}";
}

// A byte's id is its value.
inline std::string llama_like() {
  return R"({"added_tokens":[{"id":256,"content":"<s>","special":true}],
    "normalizer":{"type":"Sequence","normalizers":[
      {"type":"Prepend","prepend":"▁"},
      {"type":"Replace","pattern":{"String":" "},"content":"▁"}]},
    "post_processor":{"type":"TemplateProcessing",
      "single":[{"SpecialToken":{"id":"<s>","type_id":0}},{"Sequence":{"id":"A","type_id":0}}],
      "special_tokens":{"<s>":{"ids":[256]}}},
    "decoder":{"type":"Sequence","decoders":[
      {"type":"Replace","pattern":{"String":"▁"},"content":" "},{"type":"ByteFallback"},
      {"type":"Fuse"},{"type":"Strip","content":" ","start":1,"stop":0}]},
    "model":{"type":"BPE","byte_fallback":true,
      "merges":[["▁","a"],["<","s"],["<s",">"]],)" +
         vocab_json(byte_tokens_and({"<s>", "▁", "a", "▁a", "<", "s", ">", "<s"})) + "}}";
}

inline std::string bert_like() {
  return R"({"truncation":{"max_length":4},"padding":{"strategy":{"Fixed":32}},
    "added_tokens":[{"id":0,"content":"[UNK]","special":true},
                    {"id":1,"content":"[CLS]","special":true},
                    {"id":2,"content":"[SEP]","special":true}],
    "normalizer":{"type":"BertNormalizer","lowercase":true,"strip_accents":null},
    "pre_tokenizer":{"type":"BertPreTokenizer"},
    "post_processor":{"type":"BertProcessing","cls":["[CLS]",1],"sep":["[SEP]",2]},
    "decoder":{"type":"WordPiece","prefix":"##","cleanup":true},
    "model":{"unk_token":"[UNK]","continuing_subword_prefix":"##","max_input_chars_per_word":9,)" +
         vocab_json({"[UNK]", "[CLS]", "[SEP]", "cat", "cats", "##s", "dog", ",", "[", "]"}) + "}}";
}

inline std::string t5_like() {
  return R"({"added_tokens":[{"id":0,"content":"</s>","special":true},
                             {"id":1,"content":"<unk>","special":true}],
    "normalizer":)" +
         precompiled_json({{"A", "a"}}) + R"(,
    "pre_tokenizer":{"type":"Sequence","pretokenizers":[
      {"type":"WhitespaceSplit"},{"type":"Metaspace","replacement":"▁","add_prefix_space":true}]},
    "post_processor":{"type":"TemplateProcessing",
      "single":[{"Sequence":{"id":"A","type_id":0}},{"SpecialToken":{"id":"</s>","type_id":0}}],
      "special_tokens":{"</s>":{"ids":[0]}}},
    "decoder":{"type":"Metaspace","replacement":"▁"},
    "model":{"unk_id":1,"vocab":[["</s>",0],["<unk>",0],["▁",-2],["a",-3],["b",-3],["▁a",-4],
                                 ["ab",-1.5],["aa",-4],["s",-5]]}})";
}

// As `tokenizers` 1.0 saves a file.
inline std::string version_2_file() {
  return R"json({"version":"2.0","piece_normalizer":{"type":"PrefixSpace"},
    "pre_tokenizer":{"type":"Split","pattern":{"Regex":
      {"pattern":"(?i:'s)| ?[\\p{Latin}\\h]+|\\p{N}{1,2}+|\\b\\W","syntax":"fancy_regex"}}},
    "post_processor":{"type":"TemplateProcessing",
      "single":[{"ids":[7,8],"type_id":0},{"seq":"A","type_id":0}],
      "pair":[{"seq":"B","type_id":2},{"ids":[9],"type_id":3},{"seq":"A"}]},
    "decoder":{"type":"ByteLevel"},
    "model":{"type":"BPE","byte_level":true,"merges":[["Ġ","t"],["1","1"]],)json" +
         vocab_json(byte_alphabet_and({"Ġt", "11"})) + "}}";
}

}  // namespace tenon::test
