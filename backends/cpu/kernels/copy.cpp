// Strided copies: row by row, or tile by tile when the two sides disagree on what a row is. An
// append is a copy whose target moves with a position that is read as it runs.
#include <cstdlib>
#include <string>

#include "backends/common/failure.hpp"
#include "backends/cpu/kernels/cursor.hpp"
#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/kernels/matrix.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

enum Side { kFrom, kTo };

// T is an unsigned integer of the elements' size.
template <class T>
class Copy {
 public:
  explicit Copy(const tenon_node& node)
      : from_(data_of<const T>(node.inputs[0])),
        to_(data_of<T>(node.outputs[0])),
        dimensions_(backend::merge_dimensions({node.inputs, node.outputs}, 0, node.inputs->rank)) {}

  void run() const {
    const int across = tile_dimension();
    if (across < 0) return copy_rows();
    copy_tiles(across);
  }

  // The same copy, to a target that lies `elements` further on.
  Copy shifted(std::int64_t elements) const {
    Copy copy = *this;
    copy.to_ += elements;
    return copy;
  }

 private:
  static constexpr std::int64_t kShortRow = 8;
  static constexpr std::int64_t kTileColumns = 32;
  static constexpr std::int64_t kTileElements = 1024;

  // The dimension to pair with the last: the input's densest, if that is denser or rows are short.
  int tile_dimension() const {
    const auto spread = [&](int d) { return std::abs(dimensions_.strides[kFrom][d]); };
    const int last = dimensions_.rank - 1;
    int best = last;
    for (int d = 0; d < last; ++d) {
      if (spread(d) != 0 && spread(d) < spread(best)) best = d;
    }
    if (best != last) return best;
    return inner_size(dimensions_) < kShortRow ? last - 1 : -1;
  }

  void copy_rows() const {
    const std::int64_t from_stride = inner_stride(dimensions_, kFrom);
    const std::int64_t to_stride = inner_stride(dimensions_, kTo);
    parallel_ranges(dimensions_.count, 1, [&](std::int64_t begin, std::int64_t end) {
      for_each_run(dimensions_, begin, end, [&](const Offsets<2>& at, std::int64_t length) {
        const T* from = from_ + at[kFrom];
        T* to = to_ + at[kTo];
        if (to_stride == 1 && from_stride == 1) {
          std::copy_n(from, length, to);
        } else if (to_stride == 1 && from_stride == 0) {
          std::fill_n(to, length, *from);
        } else {
          copy_elements<T>({from, 0, from_stride}, {to, 0, to_stride}, 1, length);
        }
      });
    });
  }

  void copy_tiles(int across) const {
    const int last = dimensions_.rank - 1;
    const std::int64_t columns = std::min(kTileColumns, dimensions_.shape[last]);
    const std::int64_t rows = round_up(kTileElements / columns, kSquareSide);
    Dimensions<2> tiles = dimensions_;
    coarsen(tiles, across, rows);
    coarsen(tiles, last, columns);

    const auto& [from_strides, to_strides] = dimensions_.strides;
    const Matrix<const T> from{from_, from_strides[across], from_strides[last]};
    const Matrix<T> to{to_, to_strides[across], to_strides[last]};
    const std::int64_t cost = dimensions_.count / tiles.count;
    parallel_ranges(tiles.count, cost, [&](std::int64_t begin, std::int64_t end) {
      for (Cursor<2> tile(tiles, begin); begin < end; ++begin, tile.advance()) {
        copy_matrix<T>({from.data + tile[kFrom], from.row_stride, from.column_stride},
                       {to.data + tile[kTo], to.row_stride, to.column_stride},
                       std::min(rows, dimensions_.shape[across] - tile.index(across) * rows),
                       std::min(columns, dimensions_.shape[last] - tile.index(last) * columns));
      }
    });
  }

  // Makes a dimension advance `step` elements at a time.
  static void coarsen(Dimensions<2>& dimensions, int d, std::int64_t step) {
    dimensions.count /= dimensions.shape[d];
    dimensions.shape[d] = ceil_div(dimensions.shape[d], step);
    dimensions.count *= dimensions.shape[d];
    dimensions.strides[kFrom][d] *= step;
    dimensions.strides[kTo][d] *= step;
  }

  const T* from_;
  T* to_;
  Dimensions<2> dimensions_;
};

template <class T>
class Append {
 public:
  explicit Append(const tenon_node& node)
      : copy_(node),
        label_(node.label != nullptr ? node.label : "append"),
        start_(data_of<const std::int64_t>(node.inputs[1])),
        count_(node.inputs[0].shape[node.params.append->axis]),
        size_(node.outputs[0].shape[node.params.append->axis]),
        stride_(node.outputs[0].strides[node.params.append->axis]) {}

  void run() const {
    if (!backend::append_fits(*start_, count_, size_)) {
      throw backend::index_failure(label_, backend::first_misfit(*start_, size_), size_);
    }
    copy_.shifted(*start_ * stride_).run();
  }

 private:
  Copy<T> copy_;
  std::string label_;
  const std::int64_t* start_;
  std::int64_t count_;
  std::int64_t size_;
  std::int64_t stride_;
};

}  // namespace

const Family kAppend = {[](const tenon_node&, tenon_needs&) { return true; },
                        by_element_size<Append>};
const Family kCopy = {[](const tenon_node&, tenon_needs&) { return true; }, by_element_size<Copy>};

}  // namespace tenon::cpu
