// The intersection over union of one box with a vector of others.
#pragma once

#include <cstdint>

#include "backends/cpu/vector/lanes.hpp"
#include "backends/cpu/vector/routines.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

inline bool overlaps_any(const float* box, const BoxList& list, float max_overlap) {
  const Vector<float> area = splat((box[2] - box[0]) * (box[3] - box[1]));
  for (std::int64_t i = 0; i < list.count; i += kLanes<float>) {
    const auto other = [&](int row) {
      return Whole<float>().load(list.rows + row * list.pitch + i);
    };
    const auto shared_side = [&](int axis) {
      const Vector<float> low = hn::Max(splat(box[axis]), other(axis));
      const Vector<float> high = hn::Min(splat(box[axis + 2]), other(axis + 2));
      return at_least(splat(0.0F), hn::Sub(high, low));
    };
    const Vector<float> shared = hn::Mul(shared_side(0), shared_side(1));
    const Vector<float> either = hn::Sub(hn::Add(area, other(BoxList::kAreas)), shared);
    if (!hn::AllFalse(Tag<float>(), hn::Gt(hn::Div(shared, either), splat(max_overlap))))
      return true;
  }
  return false;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
