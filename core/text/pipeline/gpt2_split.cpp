// Apart from contractions, the regex cuts text wherever the kind of character changes, except after
// a space. It also cuts before the last character of a run of white space that something follows.
// Both rules are applied to 64 bytes at once, as bit masks, since a processor cannot predict where
// words end.
#include "core/text/pipeline/gpt2_split.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "core/text/pipeline/unicode.hpp"
#include "core/text/utf8.hpp"

namespace tenon::core::text::pipeline {
namespace {

// Bit i is about byte i of a window on the text.
using Mask = std::uint64_t;
constexpr std::size_t kWindowBytes = 64;
// A cut depends on the bytes to both sides, so a window decides none at its first and last bytes.
constexpr std::size_t kWindowStep = kWindowBytes - 2;

struct KindMasks {
  Mask letters = 0;
  Mask numbers = 0;
  Mask white_space = 0;
  Mask spaces = 0;
};

// A byte's bits of those four masks, a lane apart, so that one addition extends all four. A byte
// beyond ASCII is marked as both a letter and a number.
constexpr std::size_t kLaneBits = 16;
constexpr std::array<std::uint64_t, 256> kLanesOfByte = [] {
  std::array<std::uint64_t, 256> lanes{};
  for (int byte = 0; byte < 256; ++byte) {
    const bool kinds[] = {
        (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte > 0x7F,
        (byte >= '0' && byte <= '9') || byte > 0x7F, byte == ' ' || (byte >= '\t' && byte <= '\r'),
        byte == ' '};
    for (std::size_t lane = 0; lane < std::size(kinds); ++lane) {
      lanes[byte] |= std::uint64_t{kinds[lane]} << lane * kLaneBits;
    }
  }
  return lanes;
}();

KindMasks classify_ascii(std::string_view window) {
  KindMasks masks;
  for (std::size_t start = 0; start < window.size(); start += kLaneBits) {
    std::uint64_t lanes = 0;
#pragma GCC unroll 16
    for (std::size_t i = std::min(start + kLaneBits, window.size()); i > start; --i) {
      lanes = 2 * lanes + kLanesOfByte[static_cast<unsigned char>(window[i - 1])];
    }
    const auto lane = [&](std::size_t index) {
      return (lanes >> index * kLaneBits & 0xFFFF) << start;
    };
    masks.letters |= lane(0);
    masks.numbers |= lane(1);
    masks.white_space |= lane(2);
    masks.spaces |= lane(3);
  }
  return masks;
}

std::size_t start_of_character(std::string_view text, std::size_t offset) {
  while (is_continuation(text[offset])) {
    --offset;
  }
  return offset;
}

// Each byte of a character has its kind.
KindMasks classify(std::string_view text, std::size_t base) {
  KindMasks masks = classify_ascii(text.substr(base, kWindowBytes));
  for (Mask unknown = masks.letters & masks.numbers; unknown != 0;) {
    const std::size_t first = std::countr_zero(unknown);
    const std::size_t start = start_of_character(text, base + first);
    const auto [code, size] = character_at(text, start);
    const Mask bytes = ((Mask{1} << (start + size - base - first)) - 1) << first;
    const bool letter = is_letter(code);
    if (!letter) masks.letters &= ~bytes;
    if (letter || !is_number(code)) masks.numbers &= ~bytes;
    if (!letter && is_white_space(code)) masks.white_space |= bytes;
    unknown &= ~bytes;
  }
  return masks;
}

// Marks a byte of each character that has a cut before it.
Mask find_cuts(std::string_view text, std::size_t base) {
  const auto [letters, numbers, white_space, spaces] = classify(text, base);
  const Mask inside = ~Mask{0} >> (kWindowBytes - std::min(kWindowBytes, text.size() - base));
  const Mask changes =
      (letters ^ letters << 1) | (numbers ^ numbers << 1) | (white_space ^ white_space << 1);
  const Mask ends_of_runs = white_space & (inside & ~white_space) >> 1;
  constexpr Mask kDecided = ((Mask{1} << kWindowStep) - 1) << 1;
  return ((changes & ~(spaces << 1)) | ends_of_runs) & inside & kDecided;
}

// 0 if the text does not start with one.
std::size_t contraction_size(std::string_view text) {
  if (text[0] != '\'') return 0;
  for (const std::string_view contraction : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
    if (text.starts_with(contraction)) return contraction.size();
  }
  return 0;
}

}  // namespace

void split_as_gpt2(Piece piece, const PieceSink& next) {
  const std::string_view text = piece.text;
  std::size_t begin = 0;
  for (std::size_t base = 0; base < text.size(); base += kWindowStep) {
    for (Mask cuts = find_cuts(text, base); cuts != 0; cuts &= cuts - 1) {
      std::size_t end = start_of_character(text, base + std::countr_zero(cuts));
      if (end <= begin) continue;
      if (const std::size_t size = contraction_size(text.substr(begin))) end = begin + size;
      next(piece.part(begin, end));
      begin = end;
    }
  }
  next(piece.part(begin, text.size()));
}

}  // namespace tenon::core::text::pipeline
