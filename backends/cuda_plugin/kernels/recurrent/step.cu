// One step of a recurrent layer, its product and its gates in one launch. It is chosen when the
// weights are too large for the persistent kernel. The state passes through workspace, and a launch
// loads its weights while the one before still runs.
//
// A block takes one chunk of hidden units for some sequences. The warps of a team divide the depth,
// and their partial sums meet in shared memory, where each of the first warps finishes an octet.
#include "backends/cuda_plugin/kernels/recurrent/gate_products.cuh"

namespace tenon::cuda {
namespace {

template <class Element>
class StepBlock {
 public:
  __device__ explicit StepBlock(const StepRecurrenceParams& params)
      : params_(params), p_(params.operands), split_(params.split) {
    const int chunks = params.padded_units / Products::kUnits;
    const int directions = p_.shape.directions;
    const int group = blockIdx.x / chunks;
    unit_ = blockIdx.x % chunks * Products::kUnits + Products::unit();
    direction_ = group % directions;
    part_ = warp_index() % split_.parts;
    const int team = warp_index() / split_.parts;
    first_row_ = group / directions * split_.rows() + team * split_.octets * kSequenceOctet;
    rows_ = min(split_.octets * kSequenceOctet, static_cast<int>(p_.shape.batch) - first_row_);
  }

  __device__ void run() {
    launch_dependents_early();
    if (params_.turn < 0) return store_first_states();
    if (!p_.has_constant_weights) grid_dependency_sync();
    int first_slice = part_ * kStepSlices;
    load_weights(first_slice);
    grid_dependency_sync();
    stage_factors(first_slice);
    Cell cells[kCells];
    for_each_cell([&](int i, const Place& at) {
      cells[i].start(p_, at, params_.turn / p_.shape.phases(), load_state(at));
    });

#pragma unroll 1
    for (bool is_first = true;; is_first = false) {
      multiply(is_first);
      first_slice += split_.parts * kStepSlices;
      if (first_slice * kSliceDepth >= params_.padded_units) break;
      stage_factors(first_slice);
      load_weights(first_slice);
    }
    __syncthreads();
    for_each_cell([&](int i, const Place& at) { finish(cells[i], i, at); });
  }

 private:
  using Products = GateProducts<Element>;
  using Cell = RecurrentCell<Element>;
  using Place = typename Cell::Place;
  using State = typename Cell::State;
  static constexpr int kCells = Products::kCells;
  static constexpr int kPitch = StepRecurrence::pitch(sizeof(Element));

  // The cells of the octet that this warp finishes, with those of the padding units.
  template <class Visit>
  __device__ void for_each_cell(Visit visit) const {
#pragma unroll
    for (int i = 0; i < kCells; ++i) {
      const int row = part_ * kSequenceOctet + Products::row(i);
      if (row < rows_) visit(i, Place{direction_, first_row_ + row, unit_, unit_ < p_.shape.units});
    }
  }

  __device__ int64_t offset(int row, int unit) const {
    return (direction_ * p_.shape.batch + row) * params_.padded_units + unit;
  }

  // It bypasses L1, which may hold the state of an earlier step.
  __device__ State load_state(const Place& at) const {
    const float2 state = __ldcg(static_cast<float2*>(params_.states) + offset(at.row, at.unit));
    return {state.x, state.y};
  }

  __device__ void store_state(const Place& at, const State& state, float factor) const {
    static_cast<State*>(params_.states)[offset(at.row, at.unit)] = state;
    static_cast<Element*>(params_.next_factors)[offset(at.row, at.unit)] = factor;
  }

  __device__ void store_first_states() const {
    grid_dependency_sync();
    for_each_cell([&](int /*i*/, const Place& at) {
      const State state = Cell::first_state(p_, at);
      store_state(at, state, state.hidden);
    });
  }

