// Winograd convolution, for 3x3 windows of constant float32 weights.
//
// The image is cut into tiles of 2x2 or 4x4 outputs. Each tile's inputs are evaluated at a square
// of interpolation points, called planes here. A matrix product for each plane then takes the place
// of nine, and the outputs are interpolated from the results: 2.25 or 4 times fewer
// multiplications.
//
// Every input of a tile takes part in each of its outputs, and those outside an output's window
// only cancel. A tile where that fails, since one input is far larger than others or is not finite,
// is computed directly.
#pragma once

#include <cstdint>
#include <optional>

#include "backends/cpu/kernels/cursor.hpp"
#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/kernels/matrix.hpp"
#include "backends/cpu/kernels/pack.hpp"
#include "backends/cpu/kernels/panels.hpp"

namespace tenon::cpu {

// A term is an input times its channel's gain. How far a tile's largest term may exceed the
// largest in one of its windows, and how large it may be before the transforms could overflow.
inline constexpr float kWidestSpread = 0x1p8F;
inline constexpr float kLargestTerm = 0x1p80F;

// Outputs along the side of a tile, or 0 for a packing that is not Winograd's.
constexpr int winograd_tile(Packing packing) {
  if (packing == Packing::kWinograd2) return 2;
  return packing == Packing::kWinograd4 ? 4 : 0;
}

constexpr int winograd_planes(int tile) {
  return (tile + 2) * (tile + 2);
}

// Nothing if the convolution is unsuitable, or would be faster without.
std::optional<Packing> choose_winograd_packing(const tenon_node& node);

const Kernel& winograd_kernel(const tenon_node& node, Packing packing);

// For weights in Packing::kFilters. Null if the convolution is unsuitable, or would be faster
// without.
const Kernel* winograd_1d_kernel(const tenon_node& node);

// Finds each channel's gain, which is its largest weight and says how much its inputs matter.
// Returns false if some weight is so large that no tile can be interpolated.
bool measure_filters(const Panels<const float>& filters, std::int64_t taps, std::int64_t channels,
                     float* gains);

// Where the parts of the packed weights start, in floats. The planes come first.
struct WinogradWeights {
  WinogradWeights(int tile, std::int64_t channels, std::int64_t outputs)
      : filters(winograd_planes(tile) * Panels<float>::size(channels, outputs)),
        gains(filters + Panels<float>::size(3 * 3 * channels, outputs)),
        zeros(gains + channels),
        is_ordinary(zeros + outputs),
        size(is_ordinary + 1) {}

  std::int64_t filters;      // As for Packing::kFilters, for the tiles that are computed directly.
  std::int64_t gains;        // See measure_filters.
  std::int64_t zeros;        // The sums of a window that holds nothing.
  std::int64_t is_ordinary;  // What that returned, as 1 or 0.
  std::int64_t size;
};

// Packs the rest, once the filters are in place. `weight` is the first tap, as channels by outputs,
// and `taps` says where the others are.
void pack_winograd(int tile, Matrix<const float> weight, const Dimensions<1>& taps,
                   std::int64_t channels, std::int64_t outputs, float* packed);

}  // namespace tenon::cpu
