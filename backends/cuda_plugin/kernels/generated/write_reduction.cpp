// Writes the kernels for reductions of elementwise programs. reduce/map_reduce.hpp says how the
// work is split, and fixes the order in which terms are combined. A thread loads `unroll` steps
// before it uses any.
#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "backends/cuda_plugin/kernels/generated/source.hpp"

namespace tenon::cuda {
namespace {

tenon_opcode combining_opcode(tenon_combiner combiner) {
  switch (combiner) {
    case TENON_COMBINE_PRODUCT: return TENON_OP_MUL;
    case TENON_COMBINE_MAX: return TENON_OP_MAX;
    case TENON_COMBINE_MIN: return TENON_OP_MIN;
    default: return TENON_OP_ADD;
  }
}

// As identity() of combine.cuh gives it, before the cast from float32.
const char* identity_literal(tenon_combiner combiner) {
  switch (combiner) {
    case TENON_COMBINE_PRODUCT: return "0f3F800000";
    case TENON_COMBINE_MAX: return "0fFF800000";
    case TENON_COMBINE_MIN: return "0f7F800000";
    default: return "0f00000000";
  }
}

class ReductionWriter {
 public:
  ReductionWriter(const KernelSpec& spec, KernelWriter& writer)
      : spec_(spec),
        writer_(writer),
        ptx_(writer.ptx()),
        is_across_(spec.form == KernelForm::kReduceAcross),
        vector_axis_((is_across_ ? spec.kept_rank : spec.rank) - 1),
        type_(spec.instructions[spec.instruction_count - 1].type),
        kind_(register_kind(type_)),
        bits_(bits_type(type_)) {}

  void write() {
    find_share();
    const Register identity =
        convert(TENON_FLOAT32, ptx_.word("mov.f32", identity_literal(spec_.combiner)));
    for (int i = 0; i < spec_.vector; ++i) {
      totals_.push_back(ptx_.compute(kind_, "mov" + bits_, identity));
    }
    writer_.grid_dependency_sync();
    fold_steps();
    for (int i = 1; !is_across_ && i < spec_.vector; ++i) {
      take(totals_.front(), totals_[i]);
    }
    if (!is_across_) totals_.resize(1);
    combine_within_warps();
    combine_warps();
    store_results();
  }

 private:
  Register convert(tenon_dtype from, const Register& value) {
    return writer_.apply(TENON_OP_CAST, type_, from, value, value);
  }

  Register combined(const Register& total, const Register& next) {
    return writer_.apply(combining_opcode(spec_.combiner), type_, type_, total, next);
  }

  void take(const Register& total, const Register& next) {
    ptx_.emit("mov" + bits_, total, combined(total, next));
  }

  // Finds the thread's item and steps, as ReductionShare does.
  void find_share() {
    thread_ = ptx_.word("mov.u32", "%tid.x");
    lane_bits_ = writer_.parameter(offsetof(ReductionSplit, lane_bits));
    lane_mask_ = writer_.parameter(offsetof(ReductionSplit, lane_mask));
    const auto [block, part] =
        writer_.divide(ptx_.word("mov.u32", "%ctaid.x"), offsetof(ReductionSplit, parts));
    part_ = part;

    const Register item_bits = ptx_.word("sub.s32", kReductionThreadBits, lane_bits_);
    Register lane = ptx_.word("and.b32", thread_, lane_mask_);
    Register neighbour = ptx_.word("sub.s32", thread_, lane);
    leads_ = ptx_.test("eq.s32", lane, 0);
    if (is_across_) lane = ptx_.word("shr.u32", lane, item_bits);
    if (!is_across_) neighbour = ptx_.word("shr.u32", neighbour, lane_bits_);
    const Register item = ptx_.word("add.s32", ptx_.word("shl.b32", block, item_bits), neighbour);
    has_item_ = ptx_.test("lt.s32", item, writer_.parameter(offsetof(ReductionSplit, items)));

    const Register part_size = writer_.parameter(offsetof(ReductionSplit, part_size));
    const Register begin = ptx_.word("mul.lo.s32", part, part_size);
    const Register steps = writer_.parameter(offsetof(ReductionSplit, steps));
    const Register end = ptx_.word("min.s32", ptx_.word("add.s32", begin, part_size), steps);
    step_ = ptx_.word("add.s32", begin, lane);
    end_ = ptx_.word("selp.b32", end, 0, has_item_);

    Registers coordinates;
    const Register first = ptx_.word("mul.lo.s32", item, is_across_ ? spec_.vector : 1);
    writer_.unravel(ptx_.word("selp.b32", first, 0, has_item_), 0, spec_.kept_rank, coordinates);
    for (int i = 0; i < spec_.operand_count; ++i) {
      bases_.push_back(writer_.offset(i, coordinates, 0, spec_.kept_rank));
    }
  }

