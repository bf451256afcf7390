// The quantised micro-kernels for NEON. Where the others broadcast a quad of each row, these load
// four quads at once, and the instruction picks the lane.
#pragma once

#include "backends/cpu/quantized/vector/block_tiles.hpp"
#include "backends/cpu/quantized/vector/integer_tiles.hpp"
#include "backends/cpu/quantized/vector/neon_dots.hpp"
#include "backends/cpu/quantized/vector/registers.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

inline constexpr int kRegisterQuads = kRegisterBytes / kQuad;
inline constexpr int kLineRegisters = kLineBytes / kRegisterBytes;

// The sums of kRows rows by one panel, for Smull or Sdot.
template <class Instruction, int kRows>
struct DotSums {
  using Sums = typename Instruction::Sums;

  HWY_INLINE DotSums() {
    for_each_sum<kRows, kLineRegisters>([&](int row, int v) { sums[row][v] = Sums(); });
  }

  // Loads `start` anew for each, since copying a register takes a turn in the vector pipelines.
  HWY_INLINE explicit DotSums(const Sums* start) {
    for_each_sum<kRows, kLineRegisters>([&](int row, int v) {
      start = in_memory(start);
      sums[row][v] = *start;
    });
  }

  // Adds one lane of each row, times the line whose vectors are weights(v).
  template <int kLane, class Weights>
  HWY_INLINE void add(const uint32x4_t (&rows)[kRows], Weights weights) {
    uint32x4_t line[kLineRegisters];
    for_each_sum<1, kLineRegisters>([&](int, int v) { line[v] = weights(v); });
    for_each_sum<kRows, kLineRegisters>([&](int row, int v) {
      sums[row][v] = Instruction::template add<kLane>(sums[row][v], line[v], rows[row]);
    });
  }

  HWY_INLINE int32x4_t total(int row, int v) const { return Instruction::total(sums[row][v]); }

  Sums sums[kRows][kLineRegisters];
};

// A tile of an 8-bit product, whose activations it makes signed.
template <class Instruction, int kRows>
class ByteTile {
 public:
  static constexpr int kQuadsPerStep = 1;
  static constexpr int kActivationOffset = kSignedOffset;

  // Adds the first kQuads of each row, times as many lines.
  template <int kQuads>
  HWY_INLINE void add(const uint32x4_t (&rows)[kRows], const std::int8_t* lines) {
    uint32x4_t signed_rows[kRows];
    for_each_sum<kRows, 1>([&](int row, int) { signed_rows[row] = to_signed(rows[row]); });
    for_each_constant<kQuads>([&](auto quad) {
      sums_.template add<quad>(signed_rows, [&](int v) {
        return load_vector<uint32x4_t>(lines + quad * kLineBytes, v);
      });
    });
  }

  HWY_INLINE void store(std::uint32_t* to) const {
    for_each_sum<kRows, kLineRegisters>(
        [&](int row, int v) { store_vector(sums_.total(row, v), to + row * kMacroColumns, v); });
  }

 private:
  DotSums<Instruction, kRows> sums_;
};

// The same with i8mm, which takes lines in interleaved pairs, and activations as they are.
template <int kRows>
class ByteTile<Usmmla, kRows> {
 public:
  static constexpr int kQuadsPerStep = 2;
  static constexpr int kActivationOffset = 0;

  template <int kQuads>
  HWY_INLINE void add(const uint32x4_t (&rows)[kRows], const std::int8_t* lines) {
    sums_.template add<kQuads / kQuadsPerStep>(rows, lines, kQuadsPerStep * kLineBytes);
  }

  HWY_INLINE void store(std::uint32_t* to) const { sums_.store(to, kMacroColumns); }

 private:
  MmlaTile<Usmmla, kRows> sums_;
};

// The `Dot` of registers.hpp, which brings its own tiles.
template <class Instruction>
struct NeonDot : Registers<kRegisterBytes> {
  static constexpr int kRows = Instruction::kRows;
  static constexpr int kPanels = 1;
  static constexpr int kGroupVectors = kRows * kLineRegisters;
  static constexpr bool kHasShortSums = false;

  // The quads of a tap are neighbours in each row. They are taken a register at a time, and the
  // last few singly, so nothing is read past the tap's end.
  template <int kStripRows>
  static HWY_NOINLINE void multiply_strip(const IntegerProduct& strip, Lookahead ahead) {
    using Tile = ByteTile<Instruction, kStripRows>;
    const std::int64_t tap_bytes = strip.quads_per_tap * kQuad;
    const std::int8_t* line = strip.panels;
    Tile tile;
    for (std::int64_t quad = 0; quad < strip.quads; quad += strip.quads_per_tap) {
      const std::uint8_t* rows[kStripRows];
      for_each_sum<kStripRows, 1>(
          [&](int row, int) { rows[row] = strip.rows[row] + strip.offsets[quad]; });
      std::int64_t k = 0;
#pragma GCC unroll 1
      for (; k + kRegisterBytes <= tap_bytes; k += kRegisterBytes) {
        add_quads<kRegisterQuads>(tile, rows, k, line, ahead);
      }
#pragma GCC unroll 1
      for (; k < tap_bytes; k += Tile::kQuadsPerStep * kQuad) {
        add_quads<Tile::kQuadsPerStep>(tile, rows, k, line, ahead);
      }
    }
    tile.store(strip.sums);
  }

