// Continues a prompt with a language model from export.py. The key-value cache, which grows with
// every token, never leaves the device.
#include <algorithm>
#include <chrono>
#include <iostream>
#include <string>
#include <vector>

#include <tenon/tenon.hpp>

namespace {

using Dimensions = std::vector<tenon::Dimension>;
using Tokens = std::vector<std::int64_t>;

tenon::Model load(const std::string& path, const tenon::Device& device) {
  tenon::ModelOptions options(device);
  options.max_plans = 1;  // No length comes twice, so each plan can take over the last executable.
  return tenon::Model(path, options);
}

// The model's outputs mirror its inputs: logits in the place of the tokens, and then the cache.
class Decoder {
 public:
  Decoder(const std::string& path, const tenon::Device& device)
      : model_(load(path, device)), state_(1) {
    for (std::size_t i = 1; i < model_.inputs().size(); ++i) {
      tenon::Shape shape;
      for (const tenon::Dimension& dimension : model_.inputs()[i].shape.value_or(Dimensions())) {
        shape.push_back(std::max<std::int64_t>(dimension.size, 0));
      }
      state_.push_back(tenon::empty(shape, device));
    }
  }

  // Adds the tokens to the cache, and gives the logits of the one that follows them.
  tenon::Tensor feed(const tenon::Tensor& tokens) {
    state_.front() = tokens.reshape({1, -1});
    state_ = model_.run(state_);
    return state_.front();
  }

 private:
  tenon::Model model_;
  std::vector<tenon::Tensor> state_;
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
