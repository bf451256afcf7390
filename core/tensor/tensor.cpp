#include "core/tensor/tensor.hpp"

namespace tenon::core {

bool is_symbolic(const Tensor& tensor) {
  bool found = tensor.defined() && tensor.storage->size().is_symbolic();
  for_each_size(tensor, [&](Size size) { found = found || size.is_symbolic(); });
  return found;
}

bool grows(const Tensor& view) {
  bool found = false;
  for_each_size(view, [&](Size size) { found = found || size.grows(); });
  return found;
}

Tensor fixed(Tensor view) {
  for_each_size(view, [](Size& size) { size = size.fixed(); });
  return view;
}

}  // namespace tenon::core
