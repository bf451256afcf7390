// A strided view of a storage.
#pragma once

#include <memory>
#include <string>

#include "core/tensor/dims.hpp"
#include "core/tensor/dtype.hpp"
#include "core/tensor/storage.hpp"

namespace tenon::core {

// A plain value: copying one shares the storage. Strides and the offset count elements.
struct Tensor {
  std::shared_ptr<Storage> storage;  // Null for an optional argument that is left out.
  DType dtype = TENON_DTYPE_NONE;
  Shape shape;
  Shape strides;
  Size offset = 0;

  bool defined() const { return storage != nullptr; }
  Device& device() const { return storage->device(); }
  int rank() const { return shape.size(); }
  Size numel() const { return shape.product(); }
  int64_t element_size() const { return static_cast<int64_t>(dtype_size(dtype)); }

  // The size of a valid dimension, which may count from the end.
  Size size(int dim) const { return shape[dim < 0 ? dim + rank() : dim]; }

  // The first element's address; null while the storage is only recorded.
  std::byte* data() const {
    std::byte* const first = storage->data();
    return first ? first + offset.fixed() * element_size() : nullptr;
  }
};

// Calls visit(size) for each of its sizes and strides, and for its offset.
template <class TensorType, class Visit>
void for_each_size(TensorType& tensor, Visit&& visit) {
  for (auto& size : tensor.shape)
    visit(size);
  for (auto& stride : tensor.strides)
    visit(stride);
  visit(tensor.offset);
}

// Whether the view, or the size of its storage, may differ between runs.
bool is_symbolic(const Tensor& tensor);
// Whether the view follows the length of a carried cache.
bool grows(const Tensor& view);
// The same view with plain sizes.
Tensor fixed(Tensor view);

// Such as "float32[2, 3]".
inline void append(std::string& out, const Tensor& tensor) {
  out += dtype_name(tensor.dtype);
  append(out, tensor.shape);
}

}  // namespace tenon::core
