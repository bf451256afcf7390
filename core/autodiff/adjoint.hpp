// The gradient with respect to the elements of one storage, as a backward pass builds it up.
#pragma once

#include <optional>
#include <vector>

#include "core/tensor/tensor.hpp"

namespace tenon::core::autodiff {

// A place is a view with the geometry of a view of that storage. Reading a view adds to the
// gradient at its place, and writing one takes the gradient from there. So views need no rules.
//
// The gradient is held as a sum of terms for as long as possible, since the optimiser fuses new
// values more readily than updates of a buffer.
class Adjoint {
 public:
  // For the storage behind this view, which it does not keep alive.
  explicit Adjoint(const Tensor& view);

  Tensor place_of(Tensor view) const;

  // `value` has the place's shape, and is never written to. The place may repeat elements.
  void add(Tensor place, Tensor value);

  // The gradient at a place that repeats no element, which then becomes zero. Undefined if nothing
  // has been added to the storage.
  Tensor take(const Tensor& place);

 private:
  struct Term {
    Tensor place;
    Tensor value;
  };

  std::optional<Tensor> whole_at(const Tensor& place) const;
  Tensor take_all(const Tensor& place);
  Tensor take_part(const Tensor& place);
  void turn_whole_into_part();
  bool parts_tile_storage() const;
  void move_parts_to_buffer();
  void add_to_buffer(const Term& term) const;

  Tensor elements_;  // The place of the whole storage, as a vector.

  // The gradient is the sum of these three, each of which may be missing.
  std::optional<Term> whole_;  // Covers the storage.
  std::vector<Term> parts_;
  Tensor buffer_;  // Laid out like the storage, and known to nothing else.

  std::vector<Tensor> taken_;  // The places where `whole_` no longer counts.
};

}  // namespace tenon::core::autodiff
