#include <tenon/c/shape.h>

#include <array>

#include "core/capi/support.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/indexing.hpp"
#include "core/ops/join.hpp"
#include "core/ops/selection.hpp"
#include "core/ops/subscripts.hpp"
#include "core/tensor/views.hpp"

using namespace tenon::core;

namespace {

tenon_combiner combiner_for(tenon_scatter_mode mode) {
  constexpr std::array kCombiners = {TENON_COMBINE_ASSIGN, TENON_COMBINE_SUM, TENON_COMBINE_PRODUCT,
                                     TENON_COMBINE_MAX, TENON_COMBINE_MIN};
  if (mode < 0 || mode >= std::ssize(kCombiners)) reject("scatter", mode, " is not a mode");
  return kCombiners[mode];
}

// One amount for each dimension before it, and one after it.
std::pair<Dims, Dims> amounts_from_c(const Tensor& x, tenon_ints amounts) {
  const std::span<const int64_t> pairs = list_from_c(amounts);
  if (pairs.size() % 2 != 0 || std::ssize(pairs) > 2 * x.rank()) {
    reject("pad", "needs a pair of amounts for each padded dimension of ", x.shape, ", not ",
           pairs.size(), " amounts");
  }
  Dims before = Dims::filled(x.rank(), 0);
  Dims after = before;
  for (int i = 0; 2 * i < std::ssize(pairs); ++i) {
    before[x.rank() - 1 - i] = pairs[2 * i];
    after[x.rank() - 1 - i] = pairs[2 * i + 1];
  }
  return {before, after};
}

std::vector<Subscript> subscripts_from_c(const tenon_index_item* items, size_t count) {
  std::vector<Subscript> subscripts;
  for (size_t i = 0; i < count; ++i) {
    const auto& [kind, start, end, step, tensor] = required(items, "the list of indices")[i];
    subscripts.push_back(
        {kind, start, end, step, kind == TENON_INDEX_TENSOR ? from_c(tensor) : Tensor()});
  }
  return subscripts;
}

}  // namespace

tenon_status tenon_view(const tenon_tensor* x, tenon_ints shape, tenon_tensor** result) {
  return produce_handle(result, [&] { return view(from_c(x), from_c(shape)); });
}

tenon_status tenon_reshape(const tenon_tensor* x, tenon_ints shape, tenon_tensor** result) {
  return produce_handle(result, [&] { return reshape(from_c(x), from_c(shape)); });
}

tenon_status tenon_flatten(const tenon_tensor* x, int64_t first, int64_t last,
                           tenon_tensor** result) {
  return produce_handle(result, [&] { return flatten(from_c(x), first, last); });
}

tenon_status tenon_permute(const tenon_tensor* x, tenon_ints dims, tenon_tensor** result) {
  return produce_handle(result, [&] { return permute(from_c(x), from_c(dims)); });
}

tenon_status tenon_transpose(const tenon_tensor* x, int64_t dim0, int64_t dim1,
                             tenon_tensor** result) {
  return produce_handle(result, [&] { return transpose(from_c(x), dim0, dim1); });
}

tenon_status tenon_squeeze(const tenon_tensor* x, tenon_ints dims, tenon_tensor** result) {
  return produce_handle(result, [&] { return squeeze(from_c(x), from_c(dims)); });
}

tenon_status tenon_unsqueeze(const tenon_tensor* x, int64_t dim, tenon_tensor** result) {
  return produce_handle(result, [&] { return unsqueeze(from_c(x), dim); });
}

tenon_status tenon_expand(const tenon_tensor* x, tenon_ints shape, tenon_tensor** result) {
  return produce_handle(result, [&] { return expand(from_c(x), from_c(shape)); });
}

tenon_status tenon_slice(const tenon_tensor* x, int64_t dim, int64_t start, int64_t end,
                         int64_t step, tenon_tensor** result) {
  return produce_handle(result, [&] { return slice(from_c(x), dim, start, end, step); });
}

tenon_status tenon_narrow(const tenon_tensor* x, int64_t dim, int64_t start, int64_t length,
                          tenon_tensor** result) {
  return produce_handle(result, [&] { return narrow(from_c(x), dim, start, length); });
}

tenon_status tenon_select(const tenon_tensor* x, int64_t dim, int64_t index,
                          tenon_tensor** result) {
  return produce_handle(result, [&] { return select(from_c(x), dim, index); });
}

