// The routines for images, for AVX-512.
#define HWY_COMPILE_ONLY_STATIC
#define HWY_BASELINE_TARGETS HWY_AVX3
#include "backends/cpu/images/vector/taps.hpp"

namespace tenon::cpu {

constexpr ImageRoutines kImagesAvx512 = HWY_NAMESPACE::kImageRoutines;

}  // namespace tenon::cpu
