// `tenon tokenize`: the ids of some texts.
#include <tenon/tokenizer.hpp>

#include <iostream>
#include <string>

#include "cli/commands.hpp"

namespace tenon::cli {

void tokenize(const Arguments& arguments) {
  const Tokenizer tokenizer(arguments.tokenizer);
  EncodeOptions options;
  options.parse_special_tokens = arguments.special;
  // Nothing is printed unless every text can be encoded.
  std::string lines;
  for (const std::string& text : arguments.texts) {
    std::string list;
    for (const std::int64_t id : tokenizer.encode(text, options)) {
      if (!list.empty()) list += ", ";
      list += std::to_string(id);
    }
    lines += '[' + list + "]\n";
  }
  std::cout << lines;
}

}  // namespace tenon::cli
