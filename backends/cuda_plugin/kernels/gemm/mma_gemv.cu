// The tensor-core GEMV: y = activation(x b + bias + residual) for up to 8 rows of float16 or
// bfloat16, where the time goes on reading b once. It can also RMS-normalise x first, and compute
// two such products and multiply their results, so that a gated feed-forward layer begins with one
// kernel in place of four.
//
// A tile is 16 columns of b, the A operand of mma.sync. A block holds all of x in shared memory,
// and takes one tile after another. Its warps take slabs of K in turn, each through a cp.async
// pipeline of its own that runs on across tiles, and add up their sums at the end of each tile.
// Constant weights start to arrive while earlier kernels are still running.
#include "backends/cuda_plugin/kernels/epilogue.cuh"
#include "backends/cuda_plugin/kernels/gemm/instructions.cuh"
#include "backends/cuda_plugin/kernels/gemm/mma_gemv.hpp"

namespace tenon::cuda {
namespace {

constexpr int kChunksPerSlab = kSlabBytes / kChunkBytes;

// The column of b that is number 0 to 15 of a tile.
__device__ int column_of(const MmaGemvParams& p, int tile, int own_column) {
  if (p.gated.data == nullptr) return tile * kGemvColumns + own_column;
  return tile * kGemvHalfColumns + own_column % kGemvHalfColumns;
}

// Adds up one float of each warp. No load depends on a branch, so they all overlap.
__device__ float sum_over_warps(const float* first, int stride, int warps) {
  float sum = 0;
#pragma unroll
  for (int warp = 0; warp < kMostGemvWarps; ++warp) {
    const float term = first[min(warp, warps - 1) * stride];
    sum += warp < warps ? term : 0;
  }
  return sum;
}

// The epilogue of the one result of a tile that a thread finishes, if it is among the first.
// Making it touches no tensor, so that can be done before grid_dependency_sync.
template <class Element>
class GemvResult {
 public:
  __device__ GemvResult(const MmaGemvParams& p, int tile) {
    const int row = threadIdx.x / kGemvColumns;
    const int half = threadIdx.x % kGemvColumns / kGemvHalfColumns;
    const int64_t column = column_of(p, tile, threadIdx.x % kGemvColumns);
    const GemmOutput& output = p.halves[half].output;
    const bool exists = row < p.shape.rows && column < p.n;
    const auto locate = [&](const Quads& operand, int64_t pitch) {
      const int bytes = operand.dtype == TENON_FLOAT32 ? sizeof(float) : sizeof(Element);
      char* const address =
          static_cast<char*>(operand.data) + (row * pitch + column * operand.step) * bytes;
      return Elements{exists && operand.data != nullptr ? address : nullptr, operand.dtype};
    };
    bias_ = locate(output.bias, 0);
    residual_ = locate(output.residual, output.residual_pitch);
    y_ = locate(output.y, output.y_pitch);
    epilogue_ = &output.epilogue;
    if (exists && half == 0 && p.gated.data != nullptr) {
      gated_ = reinterpret_cast<Element*>(p.gated.data + row * p.gated.pitch) + column;
    }
  }

  __device__ void load_addends() {
    if (bias_.data != nullptr) bias_value_ = load<float>(bias_, 0);
    if (residual_.data != nullptr) residual_value_ = load<float>(residual_, 0);
  }

  // Every lane of the warp must call it.
  __device__ void write(float sum) const {
    float result = sum + bias_value_ + residual_value_;
    with_fast_activation(*epilogue_, [&](auto activate) { result = activate(result); });
    if (y_.data != nullptr) store(y_, 0, result);
    const auto rounded = static_cast<float>(static_cast<Element>(result));
    const float other_half = __shfl_xor_sync(kFullMask, rounded, kGemvHalfColumns);
    if (gated_ != nullptr) *gated_ = rounded * other_half;
  }

 private:
  Elements bias_, residual_, y_;
  Element* gated_ = nullptr;
  const tenon_epilogue* epilogue_;
  float bias_value_ = 0, residual_value_ = 0;
};

template <class Element>
class GemvBlock {
 public:
  // The shuffle keeps the compiler from working the address out again, slowly, at each use.
  __device__ explicit GemvBlock(const MmaGemvParams& params)
      : p_(params), next_tile_(blockIdx.x), next_slab_(warp_index()) {
    const uint32_t shared = __shfl_sync(kFullMask, shared_address(shared_memory<char>()), 0);
    stages_ = shared + warp_index() * p_.shape.warp_bytes();
    rows_ = shared + p_.shape.warps * p_.shape.warp_bytes();
    sums_ = norm_weight_address() + p_.shape.norm_weight_bytes;
  }

