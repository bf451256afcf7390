#include "core/autodiff/adjoint.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/graph/remap.hpp"
#include "core/node/recording.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/indexing.hpp"
#include "core/ops/join.hpp"
#include "core/ops/reduce.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core::autodiff {
namespace {

// Places are compared in pairs, so lists of them are kept short.
constexpr std::size_t kMostPlaces = 64;

// The same geometry, over the storage of `base`.
Tensor placed_in(const Tensor& base, Tensor place) {
  place.storage = base.storage;
  place.dtype = base.dtype;
  return place;
}

// Sums the value along the dimensions that the place broadcasts.
void sum_repeats(Tensor& place, Tensor& value) {
  Dims repeated;
  for (int dim = 0; dim < place.rank(); ++dim) {
    if (place.strides[dim] == 0 && place.shape[dim] > 1) repeated.push_back(dim);
  }
  if (repeated.empty()) return;
  value = reduce(TENON_REDUCE_SUM, value, repeated, /*keepdim=*/true);
  place = without_repeats(place);
}

// Flips both along the dimensions in which the place runs backwards.
void turn_forwards(Tensor& place, Tensor& value) {
  Dims backwards;
  for (int dim = 0; dim < place.rank(); ++dim) {
    if (place.strides[dim] >= 0) continue;
    backwards.push_back(dim);
    place.offset += (place.shape[dim] - 1) * place.strides[dim];
    place.strides[dim] = -place.strides[dim];
  }
  if (!backwards.empty()) value = flip(value, backwards);
}

}  // namespace

Adjoint::Adjoint(const Tensor& view)
    : elements_(
          temporary({view.storage->size() / view.element_size()}, view.dtype, view.device())) {}

Tensor Adjoint::place_of(Tensor view) const {
  return placed_in(elements_, std::move(view));
}

void Adjoint::add(Tensor place, Tensor value) {
  if (place.numel() == 0) return;
  sum_repeats(place, value);
  turn_forwards(place, value);
  if (covers_storage(place) && taken_.empty()) {
    const std::optional<Tensor> earlier = whole_at(place);
    if (earlier) value = *earlier + value;
    if (earlier || !whole_) {
      whole_ = {std::move(place), std::move(value)};
      return;
    }
  }
  parts_.push_back({std::move(place), std::move(value)});
  if (buffer_.defined() || parts_.size() > kMostPlaces) move_parts_to_buffer();
}

Tensor Adjoint::take(const Tensor& place) {
  if (!whole_ && parts_.empty() && !buffer_.defined()) return {};
  return covers_storage(place) ? take_all(place) : take_part(place);
}

// Null if there is no such term, or if it cannot be viewed that way.
std::optional<Tensor> Adjoint::whole_at(const Tensor& place) const {
  const auto overlaps = [&](const Tensor& taken) { return may_overlap(taken, place); };
  if (!whole_ || std::ranges::any_of(taken_, overlaps)) return std::nullopt;
  return remap(place, whole_->place, whole_->value);
}

Tensor Adjoint::take_all(const Tensor& place) {
  const std::optional<Tensor> whole = whole_at(place);
  if (!whole) turn_whole_into_part();
  whole_.reset();
  move_parts_to_buffer();
  if (!buffer_.defined()) return *whole;
  const Tensor rest = placed_in(std::exchange(buffer_, {}), place);
  return whole ? *whole + rest : rest;
}

Tensor Adjoint::take_part(const Tensor& place) {
  // The pieces of a concatenation get views of its gradient.
  if (parts_.empty() && !buffer_.defined() && taken_.size() < kMostPlaces) {
    if (std::optional<Tensor> piece = whole_at(place)) {
      taken_.push_back(place);
      return *std::move(piece);
    }
  }
  turn_whole_into_part();
  move_parts_to_buffer();
  Tensor piece = clone(placed_in(buffer_, place));
  fill(placed_in(buffer_, place), 0);
  return piece;
}

void Adjoint::turn_whole_into_part() {
  if (!whole_) return;
  Term term = *std::exchange(whole_, std::nullopt);
  if (!taken_.empty()) {
    const Tensor remainder = empty_like(elements_);
    copy(placed_in(remainder, term.place), term.value);
    for (const Tensor& taken : std::exchange(taken_, {}))
      fill(placed_in(remainder, taken), 0);
    term = {elements_, remainder};
  }
  parts_.push_back(std::move(term));
}

// Whether each element is in exactly one part, as after a split.
bool Adjoint::parts_tile_storage() const {
  Size count = 0;
  for (auto part = parts_.begin(); part != parts_.end(); ++part) {
    const auto overlaps = [&](const Term& other) { return may_overlap(other.place, part->place); };
    if (may_overlap_itself(part->place) || std::any_of(parts_.begin(), part, overlaps)) {
      return false;
    }
    count += part->place.numel();
  }
  return count == elements_.numel();
}

void Adjoint::move_parts_to_buffer() {
  if (parts_.empty()) return;
  const bool can_copy = !buffer_.defined() && parts_tile_storage();
  if (!buffer_.defined()) {
    buffer_ = empty_like(elements_);
    if (!can_copy) fill(buffer_, 0);
  }
  for (const Term& part : std::exchange(parts_, {}))
    can_copy ? copy(placed_in(buffer_, part.place), part.value) : add_to_buffer(part);
}

void Adjoint::add_to_buffer(const Term& term) const {
  if (may_overlap_itself(term.place)) {  // As sliding windows do.
    const Tensor positions = placed_in(iota(buffer_.numel(), buffer_.device()), term.place);
    return scatter(buffer_, 0, flatten(positions), flatten(term.value), TENON_COMBINE_SUM);
  }
  const Tensor target = placed_in(buffer_, term.place);
  apply_into(TENON_FN_ADD, std::array<Argument, 2>{target, term.value}, target);
}

}  // namespace tenon::core::autodiff
