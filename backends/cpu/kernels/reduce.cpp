// Reductions. How the terms are grouped follows from the shape alone, never from the threads.
#include <algorithm>
#include <cstdint>

#include "backends/common/scalar_ops.hpp"
#include "backends/cpu/kernels/cursor.hpp"
#include "backends/cpu/kernels/element_types.hpp"
#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/kernels/fold.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

template <class T>
class Reduce {
 public:
  explicit Reduce(const tenon_node& node)
      : reduction_(node),
        is_bool_(node.inputs[0].dtype == TENON_BOOL),
        fold_(choose_fold()),
        pieces_(reduction_.reduced.count, wanted_pieces()),
        piece_totals_(static_cast<Total*>(node.workspace)) {}

  std::uint64_t workspace_bytes() const {
    return pieces_.parts() > 1 ? pieces_.parts() * reduction_.kept.count * sizeof(Total) : 0;
  }

  void run() const {
    const std::int64_t outputs = reduction_.kept.count;
    if (pieces_.parts() > 1) return run_in_pieces();
    // When neighbouring outputs are reduced together, threads take whole cache lines of them.
    const std::int64_t unit = folds_across() ? kFewestAcross * kFewestAcross : 1;
    parallel_ranges(ceil_div(outputs, unit), unit * reduction_.reduced.count,
                    [&](std::int64_t begin, std::int64_t end) {
                      fold_outputs(begin * unit, std::min(outputs, end * unit), 0,
                                   [&](std::int64_t at, Total total) { finish(at, total); });
                    });
  }

 private:
  using Total = Accumulator<T>;
  using Fold = decltype(&Folder<T, TENON_COMBINE_SUM>::fold_along);

  static constexpr std::int64_t kFewestAcross = 8;

  bool folds_across() const {
    const auto& [x, y, combiner, kept, reduced] = reduction_;
    return inner_size(kept) >= kFewestAcross &&
           (inner_stride(kept, kInput) < inner_stride(reduced, kInput) ||
            inner_size(reduced) < kFewestAcross);
  }

  template <tenon_combiner kCombiner>
  Fold fold_for() const {
    return folds_across() ? Folder<T, kCombiner>::fold_across : Folder<T, kCombiner>::fold_along;
  }

  Fold choose_fold() const {
    if constexpr (sizeof(T) > 1) {  // Bytes come only for their extremes.
      if (reduction_.combiner == TENON_COMBINE_PRODUCT) return fold_for<TENON_COMBINE_PRODUCT>();
      if (reduction_.combiner == TENON_COMBINE_SUM || reduction_.combiner == TENON_COMBINE_MEAN) {
        return fold_for<TENON_COMBINE_SUM>();
      }
    }
    return reduction_.combiner == TENON_COMBINE_MAX ? fold_for<TENON_COMBINE_MAX>()
                                                    : fold_for<TENON_COMBINE_MIN>();
  }

  // With few outputs, threads must share the terms of each.
  std::int64_t wanted_pieces() const {
    constexpr std::int64_t kMostPieces = 64;
    constexpr std::int64_t kFewestTerms = 256;
    const std::int64_t outputs = reduction_.kept.count;
    const std::int64_t terms = reduction_.reduced.count;
    if (outputs > (folds_across() ? 8 * kOutputsAtOnce : kMostPieces)) return 1;
    return std::min({kMostPieces, terms / kFewestTerms, outputs * terms / (2 * kTaskCost)});
  }

  // Calls deliver(offset in y, total) for the outputs [begin, end), over one piece of their terms.
  template <class Deliver>
  void fold_outputs(std::int64_t begin, std::int64_t end, std::int64_t piece,
                    Deliver deliver) const {
    for (Cursor<2> at(reduction_.kept, begin); begin < end;) {
      const std::int64_t count = std::min({at.left_in_row(), end - begin, kOutputsAtOnce});
      Total totals[kOutputsAtOnce];
      fold_(reduction_, reduction_.x + at[kInput], count, pieces_.begin(piece), pieces_.end(piece),
            totals);
      for (std::int64_t i = 0; i < count; ++i) {
        deliver(at[kOutput] + i * inner_stride(reduction_.kept, kOutput), totals[i]);
      }
      at.advance(count);
      begin += count;
    }
  }