  __device__ void run() {
    launch_dependents_early();
    if (p_.has_constant_weights) fill_pipeline();
    load_norm_weight();
    GemvResult<Element> result(p_, blockIdx.x);
    prefetch_params(p_);
    grid_dependency_sync();
    for (int row = 0; row < p_.shape.rows; ++row) {
      load_row(row, p_.x.data + row * p_.x.pitch);
    }
    if (__builtin_expect(!p_.has_constant_weights, false)) fill_pipeline();
    cp_async_commit();
    result.load_addends();
    cp_async_wait<0>();
    if (p_.norm.y.data != nullptr) normalize_rows();
    __syncthreads();

    // The sums alternate between two buffers, so that one barrier for each tile is enough.
    const int results = p_.shape.results();
    for (int tile = blockIdx.x, buffer = 0;; buffer ^= 1) {
      float* const sums = in_shared<float>(sums_) + buffer * p_.shape.warps * results;
      multiply(sums + warp_index() * results);
      __syncthreads();
      if (warp_index() * kWarpSize < results) {
        const int own = min(static_cast<int>(threadIdx.x), results - 1);
        result.write(sum_over_warps(sums + own, results, p_.shape.warps));
      }
      tile += gridDim.x;
      if (tile >= p_.tiles) return;
      if (warp_index() * kWarpSize >= results) continue;
      result = GemvResult<Element>(p_, tile);
      result.load_addends();
    }
  }

 private:
  static constexpr int kColumnsPerPass = kWarpSize / kChunksPerSlab;
  static constexpr int kPairsPerChunk = kChunkBytes / sizeof(uint32_t);

  struct alignas(kChunkBytes) Chunk {
    uint32_t pairs[kPairsPerChunk];
  };

  template <class T>
  __device__ static T* in_shared(uint32_t address) {
    return static_cast<T*>(__cvta_shared_to_generic(address));
  }
  __device__ uint32_t stage_address(int stage) const {
    return stages_ + stage * kGemvColumns * kSlabPitch;
  }
  __device__ uint32_t chunk_address(int row, int chunk) const {
    return rows_ + row * p_.shape.row_pitch() + chunk * kChunkBytes;
  }
  __device__ uint32_t norm_weight_address() const { return chunk_address(p_.shape.rows, 0); }
  __device__ int row_bytes() const { return p_.k * sizeof(Element); }

  // Starts to copy a row of K elements to shared memory, padded with zeros to whole slabs.
  __device__ void load_row(int row, const char* source) const {
    for (int chunk = threadIdx.x; chunk < p_.shape.slabs * kChunksPerSlab; chunk += blockDim.x) {
      const int byte = chunk * kChunkBytes;
      cp_async(chunk_address(row, chunk), source + byte,
               count_before(row_bytes(), byte, kChunkBytes));
    }
  }

  __device__ void load_norm_weight() const {
    const char* const source = static_cast<const char*>(p_.norm.weight.data);
    for (int byte = threadIdx.x * kChunkBytes; byte < p_.shape.norm_weight_bytes;
         byte += blockDim.x * kChunkBytes) {
      cp_async(norm_weight_address() + byte, source + byte, kChunkBytes);
    }
  }

  // Starts to copy the warp's next slab, as a group of its own. The weights are read once, so they
  // should not push the activations and the caches of attention out of L2.
  __device__ void load_next_slab(int stage) {
    if (next_tile_ < p_.tiles && next_slab_ < p_.shape.slabs) {
      const int own_byte = lane_index() % kChunksPerSlab * kChunkBytes;
      const int byte = next_slab_ * kSlabBytes + own_byte;
      const int bytes = count_before(row_bytes(), byte, kChunkBytes);
#pragma unroll
      for (int first = 0; first < kGemvColumns; first += kColumnsPerPass) {
        const int own_column = first + lane_index() / kChunksPerSlab;
        const PitchedRows& columns = p_.halves[first / kGemvHalfColumns].columns;
        // A column past the end of b repeats the last, and its result is dropped.
        const int column = min(column_of(p_, next_tile_, own_column), p_.n - 1);
        cp_async(stage_address(stage) + own_column * kSlabPitch + own_byte,
                 columns.data + column * columns.pitch + byte, bytes,
                 kCanHintCpAsync ? CacheHint::kEvictFirst : CacheHint::kNormal);
      }
      next_slab_ += p_.shape.warps;
      if (next_slab_ >= p_.shape.slabs) {
        next_slab_ = warp_index();
        next_tile_ += gridDim.x;
      }
    }
    cp_async_commit();
  }

  __device__ void fill_pipeline() {
    for (int stage = 0; stage < p_.shape.stages; ++stage) {
      load_next_slab(stage);
    }
  }

  __device__ void wait_for_oldest_slab() const {
    static_assert(kMostGemvStages == 3);
    if (p_.shape.stages == 1) cp_async_wait<0>();
    if (p_.shape.stages == 2) cp_async_wait<1>();
    cp_async_wait<2>();
    __syncwarp();
  }

