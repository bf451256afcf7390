// Reductions of an elementwise program's values. The program fills a block with some terms of some
// outputs, which is folded while it is in the first-level cache. Threads take runs of outputs or,
// if those are few, pieces of their terms. How the terms are grouped never follows from the
// threads.
#include <algorithm>
#include <climits>
#include <cstddef>
#include <cstdint>

#include "backends/common/node_dimensions.hpp"
#include "backends/common/scalar_ops.hpp"
#include "backends/cpu/kernels/block_program.hpp"
#include "backends/cpu/kernels/cursor.hpp"
#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/kernels/fold.hpp"
#include "backends/cpu/runtime/memory.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

// The node that would store the terms. The output has their type already.
tenon_node mapping_node(tenon_node node) {
  node.params.elementwise = &node.params.map_reduce->program;
  return node;
}

// The input with the most distinct elements, whose layout matters most.
int largest_input(const tenon_node& node) {
  const auto distinct_elements = [](const tenon_operand& input) {
    std::int64_t count = 1;
    for (int d = 0; d < input.rank; ++d) {
      if (input.strides[d] != 0) count *= input.shape[d];
    }
    return count;
  };
  const tenon_operand* const end = node.inputs + node.input_count;
  return std::ranges::max_element(node.inputs, end, {}, distinct_elements) - node.inputs;
}

template <class T>
class MapReduce {
 public:
  explicit MapReduce(const tenon_node& node)
      : program_(mapping_node(node)),
        combiner_(node.params.map_reduce->combiner),
        kept_(backend::node_dimensions(node, 0, node.outputs->rank)),
        reduced_(backend::node_dimensions(node, node.outputs->rank, node.inputs->rank)),
        input_count_(node.input_count),
        is_across_(folds_across(largest_input(node))),
        pieces_(reduced_.count, wanted_pieces()),
        y_(data_of<T>(node.outputs[0])),
        piece_totals_(static_cast<Total*>(node.workspace)) {
    for (int i = 0; i < input_count_; ++i) {
      inputs_[i] = {data_of<std::byte>(node.inputs[i]),
                    static_cast<std::int64_t>(tenon_dtype_size(node.inputs[i].dtype))};
    }
    const std::int64_t block = program_.block_size();
    if (is_across_) {
      block_outputs_ = std::min({inner_size(kept_), kMostOutputs, block});
      block_terms_ = std::min(block / block_outputs_, kTermsPerPartial);
    } else {
      block_terms_ = std::min(inner_size(reduced_), block);
      block_outputs_ = std::min(block / block_terms_, kMostOutputs);
    }
  }

  std::uint64_t workspace_bytes() const {
    return pieces_.parts() > 1 ? pieces_.parts() * kept_.count * sizeof(Total) : 0;
  }

  void run() const {
    if (pieces_.parts() > 1) return run_in_pieces();
    const std::int64_t unit = block_outputs_;
    parallel_ranges(ceil_div(kept_.count, unit), unit * reduced_.count * program_.cost(),
                    [&](std::int64_t begin, std::int64_t end) {
                      fold_outputs(begin * unit, std::min(kept_.count, end * unit), 0,
                                   [&](std::int64_t at, Total total) { finish(at, total); });
                    });
  }

 private:
  using Total = Accumulator<T>;
  using Position = Cursor<TENON_MAX_OPERANDS>;

  struct Input {
    std::byte* data;
    std::int64_t element_size;
  };

  // Some neighbouring outputs, and one piece of their terms.
  struct Share {
    const Position& first_output;
    std::int64_t outputs;
    std::int64_t piece;
  };

  static constexpr std::int64_t kMostOutputs = 256;  // In a block.

  // Whether a block's rows should run along the outputs, and not along the terms.
  bool folds_across(int input) const {
    constexpr std::int64_t kShortestRow = 8;
    const std::int64_t kept_step = inner_stride(kept_, input);
    const bool outputs_lie_closer = kept_step != 0 && kept_step < inner_stride(reduced_, input);
    return inner_size(kept_) >= kShortestRow &&
           (outputs_lie_closer || inner_size(reduced_) < kShortestRow);
  }

  std::int64_t wanted_pieces() const {
    constexpr std::int64_t kMostPieces = 64;
    constexpr std::int64_t kFewestTerms = 256;
    if (kept_.count > (is_across_ ? 8 * kMostOutputs : kMostPieces)) return 1;
    const std::int64_t cost = kept_.count * reduced_.count * program_.cost();
    return std::min({kMostPieces, reduced_.count / kFewestTerms, cost / (2 * kTaskCost)});
  }

  // Calls fold(values, terms) for each block of the share.
  template <class Fold>
  void for_each_block(const Share& share, Fold fold) const {
    alignas(kCacheLine) T values[kMaxBlock];
    BlockProgram::Frame frame;
    program_.prepare(frame);
    std::int64_t left = pieces_.end(share.piece) - pieces_.begin(share.piece);
    for (Position term(reduced_, pieces_.begin(share.piece)); left > 0;) {
      const std::int64_t terms = std::min({term.left_in_row(), left, block_terms_});
      const std::int64_t count = share.outputs * terms;
      Patch patches[TENON_MAX_OPERANDS];
      for (int i = 0; i < input_count_; ++i) {
        void* const data =
            inputs_[i].data + (share.first_output[i] + term[i]) * inputs_[i].element_size;
        const std::int64_t kept_step = inner_stride(kept_, i);
        const std::int64_t reduced_step = inner_stride(reduced_, i);
        patches[i] = with_rows_joined(
            is_across_ ? Patch{data, terms, share.outputs, reduced_step, kept_step}
                       : Patch{data, share.outputs, terms, kept_step, reduced_step});
      }
      patches[input_count_] = {values, 1, count, 0, 1};
      program_.run(patches, count, frame);
      fold(values, terms);
      term.advance(terms);
      left -= terms;
    }
  }

