// The precompiled kernels for reductions of elementwise programs, of any strides. They serve until
// a generated one is compiled, so they keep to its order (see map_reduce.hpp). For programs of
// floats and bools the quad interpreter computes eight terms at a time, and for the rest the scalar
// interpreter computes one.
#include "backends/cuda_plugin/kernels/combine.cuh"
#include "backends/cuda_plugin/kernels/elementwise/quad_interpreter.cuh"
#include "backends/cuda_plugin/kernels/elementwise/scalar_interpreter.cuh"
#include "backends/cuda_plugin/kernels/reduce/map_reduce.hpp"

namespace tenon::cuda {
namespace {

// One thread's item and steps.
struct ReductionShare {
  __device__ explicit ReductionShare(const MapReduceParams& params) : p(params) {
    const ReductionSplit& split = p.split;
    const auto [block, own_part] = split.parts.divide(blockIdx.x);
    const int item_bits = kReductionThreadBits - split.lane_bits;
    const int lane_part = threadIdx.x & split.lane_mask;
    const int item_part = threadIdx.x - lane_part;
    const int item =
        (block << item_bits) + (p.is_across ? item_part : item_part >> split.lane_bits);
    const bool has_item = item < split.items;
    first_output = p.is_across ? item * p.vector : item;
    stores = has_item && lane_part == 0;
    part = own_part;
    first = part * split.part_size + (p.is_across ? lane_part >> item_bits : lane_part);
    end = has_item ? min((part + 1) * split.part_size, split.steps) : 0;
  }

  __device__ int lanes() const { return 1 << p.split.lane_bits; }
  __device__ bool are_lane_bits(int bits) const { return (p.split.lane_mask & bits) == bits; }

  // An operand's offset is the sum of these three, the last once for each place in the vector.
  __device__ int item_offset(int operand) const { return p.kept.offset(first_output, operand); }
  __device__ int step_offset(int operand, int step) const {
    return p.reduced.offset(p.is_across ? step : step * p.vector, operand);
  }
  __device__ int place_stride(int operand) const {
    const auto& along = p.is_across ? p.kept : p.reduced;
    return along.axes[along.rank - 1].strides[operand];
  }

  const MapReduceParams& p;
  int first_output;
  bool stores;
  int part;
  int first, end;
};

// A thread's total for each place in its vector.
template <class T>
class Totals {
 public:
  __device__ explicit Totals(const ReductionShare& share) : share_(share), p_(share.p) {
    for (T& total : totals_)
      total = identity<T>(p_.combiner);
  }

  __device__ void take(int place, T next) {
    totals_[place] = backend::combine(p_.combiner, totals_[place], next);
  }

  // Combines the totals of the item's lanes, and stores the results. The whole block must call it.
  __device__ void finish() {
    if (!p_.is_across) {
      for_places(p_.vector, [&](int place) {
        if (place > 0) take(0, totals_[place]);
      });
    }
    const int count = p_.is_across ? p_.vector : 1;
#pragma unroll 1
    for (int bit = 1; bit < kWarpSize; bit *= 2) {
      if (!share_.are_lane_bits(bit)) continue;
      for_places(count,
                 [&](int place) { take(place, __shfl_xor_sync(kFullMask, totals_[place], bit)); });
    }
    T* const own = shared_memory<T>() + threadIdx.x;
    __syncthreads();  // The interpreter's slots lay there.
    for_places(count, [&](int place) { own[place * kReductionThreads] = totals_[place]; });
    __syncthreads();
    if (!share_.stores) return;
#pragma unroll 1
    for (int place = 0; place < count; ++place) {
      write(own + place * kReductionThreads, place);
    }
  }

 private:
  template <class Visit>
  __device__ static void for_places(int count, Visit visit) {
#pragma unroll
    for (int place = 0; place < kMostReductionVector; ++place) {
      if (place < count) visit(place);
    }
  }

  // `totals` has those of this thread and the ones after it.
  __device__ void write(const T* totals, int place) const {
    T total = totals[0];
#pragma unroll
    for (int distance = kWarpSize; distance < kReductionThreads; distance += kWarpSize) {
      if (share_.are_lane_bits(distance))
        total = backend::combine(p_.combiner, total, totals[distance]);
    }
    if (std::is_floating_point_v<T> && p_.split.divisor != 0)
      total /= static_cast<T>(p_.split.divisor);
    const int y = p_.input_count;
    const int offset = share_.item_offset(y) + place * share_.place_stride(y);
    store<T>(p_.operands[y], offset + share_.part * p_.split.part_stride, total);
  }