  // Normalises x in shared memory. A thread takes the chunks that it copied there itself, so no
  // barrier need come first. Every block does this, and the first also stores the result.
  __device__ void normalize_rows() const {
    float* const warp_squares = in_shared<float>(sums_);  // As [row][warp].
    const int chunks = row_bytes() / kChunkBytes;
#pragma unroll 1
    for (int row = 0; row < p_.shape.rows; ++row) {
      float2 squares{};
      for (int chunk = threadIdx.x; chunk < chunks; chunk += blockDim.x) {
        const Chunk values = *in_shared<Chunk>(chunk_address(row, chunk));
        for (const uint32_t pair : values.pairs) {
          const float2 x = unpack_pair<Element>(pair);
          squares = {squares.x + x.x * x.x, squares.y + x.y * x.y};
        }
      }
      const float total = warp_sum(kWarpSize, squares.x + squares.y);
      if (lane_index() == 0) warp_squares[row * kMostGemvWarps + warp_index()] = total;
    }
    __syncthreads();
#pragma unroll 1
    for (int row = 0; row < p_.shape.rows; ++row) {
      const float squares = sum_over_warps(warp_squares + row * kMostGemvWarps, 1, p_.shape.warps);
      const float scale = rsqrtf(squares * p_.norm.inverse_length + p_.norm.epsilon);
      for (int chunk = threadIdx.x; chunk < chunks; chunk += blockDim.x) {
        scale_chunk(row, chunk, scale);
      }
    }
  }

  __device__ float2 norm_weight_pair(int pair) const {
    if (p_.norm.weight.data == nullptr) return {1, 1};
    if (p_.norm.weight.dtype == TENON_FLOAT32)
      return in_shared<float2>(norm_weight_address())[pair];
    return unpack_pair<Element>(in_shared<uint32_t>(norm_weight_address())[pair]);
  }

  __device__ void scale_chunk(int row, int chunk, float scale) const {
    const GemvNorm& norm = p_.norm;
    Chunk values = *in_shared<Chunk>(chunk_address(row, chunk));
#pragma unroll
    for (int i = 0; i < kPairsPerChunk; ++i) {
      const float2 x = unpack_pair<Element>(values.pairs[i]);
      const float2 weight = norm_weight_pair(chunk * kPairsPerChunk + i);
      values.pairs[i] = pack_pair<Element>(x.x * scale * weight.x, x.y * scale * weight.y);
    }
    *in_shared<Chunk>(chunk_address(row, chunk)) = values;
    char* const target = norm.y.data + row * norm.y.pitch + chunk * kChunkBytes;
    const bool is_overwritten = target >= norm.overwritten_begin && target < norm.overwritten_end;
    if (blockIdx.x == 0 && !is_overwritten) *reinterpret_cast<Chunk*>(target) = values;
  }

  // Leaves the warp's sums for the next tile, as [row][column].
  __device__ void multiply(float* sums) {
    // Rows that x lacks repeat its last, and their results are dropped.
    const int own_row = min(lane_index() % kMostGemvRows, p_.shape.rows - 1);
    const uint32_t x = chunk_address(own_row, lane_index() / kMostGemvRows);
    const int weight_offset = a_coord().row * kSlabPitch + a_coord().chunk * kChunkBytes;
    Accumulators even = {}, odd = {};  // Two chains of mma, which overlap.
    for (int slab = warp_index(); slab < p_.shape.slabs; slab += p_.shape.warps) {
      wait_for_oldest_slab();
      const uint32_t weights = stage_address(stage_) + weight_offset;
#pragma unroll
      for (int byte = 0; byte < kSlabBytes; byte += 4 * kChunkBytes) {
        const Fragment rows = ldmatrix(x + slab * kSlabBytes + byte);
        mma<Element>(even, ldmatrix(weights + byte), rows.words[0], rows.words[1]);
        mma<Element>(odd, ldmatrix(weights + byte + 2 * kChunkBytes), rows.words[2], rows.words[3]);
      }
      __syncwarp();
      load_next_slab(stage_);
      stage_ = stage_ + 1 == p_.shape.stages ? 0 : stage_ + 1;
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int row = lane_index() % 4 * 2 + i % 2;
      const int column = lane_index() / 4 + i / 2 * kGemvHalfColumns;
      if (row < p_.shape.rows) sums[row * kGemvColumns + column] = even[i] + odd[i];
    }
  }

  const MmaGemvParams& p_;
  uint32_t stages_, rows_, sums_;  // Addresses in shared memory. The stages are the warp's own.
  int next_tile_, next_slab_;      // What the warp will fetch next.
  int stage_ = 0;                  // Where the slab that it will multiply next arrives.
};

template <class Element>
__global__ void __launch_bounds__(kMostGemvWarps* kWarpSize, 3)
    mma_gemv(const __grid_constant__ MmaGemvParams p) {
  if constexpr (kHasMma<Element>) GemvBlock<Element>(p).run();
}

}  // namespace

Kernel mma_gemv_kernel(tenon_dtype dtype) {
  return address_of(dtype == TENON_FLOAT16 ? mma_gemv<__half> : mma_gemv<__nv_bfloat16>);
}

}  // namespace tenon::cuda
