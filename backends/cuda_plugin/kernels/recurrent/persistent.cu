// All the steps of a recurrent layer in one launch, with the weights resident in registers and
// shared memory. It is chosen when one block, or on Hopper one cluster, can hold a direction's
// weights: up to 832 units of 16 bits or 512 of float32, in 16 blocks.
//
// A cluster takes up to eight sequences of one direction, and each of its warps one chunk of the
// hidden units. After each product a warp sends its new states to every block's shared memory,
// where an mbarrier counts the bytes. Blocks wait only for their own cluster, which the hardware
// runs together, so other work on the GPU cannot deadlock them.
#include "backends/cuda_plugin/kernels/gemm/tma.cuh"
#include "backends/cuda_plugin/kernels/recurrent/gate_products.cuh"

namespace tenon::cuda {
namespace {

template <class Element, int kRegisterSlices>
class PersistentBlock {
 public:
  __device__ explicit PersistentBlock(const PersistentRecurrenceParams& params)
      : p_(params.operands), split_(params.split) {
    const int cluster = blockIdx.x / split_.blocks;
    const int directions = p_.shape.directions;
    direction_ = cluster % directions;
    first_row_ = cluster / directions * split_.rows;
    rows_ = min(split_.rows, static_cast<int>(p_.shape.batch) - first_row_);
    chunk_ = blockIdx.x % split_.blocks * split_.warps + warp_index();
  }

  __device__ void run() {
    if (!p_.has_constant_weights) grid_dependency_sync();
    load_weights();
    grid_dependency_sync();
    start();
    const int steps = p_.shape.steps;
    const int sign = p_.shape.is_reversed(direction_) ? -1 : 1;
#pragma unroll 1
    for (int turn = 0, step = 0;; ++turn) {
      const int phase = turn & (p_.shape.phases() - 1);
      const bool ends_step = phase == p_.shape.phases() - 1;
      typename Products::Sums sums = {};
      multiply(sums, hidden(turn));
      float factors[kCells] = {};
      for_each_cell(
          [&](Cell& cell, int i) { factors[i] = cell.advance(p_.shape.cell, phase, sums[i]); });
      if (ends_step && ++step == steps) break;
      send(factors, turn + 1);
      // The traffic with global memory overlaps the exchange.
      for_each_cell([&](Cell& cell, int /*i*/) {
        if (!ends_step) return;
        cell.store_output();
        cell.move_on(p_, sign);
        if (step < steps - kStepsAhead) cell.prefetch_inputs(p_, sign * kStepsAhead);
      });
      receive(turn + 1);
    }
    for_each_cell([&](Cell& cell, int i) {
      cell.store_output();
      cell.store_last_state(p_, place(i));
    });
  }

 private:
  using Products = GateProducts<Element>;
  using Cell = RecurrentCell<Element>;
  static constexpr int kCells = Products::kCells;
  static constexpr int kStepsAhead = 4;
  static constexpr bool kHasSharedSlices = kRegisterSlices == most_register_slices(sizeof(Element));

  __device__ bool is_cluster() const {
    return kArchitecture >= kHopper && split_.blocks > 1;
  }
  __device__ int unit() const {
    return chunk_ * Products::kUnits + Products::unit();
  }

  __device__ typename Cell::Place place(int cell) const {
    const int row = Products::row(cell);
    return {direction_, first_row_ + row, unit(), row < rows_ && unit() < p_.shape.units};
  }

  // Leaves out the cells for which no lane has a sequence.
  template <class Visit>
  __device__ void for_each_cell(Visit visit) {
#pragma unroll
    for (int i = 0; i < kCells; ++i) {
      if (i == 0 || i * Products::kLanesPerUnit < rows_) visit(cells_[i], i);
    }
  }

  // Two buffers are enough: a warp can send for turn t + 2 only after it has heard from every warp
  // for turn t + 1, by when they have all read turn t.
  __device__ char* hidden(int turn) const {
    return shared_memory<char>() + split_.hidden_offset() +
           (turn & 1) * kSequenceOctet * split_.pitch;
  }
  __device__ static Mbarrier& barrier(int turn) {
    return shared_memory<Mbarrier>()[turn & 1];
  }

  __device__ uint4& shared_weights(int slice, int chunk) const {
    uint4* const all = reinterpret_cast<uint4*>(shared_memory<char>() + split_.weights_offset());
    const int own = warp_index() * split_.shared_slices + slice;
    return all[(own * backend::kMostGates + chunk) * kWarpSize + lane_index()];
  }