  const ReductionShare& share_;
  const MapReduceParams& p_;
  T totals_[kMostReductionVector];
};

constexpr int kTermQuads = kMostReductionVector / kQuad;

// What the quad interpreter loads in one run: the vectors of as many steps as fill its values.
struct FloatTerms {
  using Values = ThreadValues<float, kTermQuads>;

  __device__ int step_of(int term) const {
    return first_step + (term >> (__ffs(share.p.vector) - 1)) * share.lanes();
  }

  // A step past the end loads the last one again.
  __device__ void load(int operand, Values& values) const {
    const int base = share.item_offset(operand);
    const int stride = share.place_stride(operand);
    int offsets[kMostReductionVector];
#pragma unroll
    for (int i = 0; i < kMostReductionVector; ++i) {
      const bool starts_vector = (i & (share.p.vector - 1)) == 0;
      offsets[i] = starts_vector ? base + share.step_offset(operand, min(step_of(i), share.end - 1))
                                 : offsets[max(i - 1, 0)] + stride;
    }
    const Elements& from = share.p.operands[operand];
    with_stored_type<float>(from.dtype, [&](auto type) {
#pragma unroll
      for (int i = 0; i < kMostReductionVector; ++i) {
        values[i] = static_cast<float>(element<decltype(type)>(from, offsets[i]));
      }
    });
  }

  // The terms stay in the interpreter's accumulator.
  __device__ void store(int /*operand*/, const Values& /*values*/) const {}

  template <int kVector>
  __device__ void add_to(Totals<float>& totals, const Values& values) const {
    if constexpr (kVector > 1) {
      if (share.p.vector < kVector) return add_to<kVector / 2>(totals, values);
    }
#pragma unroll
    for (int i = 0; i < kMostReductionVector; ++i) {
      if (step_of(i) < share.end) totals.take(i % kVector, values[i]);
    }
  }

  const ReductionShare& share;
  int first_step;
};

__global__ void __launch_bounds__(kReductionThreads, 4)
    map_reduce_floats(const __grid_constant__ MapReduceParams p) {
  const ReductionShare share(p);
  Totals<float> totals(share);
  grid_dependency_sync();
  FloatTerms terms{share, share.first};
#pragma unroll 1
  for (; terms.first_step < share.end; terms.first_step = terms.step_of(kMostReductionVector)) {
    QuadInterpreter<float, kTermQuads, FloatTerms> interpreter(p.quad_bytecode, terms);
    interpreter.run();
    terms.add_to<kMostReductionVector>(totals, interpreter.accumulator());
  }
  totals.finish();
}

// Where the scalar interpreter finds one term.
struct ScalarTerm {
  __device__ const Elements& operand(int i) const { return share.p.operands[i]; }
  __device__ int64_t offset(int i) const {
    return share.item_offset(i) + share.step_offset(i, step) + place * share.place_stride(i);
  }

  const ReductionShare& share;
  int step, place;
};

// Out of line, so that all types and places share one copy of the interpreter.
__device__ __noinline__ uint64_t bits_of_term(const ScalarTerm& term) {
  const MapReduceParams& p = term.share.p;
  ScalarInterpreter interpreter(p.scalar_bytecode, p.instruction_count, term);
  return interpreter.evaluate(shared_memory<uint64_t>());
}

template <class T>
__device__ void reduce_scalar_terms(const ReductionShare& share) {
  Totals<T> totals(share);
#pragma unroll 1
  for (int step = share.first; step < share.end; step += share.lanes()) {
#pragma unroll
    for (int place = 0; place < kMostReductionVector; ++place) {
      if (place < share.p.vector)
        totals.take(place, value_of<T>(bits_of_term({share, step, place})));
    }
  }
  totals.finish();
}

__global__ void __launch_bounds__(kReductionThreads, 4)
    map_reduce_scalars(const __grid_constant__ MapReduceParams p) {
  const ReductionShare share(p);
  grid_dependency_sync();
  switch (p.total_type) {
    case TENON_FLOAT32: return reduce_scalar_terms<float>(share);
    case TENON_FLOAT64: return reduce_scalar_terms<double>(share);
    case TENON_UINT64: return reduce_scalar_terms<uint64_t>(share);
    default: return reduce_scalar_terms<int64_t>(share);
  }
}

}  // namespace

Kernel map_reduce_floats_kernel() {
  return address_of(map_reduce_floats);
}

Kernel map_reduce_scalars_kernel() {
  return address_of(map_reduce_scalars);
}

}  // namespace tenon::cuda
