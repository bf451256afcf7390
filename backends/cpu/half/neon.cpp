// The GEMM micro-kernel for float16 factors, with Arm's FHM extension. FMLAL multiplies four halves
// by a lane and adds to float32 sums. That is no more than FMLA does, but it needs half the loads.
#include "backends/cpu/half/routines.hpp"
#include "backends/cpu/quantized/routines.hpp"
#include "backends/cpu/runtime/memory.hpp"
#include "backends/cpu/vector/neon_lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr int kRegisterHalves = kLanes<std::uint16_t>;

// sums + (the low or the high four of `halves`) * factors[kLane]
template <bool kHigh, int kLane>
HWY_INLINE float32x4_t fmlal(float32x4_t sums, uint16x8_t halves, uint16x8_t factors) {
  // fmlal or fmlal2 %0.4s, %1.4h, %2.h[kLane], where %2 is one of the first 16 registers.
  constexpr int kOpcode = (kHigh ? 0x6f808000 : 0x4f800000) | (kLane % 4) << 20 | (kLane / 4) << 11;
  asm volatile(".inst %c3 | .L%0 | (.L%1 << 5) | (.L%2 << 16)"
               : "+w"(sums)
               : "w"(halves), "x"(factors), "i"(kOpcode));
  return sums;
}

// The sums of kRows rows by one panel.
template <int kRows>
class HalfTile {
 public:
  HWY_INLINE HalfTile() {
    for_each_constant<kRows * kVectors>([&](auto i) { sums_[i / kVectors][i % kVectors] = kZero; });
  }

  // Adds one lane of each row, times a row of the panel.
  template <int kLane>
  HWY_INLINE void add(const uint16x8_t (&rows)[kRows], const std::uint16_t* panel_row) {
    const uint16x8_t right[] = {vld1q_u16(panel_row), vld1q_u16(panel_row + kRegisterHalves)};
    for_each_constant<kVectors>([&](auto v) {
      for_each_constant<kRows>([&](auto row) {
        sums_[row][v] = fmlal<v % 2 != 0, kLane>(sums_[row][v], right[v / 2], rows[row]);
      });
    });
  }

  HWY_INLINE void store(float* to) const {
    for_each_constant<kRows>([&](auto row) {
      for_each_constant<kVectors>(
          [&](auto v) { vst1q_f32(to + row * kMacroColumns + v * kLanes<float>, sums_[row][v]); });
    });
  }

 private:
  static constexpr int kVectors = kLineColumns / kLanes<float>;
  static constexpr float32x4_t kZero = {};

  float32x4_t sums_[kRows][kVectors];
};

// kRows rows times kPanels panels. The depth is taken a register of each row at a time, and its
// last few steps singly.
template <int kRows, int kPanels>
HWY_NOINLINE void multiply_half_strip(const HalfProduct product, int first_row, int first_panel) {
  constexpr std::int64_t kPrefetchBytes = 1024;
  const std::int64_t panel_size = product.depth * kLineColumns;
  const std::uint16_t* const left = product.left + first_row * product.left_pitch;
  const std::uint16_t* panel_row = product.panels + first_panel * panel_size;
  HalfTile<kRows> tiles[kPanels];
  const auto take = [&](std::int64_t k, auto steps) __attribute__((always_inline)) {
    uint16x8_t rows[kRows];
    for_each_constant<kRows>([&](auto row) {
      const std::uint16_t* const from = left + row * product.left_pitch + k;
      rows[row] = steps == 1 ? vld1q_dup_u16(from) : vld1q_u16(from);
    });
    for_each_constant<steps>([&](auto lane) {
      for_each_constant<kPanels>([&](auto p) {
        // A cache line holds two rows of a panel.
        if constexpr (lane % 2 == 0) prefetch(panel_row + p * panel_size, kPrefetchBytes);
        tiles[p].template add<lane>(rows, panel_row + p * panel_size);
      });
      panel_row += kLineColumns;
    });
  };
  std::int64_t k = 0;
#pragma GCC unroll 1
  for (; k + kRegisterHalves <= product.depth; k += kRegisterHalves) {
    take(k, std::integral_constant<int, kRegisterHalves>());
  }
#pragma GCC unroll 1
  for (; k < product.depth; ++k) {
    take(k, std::integral_constant<int, 1>());
  }
  float* const sums = product.sums + first_row * kMacroColumns + first_panel * kLineColumns;
  for_each_constant<kPanels>([&](auto p) { tiles[p].store(sums + p * kLineColumns); });
}

// Strips of kRows from `row` on, and then one of the rows that are left. A single row takes panels
// in pairs, to have enough sums to hide their latency.
template <int kRows>
void multiply_half_strips(const HalfProduct& product, int row) {
  for (; row + kRows <= product.rows; row += kRows) {
    int panel = 0;
    if constexpr (kRows == 1) {
      for (; panel + 2 <= product.panel_count; panel += 2) {
        multiply_half_strip<1, 2>(product, row, panel);
      }
    }
    for (; panel < product.panel_count; ++panel) {
      multiply_half_strip<kRows, 1>(product, row, panel);
    }
  }
  if constexpr (kRows > 1) multiply_half_strips<kRows - 1>(product, row);
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace tenon::cpu {

void multiply_halves(const HalfProduct& product) {
  HWY_NAMESPACE::multiply_half_strips<kStripRows>(product, 0);
}

}  // namespace tenon::cpu