tenon_status tenon_diagonal(const tenon_tensor* x, int64_t offset, int64_t dim0, int64_t dim1,
                            tenon_tensor** result) {
  return produce_handle(result, [&] { return diagonal(from_c(x), offset, dim0, dim1); });
}

tenon_status tenon_movedim(const tenon_tensor* x, int64_t from, int64_t to, tenon_tensor** result) {
  return produce_handle(result, [&] { return move_dim(from_c(x), from, to); });
}

tenon_status tenon_cat(const tenon_tensor* const* tensors, size_t count, int64_t dim,
                       tenon_tensor** result) {
  return produce_handle(result, [&] { return cat(tensors_from_c(tensors, count), dim); });
}

tenon_status tenon_stack(const tenon_tensor* const* tensors, size_t count, int64_t dim,
                         tenon_tensor** result) {
  return produce_handle(result, [&] { return stack(tensors_from_c(tensors, count), dim); });
}

tenon_status tenon_flip(const tenon_tensor* x, tenon_ints dims, tenon_tensor** result) {
  return produce_handle(result, [&] { return flip(from_c(x), from_c(dims)); });
}

tenon_status tenon_tile(const tenon_tensor* x, tenon_ints counts, tenon_tensor** result) {
  return produce_handle(result, [&] { return tile(from_c(x), from_c(counts)); });
}

tenon_status tenon_pad(const tenon_tensor* x, tenon_ints amounts, tenon_value value,
                       tenon_tensor** result) {
  return produce_handle(result, [&] {
    const auto [before, after] = amounts_from_c(from_c(x), amounts);
    return pad(from_c(x), before, after, number_from_c("pad", value));
  });
}

tenon_status tenon_pad_from_itself(const tenon_tensor* x, tenon_ints amounts, tenon_pad_mode mode,
                                   tenon_tensor** result) {
  return produce_handle(result, [&] {
    if (mode < 0 || mode > TENON_PAD_CIRCULAR) reject("pad", mode, " is not a mode");
    const auto [before, after] = amounts_from_c(from_c(x), amounts);
    return as_new_tensor(pad_from_itself(from_c(x), before, after, mode), {&from_c(x), 1});
  });
}

tenon_status tenon_tril(const tenon_tensor* x, int64_t diagonal, tenon_tensor** result) {
  return produce_handle(result, [&] { return tril(from_c(x), diagonal); });
}

tenon_status tenon_triu(const tenon_tensor* x, int64_t diagonal, tenon_tensor** result) {
  return produce_handle(result, [&] { return triu(from_c(x), diagonal); });
}

tenon_status tenon_index_select(const tenon_tensor* x, int64_t dim, const tenon_tensor* indices,
                                tenon_tensor** result) {
  return produce_handle(result, [&] { return index_select(from_c(x), dim, from_c(indices)); });
}

tenon_status tenon_gather(const tenon_tensor* x, int64_t dim, const tenon_tensor* indices,
                          tenon_tensor** result) {
  return produce_handle(result, [&] { return gather(from_c(x), dim, from_c(indices)); });
}

tenon_status tenon_nonzero(const tenon_tensor* x, tenon_tensor** result) {
  return produce_handle(
      result, [&] { return contiguous(transpose(nonzero_coordinates(from_c(x)), 0, 1)); });
}

tenon_status tenon_scatter_into(const tenon_tensor* target, int64_t dim,
                                const tenon_tensor* indices, tenon_value updates,
                                tenon_scatter_mode mode) {
  return guarded(
      [&] { scatter(from_c(target), dim, from_c(indices), from_c(updates), combiner_for(mode)); });
}

tenon_status tenon_index_scatter_into(const tenon_tensor* target, int64_t dim,
                                      const tenon_tensor* indices, tenon_value updates,
                                      tenon_scatter_mode mode) {
  return guarded([&] {
    index_scatter(from_c(target), dim, from_c(indices), from_c(updates), combiner_for(mode));
  });
}

tenon_status tenon_index(const tenon_tensor* x, const tenon_index_item* items, size_t count,
                         tenon_tensor** result) {
  return produce_handle(
      result, [&] { return read_subscripted(from_c(x), subscripts_from_c(items, count)); });
}

tenon_status tenon_index_put(const tenon_tensor* target, const tenon_index_item* items,
                             size_t count, tenon_value values, int32_t accumulate) {
  return guarded([&] {
    write_subscripted(from_c(target), subscripts_from_c(items, count), from_c(values),
                      accumulate != 0);
  });
}