  __device__ char* staging(int warp) const {
    return shared_memory<char>() + warp * split_.warp_bytes(sizeof(Element));
  }
  __device__ float4& partial_sums(int warp, int octet, int cell) const {
    auto* const all =
        reinterpret_cast<float4*>(staging(warp) + split_.sums_offset(sizeof(Element)));
    return all[(octet * kCells + cell) * kWarpSize + lane_index()];
  }

  __device__ void load_weights(int first_slice) {
#pragma unroll
    for (int slice = 0; slice < kStepSlices; ++slice) {
      weights_[slice] = Products::load_slice(p_, direction_, unit_, first_slice + slice);
    }
  }

  __device__ void stage_factors(int first_slice) const {
    constexpr int kChunksPerRow = kStepSlices * Products::kLanesPerUnit;
    const int chunk = lane_index() % kChunksPerRow;
    const int depth = first_slice * kSliceDepth + chunk * Products::kUnits;
    const int bytes = depth < params_.padded_units ? kChunkBytes : 0;
    const Element* const source =
        static_cast<const Element*>(params_.factors) + offset(first_row_, bytes > 0 ? depth : 0);
    const uint32_t target = shared_address(staging(warp_index())) + chunk * kChunkBytes;
    for (int row = lane_index() / kChunksPerRow; row < rows_; row += kWarpSize / kChunksPerRow) {
      cp_async(target + row * kPitch,
               reinterpret_cast<const char*>(source + row * params_.padded_units), bytes);
    }
    cp_async_commit();
  }

  __device__ void multiply(bool is_first) const {
    constexpr int kRowsAtOnce = 4;
    const auto for_each_slice = [&](auto visit) {
#pragma unroll
      for (int slice = 0; slice < kStepSlices; ++slice) {
        visit(weights_[slice], slice);
      }
    };
    cp_async_wait<0>();
    __syncwarp();
#pragma unroll 1
    for (int first = 0; first < rows_; first += kSequenceOctet) {
      typename Products::Sums sums = {};
      Products::template add<kRowsAtOnce>(sums, staging(warp_index()) + first * kPitch, kPitch,
                                          min(rows_ - first, kSequenceOctet), for_each_slice);
#pragma unroll
      for (int i = 0; i < kCells; ++i) {
        float4& kept = partial_sums(warp_index(), first / kSequenceOctet, i);
        if (!is_first) add_to(sums[i], kept);
        kept = {sums[i][0], sums[i][1], sums[i][2], sums[i][3]};
      }
    }
    __syncwarp();
  }

  __device__ static void add_to(GateSums& sums, float4 terms) {
    sums[0] += terms.x;
    sums[1] += terms.y;
    sums[2] += terms.z;
    sums[3] += terms.w;
  }

  __device__ void finish(Cell& cell, int index, const Place& at) const {
    GateSums total = {};
    for (int part = 0; part < split_.parts; ++part) {
      add_to(total, partial_sums(warp_index() - part_ + part, part_, index));
    }
    const int phases = p_.shape.phases();
    const int phase = params_.turn % phases;
    const float factor = cell.advance(p_.shape.cell, phase, total);
    store_state(at, cell.state, factor);
    if (phase == phases - 1) cell.store_output();
    if (params_.turn == p_.shape.steps * phases - 1) cell.store_last_state(p_, at);
  }

  const StepRecurrenceParams& params_;
  const RecurrentOperands& p_;
  const StepRecurrence& split_;
  int direction_, unit_, part_;
  int first_row_, rows_;  // Of the warp's team, which may have none.
  WeightSlice weights_[kStepSlices];
};

template <class Element>
__global__ void __launch_bounds__(kStepWarps* kWarpSize, 2)
    step_recurrence(const __grid_constant__ StepRecurrenceParams p) {
  if constexpr (GateProducts<Element>::kIsCompiled) StepBlock<Element>(p).run();
}

}  // namespace

Kernel step_recurrence_kernel(tenon_dtype dtype) {
  return for_float_type(dtype,
                        [](auto type) { return address_of(step_recurrence<decltype(type)>); });
}

}  // namespace tenon::cuda
