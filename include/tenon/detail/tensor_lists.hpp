// Passing a Tensor or a std::vector<Tensor> to the C API as a list, and getting one back.
#pragma once

#include <tenon/shape.hpp>
#include <tenon/tensor.hpp>

#include <cstddef>
#include <type_traits>
#include <vector>

namespace tenon::detail {

using Handles = std::vector<const tenon_tensor*>;

inline Handles handles_of(const Tensor& tensor) {
  return {tensor.handle()};
}
inline Handles handles_of(const std::vector<Tensor>& tensors) {
  return handles(tensors);
}

// Takes ownership of the `count` handles that store(handles) makes. It returns a status.
template <class Tensors, class Store>
Tensors make_tensors(std::size_t count, const Store& store) {
  std::vector<tenon_tensor*> made(count);
  std::vector<Tensor> tensors;
  tensors.reserve(count);
  check(store(made.data()));
  for (tenon_tensor* handle : made)
    tensors.emplace_back(handle);
  if constexpr (std::is_same_v<Tensors, Tensor>) {
    return tensors.front();
  } else {
    return tensors;
  }
}

}  // namespace tenon::detail
