// The loops around the GEMM micro-kernel of vector/products.hpp: cache blocking and threading.
//
// A block of the right factor stays in the second-level cache while strips of the left one, each
// small enough for the first level, pass over it. Meanwhile the next block is prefetched.
// If the left factor is too large for that cache, a block of its rows stays there instead, and all
// the blocks of the right factor pass by it.
//
// Only the blocking of the depth affects rounding, and that never depends on the threads.
#include "backends/cpu/kernels/product.hpp"

#include <algorithm>
#include <numeric>

#include "backends/cpu/kernels/panels.hpp"
#include "backends/cpu/runtime/scratch.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

constexpr std::int64_t kDepthBlock = 1024;
constexpr std::int64_t kFewRowsBlockBytes = 2048;
constexpr std::int64_t kShallowBlockBytes = 128;
constexpr std::int64_t kFewRows = 10 * kStripRows;
constexpr std::int64_t kRightBlockBytes = 128 << 10;
constexpr std::int64_t kWholeRightBytes = 256 << 10;
constexpr std::int64_t kLeftBlockBytes = 384 << 10;
constexpr std::int64_t kLargeLeftBytes = 1 << 20;
constexpr std::int64_t kLeastKeptRows = 8 * kStripRows;
constexpr std::int64_t kRowBlock = 32 * kStripRows;
constexpr std::int64_t kRowBlockWhenPacking = 256 * kStripRows;
constexpr std::int64_t kLongRowBytes = 512;
constexpr std::int64_t kRowStartBytes = 256;
constexpr std::int64_t kTasksPerThread = 4;
constexpr std::int64_t kMultipliesPerTask = 8 * kTaskCost;

template <class T>
Split split_depth(const Product<T>& product) {
  // Parts of the depth are long, since each one after the first reads and writes the result again.
  if (product.rows.count > kFewRows) return Split::at_most(product.depth.count, kDepthBlock);
  // A thin strip reads each packed panel just once, which is fastest as one long stream.
  if (product.packed && product.rows.count <= kThinRows) {
    return Split::at_most(product.depth.count, kDepthBlock);
  }
  // Few rows spend their time fetching the right factor, which is faster in smaller blocks, or
  // packing it, which is faster on long runs of its rows.
  const bool reads_rows = !product.packed && product.right.column_stride == 1;
  return Split::at_most(product.depth.count,
                        (reads_rows ? kShallowBlockBytes : kFewRowsBlockBytes) / sizeof(T));
}

// The columns that the micro-kernel takes at once.
template <class T>
std::int64_t column_unit(const Product<T>& product) {
  return routines<T>().panel_width * (product.rows.count <= kThinRows ? 2 : 1);
}

template <class T>
std::int64_t widest_block(const Product<T>& product) {
  const std::int64_t unit = column_unit(product);
  // A small factor that many rows use is one block, so that the result is written in order.
  const std::int64_t bytes = Panels<T>::size(product.depth.count, product.columns) * sizeof(T);
  if (product.packed && product.rows.count > product.columns && bytes <= kWholeRightBytes) {
    return round_up(product.columns, unit);
  }
  const std::int64_t unit_bytes = split_depth(product).size(0) * unit * sizeof(T);
  return std::max<std::int64_t>(kRightBlockBytes / unit_bytes, 1) * unit;
}

// How many rows of a large left factor stay in cache together. Zero if it is not large, or if they
// would be too few to hide the fetching of the right factor.
template <class T>
std::int64_t kept_rows(const Product<T>& product) {
  const std::int64_t row_bytes = product.depth.count * sizeof(T);
  if (!product.packed || product.rows.count * row_bytes <= kLargeLeftBytes) return 0;
  const std::int64_t rows = kLeftBlockBytes / row_bytes / kStripRows * kStripRows;
  return rows < kLeastKeptRows ? 0 : std::min(rows, kRowBlock);
}

template <class T>
std::int64_t tallest_block(const Product<T>& product) {
  if (const std::int64_t rows = kept_rows(product); rows != 0) return rows;
  return product.packed ? kRowBlock : kRowBlockWhenPacking;
}

