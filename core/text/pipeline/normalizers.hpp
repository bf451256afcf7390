// What is done to text before it is split: case, accents, normal forms and replacements.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/text/pipeline/common.hpp"

namespace tenon::core::text::pipeline {

class Normalizer {
 public:
  // Appends its form of the text.
  using Step = std::function<void(std::string& out, std::string_view text)>;

  explicit Normalizer(const Json& file);

  // The result is a view of `text` or of `buffer`.
  std::string_view apply(std::string_view text, std::string& buffer) const;

 private:
  std::vector<Step> steps_;
};

}  // namespace tenon::core::text::pipeline