  bool is_same_for_all_steps(int input) const {
    const std::span strides = std::span(spec_.operands[input].strides).subspan(spec_.kept_rank);
    return std::ranges::count(strides, StrideClass::kZero) == std::ssize(strides);
  }

  Fetches fetch_vector(int input, const Register& offset) {
    Pieces pieces;
    writer_.locate(input, offset, vector_axis_, spec_.vector, pieces);
    return writer_.fetch("global", input, pieces);
  }

  // Starts to load the inputs that change from step to step.
  std::vector<Fetches> fetch_step(const Register& step) {
    Registers coordinates;
    const Register first = ptx_.word("mul.lo.s32", step, is_across_ ? 1 : spec_.vector);
    writer_.unravel(first, spec_.kept_rank, spec_.rank, coordinates);
    std::vector<Fetches> fetches(spec_.input_count);
    for (int i = 0; i < spec_.input_count; ++i) {
      if (is_same_for_all_steps(i)) continue;
      fetches[i] =
          fetch_vector(i, writer_.offset(i, coordinates, spec_.kept_rank, spec_.rank, bases_[i]));
    }
    return fetches;
  }

  // A step past the end loads the last one again, and leaves the totals as they are.
  void fold_steps() {
    std::vector<Registers> inputs(spec_.input_count);
    for (int i = 0; i < spec_.input_count; ++i) {
      if (is_same_for_all_steps(i)) inputs[i] = writer_.values_of(i, fetch_vector(i, bases_[i]));
    }
    const Register last = ptx_.word("sub.s32", end_, 1);
    const Register lanes = ptx_.word("shl.b32", 1, lane_bits_);
    ptx_.when(ptx_.test("lt.s32", step_, end_), [&] {
      const std::string loop = ptx_.new_label();
      ptx_.place(loop);
      ptx_.emit(".pragma \"nounroll\"");
      Registers exists;
      std::vector<std::vector<Fetches>> fetches;
      for (int turn = 0; turn < spec_.unroll; ++turn) {
        exists.push_back(ptx_.test("lt.s32", step_, end_));
        fetches.push_back(fetch_step(ptx_.word("min.s32", step_, last)));
        ptx_.emit("add.s32", step_, step_, lanes);
      }
      for (int turn = 0; turn < spec_.unroll; ++turn) {
        for (int i = 0; i < spec_.input_count; ++i) {
          if (!is_same_for_all_steps(i)) inputs[i] = writer_.values_of(i, fetches[turn][i]);
        }
        take_terms(writer_.evaluate(inputs, spec_.vector).front(), exists[turn]);
      }
      ptx_.emit(spell("@", ptx_.test("lt.s32", step_, end_), " bra"), loop);
    });
  }

  void take_terms(const Registers& terms, const Register& exists) {
    for (int i = 0; i < spec_.vector; ++i) {
      ptx_.emit("selp" + bits_, totals_[i], combined(totals_[i], terms[i]), totals_[i], exists);
    }
  }