// Threads divide the larger factor between them, and each reads all of the smaller. But kept rows
// are always divided, and so is a right factor that is not yet packed, so that it is packed once.
template <class T>
bool shares_rows(const Product<T>& product) {
  return kept_rows(product) != 0 || (product.packed && product.rows.count > product.columns);
}

// Whether the matrices of the batch lie side by side in the same rows, as a convolution's groups
// do.
template <class T>
bool is_interleaved(const Product<T>& product) {
  return product.batch.count > 1 && product.packed &&
         inner_stride(product.batch, kResult) < product.destination.pitch;
}

// The most tasks that are each large enough to repay a hand-over to another thread. Rows are
// rounded up, since a few cost as much as a whole strip.
template <class T>
std::int64_t most_tasks(const Product<T>& product) {
  const std::int64_t rows = product.batch.count * round_up(product.rows.count, kStripRows);
  return ceil_div(rows * Panels<T>::size(product.depth.count, product.columns), kMultipliesPerTask);
}

template <class T>
Scratch<T> scratch_for(const Product<T>& product) {
  const std::int64_t columns = std::min(product.columns, widest_block(product));
  return {Panels<T>::size(split_depth(product).size(0), columns), most_tasks(product)};
}

// A task is one block of one result.
template <class T>
class Tasks {
 public:
  explicit Tasks(const Product<T>& product)
      : product_(product),
        shares_rows_(shares_rows(product)),
        depths_(split_depth(product)),
        rows_(Split::at_most(product.rows.count, tallest_block(product), kStripRows)),
        columns_(Split::at_most(product.columns, widest_block(product), column_unit(product))) {
    share_out();
  }

  std::int64_t count() const { return product_.batch.count * rows_.parts() * columns_.parts(); }

  void run(std::int64_t task, T* scratch) const {
    const Block block = block_of(task);
    const std::int64_t first_column = columns_.begin(block.column);
    Segment segments[kDepthBlock];
    Strip<T> strip{.segments = segments, .columns = columns_.size(block.column)};
    for (std::int64_t part = 0; part < depths_.parts(); ++part) {
      strip.segment_count = 0;
      for_each_run(product_.depth, depths_.begin(part), depths_.end(part),
                   [&](const Offsets<1>& at, std::int64_t length) {
                     segments[strip.segment_count++] = {at[0], length};
                   });
      if (product_.packed) {
        strip.panels = panels_of(block);
        strip.panel_depth = product_.panel_depth();
        strip.first_depth = product_.depth_before + depths_.begin(part);
        strip.prefetch_distance = distance_to_next(task, block, part) * sizeof(T);
      } else {
        Matrix<const T> right = product_.right.from(depths_.begin(part), first_column);
        right.data += block.offsets[kRight];
        Panels<T>(scratch, depths_.size(part), strip.columns).fill(right);
        strip.panels = scratch;
        strip.panel_depth = depths_.size(part);
      }
      const Destination<T> to =
          destination_for(product_.destination, block.offsets, part, depths_.parts());
      multiply_rows(block, strip, to.at(0, first_column));
    }
  }

 private:
  struct Block {
    Offsets<kProductOperands> offsets;
    std::int64_t row;
    std::int64_t column;
  };

  static std::int64_t panel_width() { return routines<T>().panel_width; }

  // Makes blocks smaller until every thread gets several, and if possible equally many.
  void share_out() {
    const std::int64_t threads = thread_count();
    if (threads == 1) return;
    const std::int64_t wanted = std::min(threads * kTasksPerThread, most_tasks(product_));
    const auto refine = [&](Split& split, std::int64_t size, std::int64_t unit) {
      const std::int64_t others = count() / split.parts();
      std::int64_t parts = std::max(split.parts(), ceil_div(wanted, others));
      if (wanted >= threads) parts = round_up(parts, threads / std::gcd(threads, others));
      split = Split(size, parts, unit);
    };
    if (shares_rows_) refine(rows_, product_.rows.count, kStripRows);
    refine(columns_, product_.columns, column_unit(product_));
    refine(rows_, product_.rows.count, kStripRows);
  }

