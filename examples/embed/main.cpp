// Embeds sentences with a BERT-style encoder, and prints how alike they are. With --requests it
// then serves batches of them from many threads, which share one tokenizer and one copy of the
// weights, and checks every answer against the one that a single thread got.
#include <algorithm>
#include <atomic>
#include <future>
#include <iomanip>
#include <iostream>
#include <string>
#include <vector>

#include <tenon/tenon.hpp>

namespace {

using Sentences = std::vector<std::string>;

constexpr int kThreads = 8;
constexpr std::size_t kMaxTokens = 512;  // BERT has no more positions.

struct Encoder {
  // A row of length 1 for each sentence: the mean of its tokens' embeddings, scaled.
  tenon::Tensor embed(const Sentences& sentences) const {
    const std::vector<tenon::Tensor> inputs = tokenize(sentences);
    const tenon::Tensor mask = inputs[1].to(model.device()).unsqueeze(-1);
    const tenon::Tensor sums = (model.run(inputs).front() * mask).sum(1);
    return (sums / tenon::sqrt((sums * sums).sum(1).unsqueeze(-1))).cpu();
  }

  // The ids, padded to the longest sentence's; the mask; and the token types, if the model has
  // them.
  std::vector<tenon::Tensor> tokenize(const Sentences& sentences) const {
    tenon::EncodeOptions options;
    options.max_length = kMaxTokens;
    std::vector<std::vector<std::int64_t>> rows;
    std::size_t length = 0;
    for (const std::string& sentence : sentences) {
      rows.push_back(tokenizer.encode(sentence, options));
      length = std::max(length, rows.back().size());
    }
    const tenon::Tensor ids =
        tenon::zeros({static_cast<std::int64_t>(rows.size()), static_cast<std::int64_t>(length)},
                     tenon::DType::int64);
    const tenon::Tensor mask = tenon::zeros_like(ids);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      ids[i].slice(0, 0, rows[i].size()).copy_from(tenon::tensor(rows[i]));
      mask[i].slice(0, 0, rows[i].size()).fill(1);
    }
    std::vector<tenon::Tensor> inputs{ids, mask};
    if (model.inputs().size() > 2) inputs.push_back(tenon::zeros_like(ids));
    return inputs;
  }

  tenon::Model model;
  tenon::Tokenizer tokenizer;
};

struct Request {
  Sentences sentences;
  tenon::Tensor serial_answer;
};

void print_similarities(const Encoder& encoder, const Sentences& sentences) {
  const tenon::Tensor embeddings = encoder.embed(sentences);
  for (std::size_t i = 0; i < sentences.size(); ++i) {
    for (const float cosine : (embeddings * embeddings[i]).sum(1).to_vector<float>()) {
      std::cout << std::fixed << std::setprecision(3) << std::setw(6) << cosine << ' ';
    }
    std::cout << ' ' << sentences[i] << '\n';
  }
}

// Each run of up to four sentences is a request.
std::vector<Request> make_requests(const Encoder& encoder, const Sentences& sentences) {
  std::vector<Request> requests;
  for (auto first = sentences.begin(); first != sentences.end(); ++first) {
    for (int count = 1; count <= 4 && count <= sentences.end() - first; ++count) {
      const Sentences batch(first, first + count);
      requests.push_back({batch, encoder.embed(batch)});
    }
  }
  return requests;
}

// Takes requests until none are left, and counts the answers that differ.
int serve(const Encoder& encoder, const std::vector<Request>& requests, std::atomic<int>& left) {
  const tenon::StreamGuard own_stream{tenon::Stream(encoder.model.device())};
  int wrong = 0;
  for (int number = left--; number > 0; number = left--) {
    const Request& request = requests[number % requests.size()];
    wrong += (encoder.embed(request.sentences) != request.serial_answer).any().item<bool>();
  }
  return wrong;
}

bool serve_from_threads(const Encoder& encoder, const Sentences& sentences, int request_count) {
  const std::vector<Request> requests = make_requests(encoder, sentences);
  std::atomic<int> left = request_count;
  std::vector<std::future<int>> threads(kThreads);
  for (std::future<int>& thread : threads) {
    thread = std::async(std::launch::async, [&] { return serve(encoder, requests, left); });
  }
  int wrong = 0;
  for (std::future<int>& thread : threads) {
    wrong += thread.get();
  }

  const tenon::PlanCounts plans = encoder.model.plan_counts();
  std::cout << request_count << " requests on " << encoder.model.device() << ", of which " << wrong
            << " differ from the serial answer\nplans: " << plans.built << " built, "
            << plans.reused << " reused, " << plans.evicted << " evicted, " << plans.kept
            << " kept\n";
  return wrong == 0;
}

}  // namespace

int main(int argc, char** argv) {
  const bool serves = argc > 3 && argv[3] == std::string("--requests");
  const int first_sentence = serves ? 5 : 3;
  if (argc <= first_sentence) {
    std::cerr << "usage: embed MODEL TOKENIZER [--requests N] SENTENCE...\n";
    return 2;
  }
  try {
    const Encoder encoder{tenon::Model(argv[1], tenon::Device::best()), tenon::Tokenizer(argv[2])};
    const Sentences sentences(argv + first_sentence, argv + argc);
    print_similarities(encoder, sentences);
    return !serves || serve_from_threads(encoder, sentences, std::stoi(argv[4])) ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << "embed: " << error.what() << '\n';
    return 1;
  }
}