 private:
  // Adds kQuads from byte k of each row on, and moves `line` and `ahead` past them.
  template <int kQuads, class Tile, int kStripRows>
  static HWY_INLINE void add_quads(Tile& tile, const std::uint8_t* const (&rows)[kStripRows],
                                   std::int64_t k, const std::int8_t*& line, Lookahead& ahead) {
    uint32x4_t x[kStripRows];
    for_each_sum<kStripRows, 1>(
        [&](int row, int) { x[row] = load_register<kQuads * kQuad>(rows[row] + k); });
    TENON_UNROLL
    for (int quad = 0; quad < kQuads; ++quad) {
      ahead.fetch(quad * ahead.step);
    }
    tile.template add<kQuads>(x, line);
    line += kQuads * kLineBytes;
    ahead.address += kQuads * ahead.step;
  }
};

// One group of a block-quantised product. 4-bit codes are signed bytes as they are.
template <class Instruction, int kBits, int kSize, int kRows>
class GroupSums<NeonDot<Instruction>, kBits, kSize, kRows> {
 public:
  static constexpr int kLines = kSize * kBits / 8 / kQuad;

  HWY_INLINE GroupSums(const std::uint32_t* lines, const std::int8_t* x, std::int64_t pitch)
      : sums_(&Instruction::kBiased) {
    TENON_UNROLL
    for (int line = 0; line < kLines; ++line) {
      prefetch(lines + line * kLineColumns, kCodePrefetchBytes);
    }
    for_each_constant<kSize / kRegisterBytes>([&](auto part) {
      uint32x4_t rows[kRows];
      for_each_sum<kRows, 1>(
          [&](int row, int) { rows[row] = load_vector<uint32x4_t>(x + row * pitch, part); });
      for_each_constant<kRegisterQuads>([&](auto lane) {
        const int quad = part * kRegisterQuads + lane;
        sums_.template add<lane>(rows, [&](int v) { return codes(lines, quad, v); });
      });
    });
  }

  // Takes off the zero points, scales the sums, and adds them to the rows at `to`. Each row's scale
  // and sum are used from their lanes, which spares broadcasting them.
  HWY_INLINE void add_scaled(const RoundedRows& left, std::int64_t group, const float* scales,
                             const float* zeros, float* to) const {
    float32x2_t of_x[kRows];
    for_each_sum<kRows, 1>(
        [&](int row, int) { of_x[row] = vld1_f32(&left.scales[row * left.groups + group].scale); });
    for_each_constant<kLineRegisters>([&](auto v) {
      const float32x4_t zero = load_vector<float32x4_t>(zeros, v) - kCodeOffset;
      const auto column_scale = load_vector<float32x4_t>(scales, v);
      for_each_sum<kRows, 1>([&](int row, int) {
        const float32x4_t sum = vreinterpretq_f32_s32(sums_.total(row, v)) - kIntegerBias;
        const float32x4_t centered = vfmsq_lane_f32(sum, zero, of_x[row], kSumLane);
        const float32x4_t scale = vmulq_lane_f32(column_scale, of_x[row], kScaleLane);
        float* const totals = to + row * kMacroColumns;
        store_vector(vfmaq_f32(load_vector<float32x4_t>(totals, v), centered, scale), totals, v);
      });
    });
  }

 private:
  static constexpr float kCodeOffset = kBits == 8 ? kSignedOffset : 0;  // Taken off each code.
  static constexpr int kScaleLane = offsetof(GroupScale, scale) / sizeof(float);
  static constexpr int kSumLane = offsetof(GroupScale, sum) / sizeof(float);
  static_assert(kSize * kSignedOffset * kSignedOffset < 1 << 22, "kIntegerBias needs small sums");

  static HWY_INLINE uint32x4_t codes(const std::uint32_t* lines, int quad, int v) {
    const auto words = load_vector<uint32x4_t>(lines + quad * kBits / 8 * kLineColumns, v);
    if constexpr (kBits == 8) return to_signed(words);
    return quad % 2 == 0 ? words & kLowNibbles : (uint32x4_t)vshrq_n_u8((uint8x16_t)words, 4);
  }

  mutable DotSums<Instruction, kRows> sums_;  // GCC keeps a constant object out of registers.
};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
