#include "core/ops/window.hpp"

#include <algorithm>

#include "core/ops/dispatch.hpp"
#include "core/support/error.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

// Keeps every sum and product of a window's numbers inside 64 bits.
constexpr int64_t kLargestEntry = int64_t{1} << 30;

void fill_entries(int64_t (&entries)[3], const Dims& values, int64_t neutral) {
  const Dims padded = values.size() == 1 ? Dims{neutral} + values : values;
  std::fill(std::begin(entries), std::end(entries), neutral);
  std::copy(padded.begin(), padded.end(), entries);
}

}  // namespace

Window::Window(std::string_view op, int space_rank, const Dims& sizes, const WindowOptions& options)
    : size(per_space_dim(op, "window", sizes, space_rank, 0, 1)),
      stride(per_space_dim(op, "stride", options.stride, space_rank, 1, 1)),
      dilation(per_space_dim(op, "dilation", options.dilation, space_rank, 1, 1)) {
  const Dims& padding = options.padding;
  const bool has_both = padding.size() == 2 * space_rank;
  const Dims before = has_both ? padding.slice(0, space_rank) : padding;
  const Dims after = has_both ? padding.slice(space_rank) : padding;
  pad_before = per_space_dim(op, "padding", before, space_rank, 0, 0);
  pad_after = per_space_dim(op, "padding", after, space_rank, 0, 0);
}

Window Window::of_node(std::string_view op, const tenon_window& given, const Tensor& x) {
  const int space_rank = x.rank() - 2;
  const auto dims = [&](std::span<const int64_t> all) { return Dims(all.first(space_rank)); };
  const Dims padding = dims(given.pad_before) + dims(given.pad_after);
  return {op, space_rank, dims(given.size), {dims(given.stride), padding, dims(given.dilation)}};
}

Shape Window::slide_over(std::string_view op, const Tensor& x, bool ceil_mode,
                         Oversize oversize) const {
  const int64_t fewest_positions = oversize == Oversize::tolerated ? 0 : 1;
  Shape space;
  for (int dim = 0; dim < size.size(); ++dim) {
    const Size length = x.shape[2 + dim];
    const Size room = slack(dim, x);
    Size positions = (ceil_mode ? ceil_div(room, stride[dim]) : room / stride[dim]) + 1;
    const bool may_overhang = ceil_mode || oversize == Oversize::tolerated;
    if (length == 0 || positions < fewest_positions || (room < 0 && !may_overhang)) {
      reject(op, "the window ", size, " with dilation ", dilation, " does not fit in ", x.shape,
             " and its padding");
    }
    // Rounding up adds no window that would start past the input.
    if (ceil_mode && (positions - 1) * stride[dim] >= length + pad_before[dim]) positions -= 1;
    space.push_back(positions);
  }
  return space;
}

tenon_window Window::for_backend() const {
  tenon_window window;
  fill_entries(window.size, size, 1);
  fill_entries(window.stride, stride, 1);
  fill_entries(window.dilation, dilation, 1);
  fill_entries(window.pad_before, pad_before, 0);
  fill_entries(window.pad_after, pad_after, 0);
  return window;
}

Tensor with_two_space_dims(const Tensor& x) {
  return x.rank() == 3 ? unsqueeze(x, 2) : x;
}

int space_rank_of(std::string_view op, const Tensor& x) {
  require_floating(op, x);
  return count_space_dims(op, x);
}

int count_space_dims(std::string_view op, const Tensor& x) {
  if (x.rank() < 3 || x.rank() > 5) {
    reject(op, "the input must be [batch, channels] and one to three dimensions of space, not ",
           x.shape);
  }
  return x.rank() - 2;
}

Dims per_space_dim(std::string_view op, std::string_view what, const Dims& values, int space_rank,
                   int64_t fallback, int64_t lowest) {
  if (values.size() > 1 && values.size() != space_rank) {
    reject(op, "the ", what, " ", values, " does not suit ", space_rank, " dimensions of space");
  }
  const Dims result =
      values.size() > 1 ? values : Dims::filled(space_rank, values.empty() ? fallback : values[0]);
  for (const int64_t value : result) {
    if (value < lowest) reject(op, "the ", what, " ", values, " must be at least ", lowest);
    if (value > kLargestEntry) reject(op, "the ", what, " ", values, " is past the limit of 2^30");
  }
  return result;
}

}  // namespace tenon::core
