// Indexing on several axes, as in LibTorch:
//
//   using namespace tenon::indexing;
//   x.index({Slice(1, None), Ellipsis, columns});  // x[1:, ..., columns]
//   x.index_put_({x < 0}, 0);                      // x[x < 0] = 0
#pragma once

#include <tenon/c/shape.h>
#include <tenon/tensor.hpp>

#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

// X11 has a macro of this name.
#pragma push_macro("None")
#undef None

namespace tenon {
namespace indexing {

struct NoneType {};
struct EllipsisType {};

// A new dimension of size 1, or a bound of a slice that is left out.
inline constexpr NoneType None;
// All the dimensions that the other indices leave.
inline constexpr EllipsisType Ellipsis;

// Python's start:end:step, with a positive step.
class Slice {
 public:
  // An integer, or None for `fallback`.
  template <std::int64_t fallback>
  struct Bound {
    Bound(NoneType /*none*/) {}
    template <class T, detail::IfInteger<T> = 0>
    Bound(const T& integer) : value(Integer(integer)) {}

    std::int64_t value = fallback;
  };

  explicit Slice(Bound<0> start = None, Bound<INT64_MAX> end = None, Bound<1> step = None)
      : item_{TENON_INDEX_SLICE, start.value, end.value, step.value, nullptr} {}

  const tenon_index_item& get() const noexcept { return item_; }

 private:
  tenon_index_item item_;
};

// An integer, a slice, None, Ellipsis or "...", a tensor of integers, or a mask of bools.
class TensorIndex {
 public:
  template <class T, std::enable_if_t<!std::is_same_v<T, bool>, detail::IfInteger<T>> = 0>
  TensorIndex(const T& position) : item_{TENON_INDEX_INTEGER, Integer(position), 0, 0, nullptr} {}
  TensorIndex(const Slice& slice) : item_(slice.get()) {}
  TensorIndex(NoneType /*none*/) : item_{TENON_INDEX_NEW_AXIS, 0, 0, 0, nullptr} {}
  TensorIndex(EllipsisType /*ellipsis*/) : item_{TENON_INDEX_ELLIPSIS, 0, 0, 0, nullptr} {}
  TensorIndex(const char* dots) : TensorIndex(Ellipsis) {
    if (dots == nullptr || std::string(dots) != "...") {
      throw Error(ErrorCode::invalid_argument, "index: the only text that is an index is \"...\"");
    }
  }
  TensorIndex(Tensor tensor)
      : item_{TENON_INDEX_TENSOR, 0, 0, 0, tensor.handle()}, tensor_(std::move(tensor)) {}

  const tenon_index_item& get() const noexcept { return item_; }

 private:
  tenon_index_item item_;
  Tensor tensor_;  // Keeps the item's handle alive.
};

}  // namespace indexing

namespace detail {

inline std::vector<tenon_index_item> index_items(const Indices& indices) {
  std::vector<tenon_index_item> items(indices.size());
  for (std::size_t i = 0; i < items.size(); ++i)
    items[i] = indices[i].get();
  return items;
}

}  // namespace detail

inline Tensor Tensor::index(const Indices& indices) const {
  return detail::make(tenon_index, *this, detail::index_items(indices).data(), indices.size());
}

inline const Tensor& Tensor::index_put_(const Indices& indices, const Value& values,
                                        bool accumulate) const {
  check(tenon_index_put(handle(), detail::index_items(indices).data(), indices.size(), values.get(),
                        accumulate));
  return *this;
}

}  // namespace tenon

#pragma pop_macro("None")
