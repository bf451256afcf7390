// The routines for images, for any x86-64.
#define HWY_COMPILE_ONLY_STATIC
#define HWY_BASELINE_TARGETS HWY_SCALAR
#include "backends/cpu/images/vector/taps.hpp"

namespace tenon::cpu {

constexpr ImageRoutines kImagesBaseline = HWY_NAMESPACE::kImageRoutines;

}  // namespace tenon::cpu
