#include <tenon/c/math.h>

#include <array>
#include <vector>

#include "core/capi/support.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/einsum.hpp"
#include "core/ops/matmul.hpp"
#include "core/ops/numerical/special.hpp"
#include "core/ops/reduce.hpp"

using namespace tenon::core;

namespace {

// Gives what `use` makes of the arguments.
template <class Use>
auto with_arguments(const tenon_value* values, size_t count, const Use& use) {
  std::array<Argument, kMostArguments> arguments{0, 0, 0};
  if (count > arguments.size()) reject("apply", "no function takes ", count, " arguments");
  for (size_t i = 0; i < count; ++i)
    arguments[i] = from_c(required(values, "the list of arguments")[i]);
  return use(std::span<const Argument>(arguments).first(count));
}

}  // namespace

tenon_status tenon_apply(tenon_function function, const tenon_value* arguments, size_t count,
                         tenon_tensor** result) {
  return produce_handle(result, [&] {
    return with_arguments(arguments, count,
                          [&](auto list) { return tenon::core::apply(function, list); });
  });
}

tenon_status tenon_apply_into(const tenon_tensor* target, tenon_function function,
                              const tenon_value* arguments, size_t count) {
  return guarded([&] {
    with_arguments(arguments, count,
                   [&](auto list) { apply_into(function, list, from_c(target)); });
  });
}

tenon_status tenon_erfc(const tenon_tensor* x, tenon_tensor** result) {
  return produce_handle(result, [&] { return erfc(from_c(x)); });
}

tenon_status tenon_erfinv(const tenon_tensor* x, tenon_tensor** result) {
  return produce_handle(result, [&] { return erfinv(from_c(x)); });
}

tenon_status tenon_log_ndtr(const tenon_tensor* x, tenon_tensor** result) {
  return produce_handle(result, [&] { return log_ndtr(from_c(x)); });
}

tenon_status tenon_reduce(tenon_reduction reduction, const tenon_tensor* x, tenon_ints dims,
                          int32_t keepdim, tenon_tensor** result) {
  return produce_handle(result,
                        [&] { return reduce(reduction, from_c(x), from_c(dims), keepdim != 0); });
}

tenon_status tenon_var(const tenon_tensor* x, tenon_ints dims, double correction, int32_t keepdim,
                       tenon_tensor** result) {
  return produce_handle(result,
                        [&] { return var(from_c(x), from_c(dims), correction, keepdim != 0); });
}

tenon_status tenon_norm(const tenon_tensor* x, double p, tenon_ints dims, int32_t keepdim,
                        tenon_tensor** result) {
  return produce_handle(result, [&] { return norm(from_c(x), p, from_c(dims), keepdim != 0); });
}

tenon_status tenon_cumsum(const tenon_tensor* x, int64_t dim, tenon_tensor** result) {
  return produce_handle(result, [&] { return scan(TENON_COMBINE_SUM, from_c(x), dim); });
}

tenon_status tenon_cumprod(const tenon_tensor* x, int64_t dim, tenon_tensor** result) {
  return produce_handle(result, [&] { return scan(TENON_COMBINE_PRODUCT, from_c(x), dim); });
}

tenon_status tenon_sort(const tenon_tensor* x, int64_t dim, int32_t descending,
                        tenon_tensor** values, tenon_tensor** indices) {
  return produce_pair(values, indices, [&] { return sort(from_c(x), dim, descending != 0); });
}

tenon_status tenon_topk(const tenon_tensor* x, int64_t k, int64_t dim, int32_t largest,
                        tenon_tensor** values, tenon_tensor** indices) {
  return produce_pair(values, indices, [&] { return topk(from_c(x), k, dim, largest != 0); });
}

tenon_status tenon_matmul(const tenon_tensor* a, const tenon_tensor* b, tenon_tensor** result) {
  return produce_handle(result, [&] { return matmul(from_c(a), from_c(b)); });
}

tenon_status tenon_einsum(const char* equation, const tenon_tensor* const* tensors, size_t count,
                          tenon_tensor** result) {
  return produce_handle(result, [&] {
    const std::vector<Tensor> inputs = tensors_from_c(tensors, count);
    return as_new_tensor(einsum(required(equation, "the equation"), inputs), inputs);
  });
}
