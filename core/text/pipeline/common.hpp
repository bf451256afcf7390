// What the stages of a tokenizer share.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/support/error.hpp"
#include "core/text/json.hpp"

namespace tenon::core::text::pipeline {

// A token's id, as tables hold it.
using Id = std::uint32_t;
inline constexpr Id kNoId = UINT32_MAX;

// A stretch of well-formed text on its way to the model.
struct Piece {
  std::string_view text;
  bool is_first;  // Nothing of the caller's text comes before it.

  Piece part(std::size_t begin, std::size_t end) const {
    return {{text.data() + begin, end - begin}, is_first && begin == 0};
  }
};

// Models count a word's bytes in 32 bits.
inline void check_text_size(std::size_t bytes) {
  constexpr std::size_t kMaxBytes = 1 << 30;
  if (bytes > kMaxBytes)
    reject("encode", "the text is past the limit of ", format_bytes(kMaxBytes));
}

[[noreturn]] inline void unsupported(std::string_view what, std::string_view name) {
  fail(TENON_ERROR_UNSUPPORTED, "the ", what, " '", name, "' is not supported");
}

inline Id checked_id(std::int64_t id) {
  if (id < 0 || id > INT32_MAX) malformed(id, " cannot be an id");
  return static_cast<Id>(id);
}

template <class Read>
void read_step(const Json& step, std::string_view list_key, std::size_t& count, const Read& read) {
  constexpr std::size_t kMaxSteps = 256;
  const auto type = step.get<std::string_view>("type");
  if (type == "Sequence") {
    for (const Json& inner : step.get<Json::List>(list_key)) {
      read_step(inner, list_key, count, read);
    }
    return;
  }
  if (++count > kMaxSteps) malformed("there are more than ", kMaxSteps, " steps");
  read(type, step);
}

// Calls read(type, step) for the stage under `key`, if the file has one, or for each step of it
// if it is a Sequence, which lists them under `list_key`.
template <class Read>
void read_steps(const Json& file, std::string_view key, std::string_view list_key,
                const Read& read) {
  const Json* stage = file.find(key);
  std::size_t count = 0;
  if (stage) about(key, [&] { read_step(*stage, list_key, count, read); });
}

}  // namespace tenon::core::text::pipeline
