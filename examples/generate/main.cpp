// Streams a language model's answer to a prompt. docs/from-the-hub.md shows how to get a folder.
#include <iostream>
#include <string_view>

#include <tenon/tenon.hpp>

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: generate FOLDER PROMPT\n";
    return 2;
  }
  try {
    const tenon::LanguageModel language(argv[1], tenon::Device::best());
    tenon::GenerateOptions options;
    options.max_tokens = 64;
    language.generate(argv[2], options, [](std::string_view piece) {
      std::cout << piece << std::flush;
      return true;
    });
    std::cout << '\n';
  } catch (const std::exception& error) {
    std::cerr << "generate: " << error.what() << '\n';
    return 1;
  }
}