  // The value in the thread whose number differs by this bit.
  Register exchange(const Register& value, int bit) {
    const auto shuffle = [&](const Register& word) {
      return ptx_.word("shfl.sync.bfly.b32", word, bit, kWarpSize - 1, "0xffffffff");
    };
    if (kind_ == RegisterKind::k32) return shuffle(value);
    const Registers halves = {ptx_.new_register(RegisterKind::k32),
                              ptx_.new_register(RegisterKind::k32)};
    ptx_.emit("mov.b64", as_vector(halves), value);
    return ptx_.compute(kind_, "mov.b64", as_vector({shuffle(halves[0]), shuffle(halves[1])}));
  }

  // Whether threads whose numbers differ in these bits share an item.
  Register are_lane_bits(int bits) {
    return ptx_.test("eq.s32", ptx_.word("and.b32", lane_mask_, bits), bits);
  }

  void combine_within_warps() {
    for (int bit = 1; bit < kWarpSize; bit *= 2) {
      ptx_.when(are_lane_bits(bit), [&] {
        for (const Register& total : totals_) {
          take(total, exchange(total, bit));
        }
      });
    }
  }

  void combine_warps() {
    const int bytes = size_of(type_);
    const int count = static_cast<int>(totals_.size());
    const Register buffer = writer_.allocate_shared(count * kReductionThreads * bytes);
    const Register own = ptx_.word("mad.lo.s32", thread_, bytes, buffer);
    const auto cell = [&](int total, int distance) {
      return memory_operand(own, (total * kReductionThreads + distance) * bytes);
    };
    ptx_.when(ptx_.test("ge.s32", lane_mask_, kWarpSize), [&] {
      for (int i = 0; i < count; ++i) {
        ptx_.emit("st.shared" + bits_, cell(i, 0), totals_[i]);
      }
      ptx_.emit("bar.sync", 0);
      ptx_.when(leads_, [&] {
        for (int distance = kWarpSize; distance < kReductionThreads; distance += kWarpSize) {
          ptx_.when(are_lane_bits(distance), [&] {
            for (int i = 0; i < count; ++i) {
              take(totals_[i], ptx_.compute(kind_, "ld.shared" + bits_, cell(i, distance)));
            }
          });
        }
      });
    });
  }

  void store_results() {
    const int output = spec_.input_count;
    const Register stores = ptx_.compute(RegisterKind::kPredicate, "and.pred", leads_, has_item_);
    ptx_.when(stores, [&] {
      if (spec_.divides) divide_totals();
      const Register part_stride = writer_.parameter(offsetof(ReductionSplit, part_stride));
      const Register offset = ptx_.word("mad.lo.s32", part_, part_stride, bases_[output]);
      Pieces pieces;
      writer_.locate(output, offset, spec_.kept_rank - 1, totals_.size(), pieces);
      writer_.store(output, pieces, totals_, stores);
    });
  }

  void divide_totals() {
    const Register count = writer_.parameter(offsetof(ReductionSplit, divisor));
    const Register divisor =
        convert(TENON_INT64, ptx_.compute(RegisterKind::k64, "cvt.s64.s32", count));
    for (Register& total : totals_) {
      total = writer_.apply(TENON_OP_DIV, type_, type_, total, divisor);
    }
  }

  const KernelSpec& spec_;
  KernelWriter& writer_;
  Ptx& ptx_;
  bool is_across_;
  int vector_axis_;
  tenon_dtype type_;  // Of the totals.
  RegisterKind kind_;
  std::string bits_;

  Register thread_, part_, lane_bits_, lane_mask_;
  Register leads_;  // Whether the thread is the first lane of its item.
  Register has_item_;
  Register step_, end_;
  Registers bases_;  // Each operand's offset at the item's first term.
  Registers totals_;
};

}  // namespace

void write_reduction(const KernelSpec& spec, KernelWriter& writer) {
  ReductionWriter(spec, writer).write();
}

}  // namespace tenon::cuda
