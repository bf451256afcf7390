// Seeded shapes and views, with sizes at the edges of vectors, tiles and blocks.
#pragma once

#include <tenon/tenon.hpp>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <numeric>
#include <random>
#include <sstream>
#include <string>
#include <vector>

namespace tenon::test {

class RandomViews {
 public:
  // A view, and all of the storage that it lies in.
  struct Placed {
    Tensor view, whole;
  };

  explicit RandomViews(std::uint64_t seed) : engine_(seed) {}

  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(engine_() % limit); }
  bool one_in(int count) { return below(count) == 0; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  // Of about this many elements.
  Shape shape(int rank, std::int64_t count) {
    Shape sizes;
    while (std::ssize(sizes) + 1 < rank) {
      sizes.push_back(
          std::min<std::int64_t>(count, pick({1, 2, 3, 4, 8, 12, 16, 33, 49, 64, 96, 130})));
      count /= sizes.back();
    }
    const std::int64_t rest = count + below(8);
    sizes.insert(sizes.begin() + below(rank), one_in(3) ? rest : (rest + 7) / 8 * 8);
    return sizes;
  }

  // Some of its sizes become 1.
  Shape broadcast(Shape sizes) {
    for (std::int64_t& size : sizes) {
      if (one_in(2)) size = 1;
    }
    return sizes;
  }

  // A copy of the values, whose dimensions may lie in another order, with gaps and at any
  // alignment.
  Placed place(const Tensor& values, Device device) {
    const int rank = static_cast<int>(values.dim());
    std::vector<std::int64_t> order(rank);
    std::iota(order.begin(), order.end(), 0);
    if (one_in(2)) std::swap(order[below(rank)], order.back());
    const int padded = one_in(2) ? static_cast<int>(below(rank)) : -1;
    const std::int64_t margin = pick({1, 2, 8});
    const std::int64_t step = one_in(4) ? 2 : 1;

    const Tensor ordered = values.permute(order);
    Shape sizes = ordered.shape();
    if (padded >= 0) sizes[padded] = sizes[padded] * step + margin;
    const auto inside = [&](const Tensor& whole) {
      return padded < 0 ? whole : whole.slice(padded, margin, sizes[padded], step);
    };
    const Tensor on_host = ones(sizes, values.dtype());
    inside(on_host).copy_from(ordered);
    const Tensor whole = on_host.to(device);
    return {inside(whole).permute(order), whole};  // A swap is its own inverse.
  }

 private:
  std::mt19937_64 engine_;
};

// The type, sizes and strides, for messages.
inline std::string describe_view(const Tensor& view) {
  std::ostringstream text;
  text << view.dtype() << '[';
  for (const std::int64_t size : view.shape())
    text << size << ',';
  text << "] by [";
  for (const std::int64_t stride : view.strides())
    text << stride << ',';
  text << "] ";
  return text.str();
}

}  // namespace tenon::test