  Block block_of(std::int64_t task) const {
    const std::int64_t blocks = rows_.parts() * columns_.parts();
    const std::int64_t matrices = product_.batch.count;
    // Interleaved matrices take turns at the same rows, while those are in cache.
    const bool batch_varies_fastest = shares_rows_ && is_interleaved(product_);
    const Cursor<kProductOperands> batch(product_.batch,
                                         batch_varies_fastest ? task % matrices : task / blocks);
    task = batch_varies_fastest ? task / matrices : task % blocks;
    if (shares_rows_) return {batch.offsets(), task / columns_.parts(), task % columns_.parts()};
    return {batch.offsets(), task % rows_.parts(), task / rows_.parts()};
  }

  const T* panels_of(const Block& block) const {
    return product_.right.data + block.offsets[kRight] +
           columns_.begin(block.column) * product_.panel_depth();
  }

  // From this block of the right factor to the one that this thread will probably need next.
  std::int64_t distance_to_next(std::int64_t task, const Block& block, std::int64_t part) const {
    if (part + 1 < depths_.parts()) return depths_.size(part) * panel_width();
    if (task + 1 == count()) return 0;
    return panels_of(block_of(task + 1)) - panels_of(block) - depths_.begin(part) * panel_width();
  }

  // The hardware prefetcher follows a long row, but only after missing its first cache lines.
  static void prefetch_starts(const T* left, Cursor<1> row, std::int64_t count) {
    for (; count > 0; --count, row.advance()) {
      for (std::int64_t byte = 0; byte < kRowStartBytes; byte += kCacheLine) {
        prefetch(left + row[0], byte);
      }
    }
  }

  // Each strip prefetches its share of the next block.
  void multiply_rows(const Block& block, Strip<T> strip, const Destination<T>& to) const {
    const auto multiply_strip = routines<T>().multiply_strip;
    const T* left = product_.left + block.offsets[kLeft];
    const std::int64_t first_row = rows_.begin(block.row);
    const Split strips = Split::at_most(rows_.size(block.row), kStripRows);
    std::int64_t depth = 0;
    for (int s = 0; s < strip.segment_count; ++s) {
      depth += strip.segments[s].length;
    }
    if (strips.parts() == 1) strip.prefetch_distance = 0;  // It would only compete with the loads.
    if (strip.prefetch_distance != 0) {
      strip.prefetch_step = ceil_div(panel_width() * sizeof(T), strips.parts());
    }
    // With no other block to fetch, the loop can fetch the next rows of the result, a line at a
    // time. That stalls it less than a tile's lines all at once.
    const std::int64_t result_step = ceil_div(kStripRows * panel_width() * sizeof(T), depth);
    const bool streams =
        strip.prefetch_distance == 0 && strip.columns == to.pitch && result_step <= kCacheLine;
    const bool has_long_rows = strip.segments[0].length * sizeof(T) >= kLongRowBytes;
    Cursor<1> row(product_.rows, first_row);
    for (std::int64_t s = 0; s < strips.parts(); ++s) {
      strip.row_count = static_cast<int>(strips.size(s));
      for (int i = 0; i < strip.row_count; ++i, row.advance()) {
        strip.rows[i] = left + row[0];
      }
      strip.destination = to.at(first_row + strips.begin(s), 0);
      strip.continues_below = s + 1 < strips.parts();
      if (streams) {
        strip.streams_below = strip.continues_below;
        strip.prefetch_step = strip.continues_below ? result_step : 0;
      }
      if (strip.continues_below && has_long_rows) {
        prefetch_starts(left + strip.segments[0].offset, row, strips.size(s + 1));
      }
      multiply_strip(strip);
      if (!streams) strip.prefetch_distance += strip.prefetch_step * depth;
    }
  }

  const Product<T>& product_;
  bool shares_rows_;
  Split depths_;
  Split rows_;
  Split columns_;
};

}  // namespace

template <class T>
std::uint64_t Product<T>::workspace_bytes() const {
  return packed ? 0 : scratch_for(*this).bytes();
}

template <class T>
void Product<T>::run(void* workspace) const {
  const Tasks<T> tasks(*this);
  const Scratch<T> scratch = scratch_for(*this);
  parallel_for(tasks.count(), scratch.lanes(), [&](std::int64_t task, int lane) {
    tasks.run(task, packed ? nullptr : scratch.of(lane, workspace));
  });
}

template struct Product<float>;
template struct Product<double>;

}  // namespace tenon::cpu
