// A model behind a cache of its answers. Most words of a text have been seen before.
#pragma once

#include <array>
#include <atomic>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "core/text/pipeline/models.hpp"

namespace tenon::core::text::pipeline {

// A direct-mapped cache of fixed size, which all threads share without waiting: each slot is a
// seqlock, and a thread that meets a write in progress takes that for a miss.
class WordCache {
 public:
  struct Key {
    static constexpr std::size_t kMaxBytes = 24;

    // The word has 1 to kMaxBytes bytes. Overlapping loads cover it, and its size tells apart the
    // words that they would confuse.
    Key(std::string_view word, bool parse_special)
        : tag(static_cast<std::uint8_t>(2 * word.size() + parse_special)) {
      const std::size_t size = word.size();
      if (size >= 8) {
        bits = {load<std::uint64_t>(word, 0), load<std::uint64_t>(word, size / 2 - 4),
                load<std::uint64_t>(word, size - 8)};
      } else if (size >= 4) {
        bits = {load<std::uint32_t>(word, 0), load<std::uint32_t>(word, size - 4), 0};
      } else {
        bits = {load<std::uint8_t>(word, 0), load<std::uint8_t>(word, size / 2),
                load<std::uint8_t>(word, size - 1)};
      }
    }

    template <class T>
    static T load(std::string_view word, std::size_t offset) {
      T value;
      std::memcpy(&value, word.data() + offset, sizeof value);
      return value;
    }

    std::array<std::uint64_t, 3> bits;
    std::uint8_t tag;
  };

  // Appends the word's ids, if it has them.
  bool find(const Key& key, std::vector<TokenId>& ids) const {
    const Slot& slot = slot_of(key);
    const std::uint32_t version = slot.version.load(std::memory_order_acquire);
    bool matches = version % 2 == 0 && slot.tag.load(std::memory_order_acquire) == key.tag;
    for (std::size_t i = 0; i < key.bits.size(); ++i) {
      matches &= slot.bits[i].load(std::memory_order_acquire) == key.bits[i];
    }
    if (!matches) return false;
    const std::size_t count = slot.count.load(std::memory_order_acquire);
    for (std::size_t i = 0; i < count; ++i) {
      ids.push_back(slot.ids[i].load(std::memory_order_acquire));
    }
    if (slot.version.load(std::memory_order_relaxed) == version) return true;
    ids.resize(ids.size() - count);
    return false;
  }

  void store(const Key& key, std::span<const TokenId> ids) const;

 private:
  static constexpr int kIndexBits = 15;

  struct alignas(64) Slot {
    std::atomic<std::uint32_t> version;  // Odd during a write.
    std::atomic<std::uint8_t> tag;
    std::atomic<std::uint8_t> count;
    std::array<std::atomic<std::uint64_t>, 3> bits;
    std::array<std::atomic<Id>, 8> ids;
  };

  Slot& slot_of(const Key& key) const {
    const std::uint64_t hash = key.bits[0] * 0x9E3779B97F4A7C15 + key.bits[1] * 0xC2B2AE3D27D4EB4F +
                               (key.bits[2] ^ key.tag << 8) * 0xD6E8FEB86659FD93;
    return slots_[hash >> (64 - kIndexBits)];
  }

  std::unique_ptr<Slot[]> slots_ = std::make_unique<Slot[]>(1 << kIndexBits);
};

class WordEncoder {
 public:
  // A byte-level model takes its words in GPT-2's alphabet.
  WordEncoder(std::unique_ptr<Model> model, bool is_byte_level)
      : model_(std::move(model)), is_byte_level_(is_byte_level) {}

  // Appends the ids of a word that is not empty.
  void encode(std::string_view word, bool parse_special, std::vector<TokenId>& ids) const {
    if (word.size() > WordCache::Key::kMaxBytes) return run_model(word, parse_special, ids);
    const WordCache::Key key(word, parse_special);
    if (!cache_.find(key, ids)) run_model_and_remember(word, parse_special, ids);
  }

 private:
  void run_model(std::string_view word, bool parse_special, std::vector<TokenId>& ids) const;
  void run_model_and_remember(std::string_view word, bool parse_special,
                              std::vector<TokenId>& ids) const;

  std::unique_ptr<Model> model_;
  bool is_byte_level_;
  WordCache cache_;
};

}  // namespace tenon::core::text::pipeline
