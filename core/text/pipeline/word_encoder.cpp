#include "core/text/pipeline/word_encoder.hpp"

#include "core/text/pipeline/byte_level.hpp"

namespace tenon::core::text::pipeline {

void WordCache::store(const Key& key, std::span<const TokenId> ids) const {
  Slot& slot = slot_of(key);
  if (ids.size() > slot.ids.size()) return;
  std::uint32_t version = slot.version.load(std::memory_order_relaxed);
  if (version % 2 != 0 || !slot.version.compare_exchange_strong(version, version + 1)) return;
  slot.tag.store(key.tag, std::memory_order_release);
  slot.count.store(ids.size(), std::memory_order_release);
  for (std::size_t i = 0; i < key.bits.size(); ++i) {
    slot.bits[i].store(key.bits[i], std::memory_order_release);
  }
  for (std::size_t i = 0; i < ids.size(); ++i) {
    slot.ids[i].store(ids[i], std::memory_order_release);
  }
  slot.version.store(version + 2, std::memory_order_release);
}

// Kept out of line, so that a hit has few registers to save.
[[gnu::noinline]] void WordEncoder::run_model_and_remember(std::string_view word,
                                                           bool parse_special,
                                                           std::vector<TokenId>& ids) const {
  const std::size_t start = ids.size();
  run_model(word, parse_special, ids);
  cache_.store({word, parse_special}, std::span(ids).subspan(start));
}

void WordEncoder::run_model(std::string_view word, bool parse_special,
                            std::vector<TokenId>& ids) const {
  if (!is_byte_level_) return model_->encode(word, parse_special, ids);
  std::string spelt;
  append_byte_level(spelt, word);
  model_->encode(spelt, parse_special, ids);
}

}  // namespace tenon::core::text::pipeline