  __device__ void load_weights() {
#pragma unroll 1
    for (int slice = 0; kHasSharedSlices && slice < split_.shared_slices; ++slice) {
      const WeightSlice weights =
          Products::load_slice(p_, direction_, unit(), kRegisterSlices + slice);
#pragma unroll
      for (int i = 0; i < backend::kMostGates; ++i) {
        shared_weights(slice, i) = weights.chunks[i];
      }
    }
#pragma unroll
    for (int slice = 0; slice < kRegisterSlices; ++slice) {
      weights_[slice] = Products::load_slice(p_, direction_, unit(), slice);
    }
  }

  // Fills the buffers with the initial state and with zeros, and starts the cells.
  __device__ void start() {
    const int width = split_.pitch / sizeof(Element);
#pragma unroll 1
    for (int i = threadIdx.x; i < rows_ * width; i += blockDim.x) {
      const int unit = i % width;
      reinterpret_cast<Element*>(hidden(0))[i] =
          unit < p_.shape.units
              ? load_unit(p_.first_hidden, first_row_ + i / width, direction_, unit)
              : 0.0F;
      reinterpret_cast<Element*>(hidden(1))[i] = 0.0F;
    }
    for_each_cell(
        [&](Cell& cell, int i) { cell.start(p_, place(i), 0, Cell::first_state(p_, place(i))); });
    if (!is_cluster()) return __syncthreads();
    if constexpr (kArchitecture >= kHopper) {
      if (threadIdx.x < 2) barrier(threadIdx.x).initialise(1);
      cluster_sync();
    }
  }

  __device__ void multiply(typename Products::Sums& sums, const char* factors) const {
    constexpr int kRowsAtOnce = 2;
    Products::template add<kRowsAtOnce>(sums, factors, split_.pitch, rows_, [&](auto visit) {
#pragma unroll
      for (int slice = 0; slice < kRegisterSlices; ++slice) {
        visit(weights_[slice], slice);
      }
#pragma unroll 1
      for (int slice = 0; kHasSharedSlices && slice < split_.shared_slices; ++slice) {
        visit({shared_weights(slice, 0), shared_weights(slice, 1), shared_weights(slice, 2),
               shared_weights(slice, 3)},
              kRegisterSlices + slice);
      }
    });
  }

  // Puts the warp's factors into rows that are `pitch` bytes apart.
  __device__ static void put(const float (&factors)[kCells], char* rows, int pitch) {
#pragma unroll
    for (int i = 0; i < kCells; ++i) {
      reinterpret_cast<Element*>(rows + Products::row(i) * pitch)[Products::unit()] = factors[i];
    }
  }

  __device__ void send(const float (&factors)[kCells], int turn) const {
    char* const target = hidden(turn) + chunk_ * kChunkBytes;
    if (!is_cluster()) return put(factors, target, split_.pitch);
    if constexpr (kArchitecture >= kHopper) {
      char* const outgoing = shared_memory<char>() + split_.outgoing_offset() +
                             warp_index() * kSequenceOctet * kChunkBytes;
      put(factors, outgoing, kChunkBytes);
      __syncwarp();
      const int block = lane_index() & (split_.lanes_per_row - 1);
      const int shift = __ffs(split_.lanes_per_row) - 1;
#pragma unroll 1
      for (int row = lane_index() >> shift; row < rows_ && block < split_.blocks;
           row += kWarpSize >> shift) {
        st_async(block, target + row * split_.pitch, reinterpret_cast<uint4*>(outgoing)[row],
                 barrier(turn));
      }
      if (threadIdx.x == 0) {
        barrier(turn).arrive_expect_tx(split_.blocks * split_.warps * rows_ * kChunkBytes);
      }
    }
  }

  __device__ void receive(int turn) const {
    if (!is_cluster()) return __syncthreads();
    if constexpr (kArchitecture >= kHopper) {
      barrier(turn).wait((turn - 1) >> 1);  // Turn 0 was not sent.
      __syncwarp();
    }
  }

  const RecurrentOperands& p_;
  const PersistentRecurrence& split_;
  int direction_, first_row_, rows_;
  int chunk_;  // The warp's, among the hidden units.
  WeightSlice weights_[kRegisterSlices];
  Cell cells_[kCells];
};

template <class Element, int kRegisterSlices>
__global__ void __launch_bounds__(most_recurrent_warps(kRegisterSlices) * kWarpSize, 1)
    persistent_recurrence(const __grid_constant__ PersistentRecurrenceParams p) {
  if constexpr (GateProducts<Element>::kIsCompiled) {
    PersistentBlock<Element, kRegisterSlices>(p).run();
  }
}

}  // namespace

Kernel persistent_recurrence_kernel(tenon_dtype dtype, int register_slices) {
  return for_float_type(dtype, [&](auto type) {
    using Element = decltype(type);
    return for_least_size<1, 2, 4, 8, most_register_slices(sizeof(Element))>(
        register_slices, [](auto slices) {
          return address_of(persistent_recurrence<Element, decltype(slices)::value>);
        });
  });
}

}  // namespace tenon::cuda
