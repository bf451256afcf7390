// The quantised routines for NEON: alone, with the dot-product extension, and with i8mm too.
#include "backends/cpu/quantized/vector/neon_depthwise.hpp"
#include "backends/cpu/quantized/vector/neon_dequantize.hpp"
#include "backends/cpu/quantized/vector/neon_tiles.hpp"
#include "backends/cpu/quantized/vector/table.hpp"

namespace tenon::cpu {
namespace {

using namespace HWY_NAMESPACE;

// One instruction for block-quantised products, and one for 8-bit ones.
template <class ForBlocks, class ForBytes>
constexpr QuantizedRoutines make_neon_routines(const char* extension) {
  QuantizedRoutines routines = make_quantized_routines<NeonDot<ForBlocks>>(extension);
  routines.quads_per_step = ByteTile<ForBytes, 1>::kQuadsPerStep;
  routines.activation_offset = ByteTile<ForBytes, 1>::kActivationOffset;
  routines.multiply_integers = multiply_integers<NeonDot<ForBytes>>;
  routines.multiply_depthwise = multiply_depthwise_centered;
  routines.multiply_row = multiply_row_neon;
  routines.dequantize = dequantize_neon;
  return routines;
}

}  // namespace

constexpr QuantizedRoutines kQuantizedNeon = make_neon_routines<Smull, Smull>("");
constexpr QuantizedRoutines kQuantizedDotProduct =
    make_neon_routines<Sdot, Sdot>(" with dot products");
// A group of a block is so short that shuffling for USMMLA would cost about what it saves.
constexpr QuantizedRoutines kQuantizedI8mm = make_neon_routines<Sdot, Usmmla>(" with i8mm");

}  // namespace tenon::cpu
