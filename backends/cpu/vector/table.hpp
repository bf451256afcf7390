// The table of routines for the instruction set being compiled.
#pragma once

#include "backends/cpu/vector/boxes.hpp"
#include "backends/cpu/vector/butterflies.hpp"
#include "backends/cpu/vector/conversions.hpp"
#include "backends/cpu/vector/dots.hpp"
#include "backends/cpu/vector/elimination.hpp"
#include "backends/cpu/vector/group_norm.hpp"
#include "backends/cpu/vector/operations.hpp"
#include "backends/cpu/vector/products.hpp"
#include "backends/cpu/vector/routines.hpp"
#include "backends/cpu/vector/rows.hpp"
#include "backends/cpu/vector/windows.hpp"
#include "backends/cpu/vector/winograd.hpp"
#include "backends/cpu/vector/winograd_1d.hpp"

namespace tenon::cpu::HWY_NAMESPACE {

template <class T>
inline constexpr Routines<T> kRoutines = {
    .lanes = kLanes<T>,
    .panel_width = kPanelWidth<T>,
    .dot_strip_rows = kDotRows,
    .find_operation = find_operation<T>,
    .find_operation_with_number = find_operation_with_number<T>,
    .multiply_strip = multiply_strip<T>,
    .multiply_dots = kMultiplyDots<T>,
    .activate = activate<T>,
    .fill_panel = fill_panel<T>,
    .dot_rows = dot_rows<T>,
    .blend_rows = blend_rows<T>,
    .eliminate = eliminate<T>,
    .convolve_windows = slide_windows<T, WindowKind::kConvolution>,
    .average_windows = slide_windows<T, WindowKind::kAverage>,
    .maximize_windows = slide_windows<T, WindowKind::kMaximum>,
    .softmax = softmax<T>,
    .normalize = normalize<T>,
    .measure_channels = measure_channels<T>,
    .normalize_channels = normalize_channels<T>,
    .scale_row = scale_row<T>,
    .exponentiate = exponentiate<T>,
};

constexpr InstructionSet make_instruction_set(const char* name) {
  return {.name = name,
          .float32 = kRoutines<float>,
          .float64 = kRoutines<double>,
          .winograd2 = {transform_input<2>, transform_output<2>},
          .winograd4 = {transform_input<4>, transform_output<4>},
          .winograd_1d = {kLineRoutines<6>, kLineRoutines<7>, kLineRoutines<8>},
          .measure_pixels = measure_pixels,
          .raise_to_rows = raise_to_rows,
          .fft_pass = fft_pass,
          .overlaps_any = overlaps_any,
          .float16 = kHalfConversions,
          .bfloat16 = kBfloatConversions,
          .int8 = kByteConversions<std::int8_t>,
          .uint8 = kByteConversions<std::uint8_t>};
}

}  // namespace tenon::cpu::HWY_NAMESPACE