  void run_in_pieces() const {
    const std::int64_t outputs = reduction_.kept.count;
    parallel_for(pieces_.parts(), INT_MAX, [&](std::int64_t piece, int) {
      Total* next = piece_totals_ + piece * outputs;
      fold_outputs(0, outputs, piece, [&](std::int64_t, Total total) { *next++ = total; });
    });
    const Total* first = piece_totals_;
    for_each_position(reduction_.kept, 0, outputs, [&](const Offsets<2>& at) {
      Total total = *first;
      for (std::int64_t piece = 1; piece < pieces_.parts(); ++piece) {
        total = backend::combine(reduction_.combiner, total, first[piece * outputs]);
      }
      finish(at[kOutput], total);
      ++first;
    });
  }

  void finish(std::int64_t offset, Total total) const {
    if (reduction_.combiner == TENON_COMBINE_MEAN) total /= reduction_.reduced.count;
    reduction_.y[offset] = static_cast<T>(is_bool_ ? total != 0 : total);
  }

  Reduction<T, T> reduction_;
  bool is_bool_;  // Bools are reduced as bytes, of which any but 0 is true.
  Fold fold_;
  Split pieces_;
  Total* piece_totals_;
};

template <class T>
class FindBest {
 public:
  explicit FindBest(const tenon_node& node) : reduction_(node) {}

  void run() const {
    parallel_ranges(reduction_.kept.count, reduction_.reduced.count,
                    [&](std::int64_t begin, std::int64_t end) {
                      for_each_position(reduction_.kept, begin, end, [&](const Offsets<2>& at) {
                        reduction_.y[at[kOutput]] = best_position(reduction_.x + at[kInput]);
                      });
                    });
  }

 private:
  std::int64_t best_position(const T* x) const {
    const std::int64_t stride = inner_stride(reduction_.reduced, kInput);
    const bool largest = reduction_.combiner == TENON_COMBINE_ARGMAX;
    std::int64_t position = 0;
    auto best = load_element(x);
    for (std::int64_t i = 0; i < reduction_.reduced.count; ++i) {
      const auto value = load_element(x + i * stride);
      if (largest ? value <= best : value >= best) continue;
      if (backend::is_nan(value)) return i;
      best = value;
      position = i;
    }
    return position;
  }

  Reduction<T, std::int64_t> reduction_;
};

bool finds_position(const tenon_node& node) {
  const tenon_combiner combiner = node.params.reduce->combiner;
  return combiner == TENON_COMBINE_ARGMAX || combiner == TENON_COMBINE_ARGMIN;
}

// Extremes need no wider type, and a widened copy of bytes would be eight times their size.
bool keeps_bytes(const tenon_node& node) {
  const tenon_combiner combiner = node.params.reduce->combiner;
  return tenon_dtype_size(node.inputs[0].dtype) == 1 &&
         (combiner == TENON_COMBINE_MAX || combiner == TENON_COMBINE_MIN || finds_position(node));
}

bool accept_reduce(const tenon_node& node, tenon_needs& needs) {
  if (keeps_bytes(node)) return true;
  want_one_number_type(node, needs);
  if (finds_position(node)) needs.outputs[0].dtype = TENON_INT64;
  return node.params.reduce->combiner <= TENON_COMBINE_MEAN;
}

const Kernel& choose_for_bytes(const tenon_node& node) {
  const tenon_dtype dtype = node.inputs[0].dtype;
  if (!finds_position(node)) {
    return dtype == TENON_INT8 ? always<Reduce<std::int8_t>>(node)
                               : always<Reduce<std::uint8_t>>(node);
  }
  if (dtype == TENON_BOOL) return always<FindBest<bool>>(node);
  return dtype == TENON_INT8 ? always<FindBest<std::int8_t>>(node)
                             : always<FindBest<std::uint8_t>>(node);
}

const Kernel& choose_reduce(const tenon_node& node) {
  if (keeps_bytes(node)) return choose_for_bytes(node);
  return finds_position(node) ? by_number_type<FindBest>(node) : by_number_type<Reduce>(node);
}

}  // namespace

const Family kReduce = {accept_reduce, choose_reduce};

}  // namespace tenon::cpu
