// Continues a prompt with a language model from export.py. A runner carries the key-value cache,
// which grows in place on the device.
#include <chrono>
#include <iostream>
#include <string>
#include <vector>

#include <tenon/tenon.hpp>

namespace {

using Tokens = std::vector<std::int64_t>;

class Decoder {
 public:
  Decoder(const std::string& path, const tenon::Device& device)
      : runner_(tenon::Model(path, device)) {
    runner_.carry_caches();
  }

  // Adds the tokens to the cache, and gives the logits of the one that follows them.
  tenon::Tensor feed(const tenon::Tensor& tokens) {
    return runner_.run({{"input_ids", tokens.reshape({1, -1})}}).front();
  }

 private:
  tenon::Runner runner_;
};

void generate(Decoder& decoder, const Tokens& prompt, int count) {
  tenon::Tensor token = decoder.feed(tenon::tensor(prompt)).argmax(-1);
  std::cout << token.item<std::int64_t>();

  const auto start = std::chrono::steady_clock::now();
  for (int made = 1; made < count; ++made) {
    token = decoder.feed(token).argmax(-1);
    std::cout << ' ' << token.item<std::int64_t>() << std::flush;
  }
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::cout << '\n'
            << (count - 1) / time.count() << " tokens a second after the first, on "
            << token.device() << '\n';
}

// Feeds the tokens one at a time, whatever the model would have chosen.
void save_logits(Decoder& decoder, const Tokens& tokens, const std::string& path) {
  std::vector<tenon::Tensor> logits;
  for (const std::int64_t token : tokens) {
    logits.push_back(decoder.feed(tenon::tensor(Tokens{token})));
  }
  tenon::save_npy(path, tenon::cat(logits, 1));
}

}  // namespace

int main(int argc, char** argv) {
  const std::string action = argc > 5 ? argv[3] : "";
  if (action != "--count" && action != "--logits") {
    std::cerr << "usage: generate MODEL DEVICE --count N TOKEN...\n"
                 "       generate MODEL DEVICE --logits FILE.npy TOKEN...\n";
    return 2;
  }
  try {
    Tokens tokens;
    for (int i = 5; i < argc; ++i) {
      tokens.push_back(std::stoll(argv[i]));
    }
    Decoder decoder(argv[1], tenon::Device(argv[2]));
    if (action == "--count") {
      generate(decoder, tokens, std::stoi(argv[4]));
    } else {
      save_logits(decoder, tokens, argv[4]);
    }
  } catch (const std::exception& error) {
    std::cerr << "generate: " << error.what() << '\n';
    return 1;
  }
}
