#include "core/model/operators/ml/support.hpp"

#include <algorithm>

#include "core/runtime/registry.hpp"
#include "core/support/overloaded.hpp"

namespace tenon::core::onnx {

Tensor MlAttributes::elements(std::initializer_list<std::string_view> names) const {
  Tensor found;
  for (const auto& attribute : all()) {
    const std::string& name = attribute.first;
    if (std::ranges::count(names, name) == 0) continue;
    if (found.defined()) malformed("only one of '", join(names, "' and '"), "' may be given");
    const Overloaded as_vector{
        [&](TensorId id) { return flatten(tensors_[static_cast<std::size_t>(id)]); },
        [](const std::vector<int64_t>& list) { return frozen_integers(list); },
        [](const std::vector<float>& list) {
          return frozen(from_host(list.data(), {std::ssize(list)}, TENON_FLOAT32, host_device()));
        },
        [&](const auto& /*other*/) -> Tensor {
          malformed("the attribute '", name, "' must be a tensor or a list of numbers");
        },
    };
    found = std::visit(as_vector, attribute.second);
  }
  return found;
}

Tensor MlAttributes::required_elements(std::initializer_list<std::string_view> names) const {
  Tensor found = elements(names);
  if (!found.defined()) malformed("the attribute '", join(names, "' or '"), "' is missing");
  return found;
}

int MlAttributes::choice(std::string_view name, const std::vector<std::string>& words) const {
  return static_cast<int>(std::ranges::find(words, text(name, words.front())) - words.begin());
}

Tensor frozen(const Tensor& on_host) {
  on_host.storage->freeze();
  return on_host;
}

Tensor frozen_integers(std::span<const int64_t> values) {
  return frozen(as_vector(values, host_device()));
}

int64_t length_of(const Tensor& vector) {
  return vector.defined() ? vector.numel().fixed() : 0;
}

std::vector<double> reals_of(const Tensor& vector) {
  return vector.defined() ? read_reals("read", vector) : std::vector<double>();
}

void check_entry_count(std::string_view list, int64_t length, int64_t wanted) {
  if (length != wanted) malformed("'", list, "' has ", length, " entries, but needs ", wanted);
}

Tensor in_rows(std::string_view list, const Tensor& vector, int64_t rows) {
  const int64_t length = length_of(vector);
  if (rows <= 0 || length == 0 || length % rows != 0) {
    malformed("'", list, "' has ", length, " entries, which do not make ", rows, " rows");
  }
  return view(vector, {rows, length / rows});
}

Tensor placed_like(const Tensor& table, const Tensor& x) {
  return table.defined() ? to(table, x.dtype, x.device()) : table;
}

Tensor feature_rows(const Call& call, std::size_t input) {
  const Tensor x = call[input];
  return x.rank() == 1 ? unsqueeze(x, 0) : with_rank(call, input, 2);
}

}  // namespace tenon::core::onnx
