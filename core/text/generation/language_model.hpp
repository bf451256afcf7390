// Text in and text out, from a model's folder.
#pragma once

#include <memory>

#include "core/text/generation/decoding.hpp"

namespace tenon::core::generation {

// Thread-safe: each generation borrows a session of its own.
class LanguageModel {
 public:
  LanguageModel(const std::string& folder, const std::string& variant, Device& device,
                Precision precision);

  const Networks& networks() const { return networks_; }
  const Config& config() const { return config_; }
  const text::Tokenizer& tokenizer() const { return tokenizer_; }

  Generation generate(std::string_view prompt, const Options& options,
                      const TextCallback& on_text) const;
  Generation generate(Tokens prompt, const Options& options, const TextCallback& on_text) const;
  Generation generate(const Tensor& features, const Options& options,
                      const TextCallback& on_text) const;

 private:
  void check_call(bool gives_features, const Options& options) const;
  void check_tokens(const Tokens& prompt) const;
  void check_token(std::string_view subject, std::int64_t token) const;
  Generation continue_prompt(const Tokens& prompt, const Options& options,
                             const TextCallback& on_text) const;
  Generation answer(const Tensor& source, const Options& options,
                    const TextCallback& on_text) const;
  std::int64_t detect_language(Session& session, std::int64_t start, Tokens languages) const;

  // In the order of loading, which leaves the slowest for last.
  const Config config_;
  const ModelFiles files_;
  const text::Tokenizer tokenizer_;
  const Networks networks_;
  const std::shared_ptr<SessionPool> sessions_ = std::make_shared<SessionPool>();
};

}  // namespace tenon::core::generation