  template <tenon_combiner kCombiner>
  void fold_along(const Share& share, Total* totals) const {
    for_each_block(share, [&](const T* values, std::int64_t terms) {
      for (std::int64_t i = 0; i < share.outputs; ++i) {
        totals[i] = Folder<T, kCombiner>::fold_run(totals[i], values + i * terms, 1, terms);
      }
    });
  }

  template <tenon_combiner kCombiner>
  void fold_across(const Share& share, Total* totals) const {
    T partials[kMostOutputs];
    std::int64_t gathered = 0;
    const auto join_totals = [&] {
      for (std::int64_t i = 0; i < share.outputs; ++i) {
        totals[i] = backend::combine<Total>(kCombiner, totals[i], partials[i]);
      }
      gathered = 0;
    };
    for_each_block(share, [&](const T* values, std::int64_t terms) {
      for (std::int64_t term = 0; term < terms; ++term, values += share.outputs) {
        if (gathered == 0) std::fill_n(partials, share.outputs, Folder<T, kCombiner>::identity());
        Folder<T, kCombiner>::fold_each(partials, values, 1, share.outputs);
        if (++gathered == kTermsPerPartial) join_totals();
      }
    });
    if (gathered > 0) join_totals();
  }

  template <tenon_combiner kCombiner>
  void fold_with(const Share& share, Total* totals) const {
    std::fill_n(totals, share.outputs, Folder<T, kCombiner>::identity());
    if (is_across_) return fold_across<kCombiner>(share, totals);
    fold_along<kCombiner>(share, totals);
  }

  void fold(const Share& share, Total* totals) const {
    switch (combiner_) {
      case TENON_COMBINE_PRODUCT: return fold_with<TENON_COMBINE_PRODUCT>(share, totals);
      case TENON_COMBINE_MAX: return fold_with<TENON_COMBINE_MAX>(share, totals);
      case TENON_COMBINE_MIN: return fold_with<TENON_COMBINE_MIN>(share, totals);
      default: return fold_with<TENON_COMBINE_SUM>(share, totals);
    }
  }

  // Calls deliver(offset in y, total) for the outputs [begin, end), over one piece of their terms.
  template <class Deliver>
  void fold_outputs(std::int64_t begin, std::int64_t end, std::int64_t piece,
                    Deliver deliver) const {
    for (Position at(kept_, begin); begin < end;) {
      const std::int64_t count = std::min({at.left_in_row(), end - begin, block_outputs_});
      Total totals[kMostOutputs];
      fold({at, count, piece}, totals);
      for (std::int64_t i = 0; i < count; ++i) {
        deliver(at[input_count_] + i * inner_stride(kept_, input_count_), totals[i]);
      }
      at.advance(count);
      begin += count;
    }
  }

  void run_in_pieces() const {
    parallel_for(pieces_.parts(), INT_MAX, [&](std::int64_t piece, int) {
      Total* next = piece_totals_ + piece * kept_.count;
      fold_outputs(0, kept_.count, piece, [&](std::int64_t, Total total) { *next++ = total; });
    });
    const Total* first = piece_totals_;
    for_each_position(kept_, 0, kept_.count, [&](const Offsets<TENON_MAX_OPERANDS>& at) {
      Total total = *first;
      for (std::int64_t piece = 1; piece < pieces_.parts(); ++piece) {
        total = backend::combine(combiner_, total, first[piece * kept_.count]);
      }
      finish(at[input_count_], total);
      ++first;
    });
  }

  void finish(std::int64_t offset, Total total) const {
    if (combiner_ == TENON_COMBINE_MEAN) total /= reduced_.count;
    y_[offset] = static_cast<T>(total);
  }

  BlockProgram program_;
  tenon_combiner combiner_;
  Dimensions<TENON_MAX_OPERANDS> kept_, reduced_;
  int input_count_;
  bool is_across_;
  Split pieces_;
  T* y_;
  Total* piece_totals_;
  Input inputs_[TENON_MAX_OPERANDS];
  std::int64_t block_outputs_, block_terms_;
};

bool accept_map_reduce(const tenon_node& node, tenon_needs& needs) {
  const auto [program, combiner] = *node.params.map_reduce;
  needs.outputs[0].dtype = backend::widened(node.outputs[0].dtype);
  return (combiner <= TENON_COMBINE_MIN || combiner == TENON_COMBINE_MEAN) &&
         kElementwise.accept(mapping_node(node), needs);
}

const Kernel& choose_map_reduce(const tenon_node& node) {
  switch (node.outputs[0].dtype) {
    case TENON_INT64: return always<MapReduce<std::int64_t>>(node);
    case TENON_UINT64: return always<MapReduce<std::uint64_t>>(node);
    case TENON_FLOAT64: return always<MapReduce<double>>(node);
    default: return always<MapReduce<float>>(node);
  }
}

}  // namespace

const Family kMapReduce = {accept_map_reduce, choose_map_reduce};

}  // namespace tenon::cpu
