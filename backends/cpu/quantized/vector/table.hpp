// The table of quantised routines for the instruction set being compiled.
#pragma once

#include "backends/cpu/quantized/routines.hpp"
#include "backends/cpu/quantized/vector/block_tiles.hpp"
#include "backends/cpu/quantized/vector/dequantize.hpp"
#include "backends/cpu/quantized/vector/integer_tiles.hpp"
#include "backends/cpu/quantized/vector/rounding.hpp"
#include "backends/cpu/quantized/vector/sums.hpp"

namespace tenon::cpu::HWY_NAMESPACE {

// registers.hpp says what Dot must have.
template <class Dot>
constexpr QuantizedRoutines make_quantized_routines(const char* extension) {
  return {.extension = extension,
          .reorders_lines = Dot::kHasShortSums,
          .multiply_integers = multiply_integers<Dot>,
          .sum_rows = sum_rows,
          .multiply_depthwise = multiply_depthwise,
          .rescale = rescale,
          .widen_range = widen_range,
          .quantize = quantize,
          .round_row = round_row,
          .multiply_rounded = multiply_rounded<Dot>,
          .multiply_row = multiply_row,
          .store_sums = store_sums,
          .dequantize = dequantize};
}

}  // namespace tenon::cpu::HWY_NAMESPACE
