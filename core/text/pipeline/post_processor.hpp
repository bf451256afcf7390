// Putting one text's ids, or a pair's, into the frame that the model was trained with.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/text/pipeline/common.hpp"
#include "core/text/tokenizer.hpp"

namespace tenon::core::text::pipeline {

struct TemplateItem {
  enum class Kind { first_text, second_text, special_token };

  Kind kind;
  std::int64_t type_id = 0;
  TokenId id = 0;  // A special token's.
};

using Template = std::vector<TemplateItem>;

class PostProcessor {
 public:
  using Ids = std::span<const TokenId>;

  explicit PostProcessor(const Json& file);

  // `type_ids` may be null.
  std::vector<TokenId> join(Ids first, std::optional<Ids> second, const EncodeOptions& options,
                            std::vector<std::int64_t>* type_ids) const;

 private:
  void read(std::string_view type, const Json& json);

  Template single_;
  Template pair_;
};

}  // namespace tenon::core::text::pipeline
