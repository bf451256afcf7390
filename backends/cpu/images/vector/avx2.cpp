// The routines for images, for AVX2 with FMA.
#define HWY_COMPILE_ONLY_STATIC
#define HWY_BASELINE_TARGETS HWY_AVX2
#include "backends/cpu/images/vector/taps.hpp"

namespace tenon::cpu {

constexpr ImageRoutines kImagesAvx2 = HWY_NAMESPACE::kImageRoutines;

}  // namespace tenon::cpu
