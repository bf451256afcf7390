// The megakernel's product phase. A tile is 16 columns, the A operand of mma.sync, and x is every
// column of its B operand. The workers take slabs of K in turn, and the epilogue warp adds up
// their sums while they go on to the next tile.
#pragma once

#include "backends/cuda_plugin/kernels/epilogue.cuh"
#include "backends/cuda_plugin/kernels/megakernel/block.cuh"
#include "backends/cuda_plugin/kernels/megakernel/mailbox.cuh"
#include "backends/cuda_plugin/kernels/quantized/unpack.cuh"

namespace tenon::cuda::mega {

// Weights are read once, so they should not push the mailboxes and the caches out of L2.
inline constexpr CacheHint kWeightHint = CacheHint::kEvictFirst;

__device__ inline void load_columns(const Phase& phase, const Matrix& matrix, int tile,
                                    Ring& ring) {
  const int k = phase.product.k;
  const int64_t pitch = phase.product.pitch;
  const int columns = min(kTileColumns, phase.product.n - tile * kTileColumns);
  const char* const first = matrix.data + tile * pitch * kTileColumns;
  for (int first_k = 0; first_k < k; first_k += kRoundDepth) {
    const int bytes = 2 * min(kRoundDepth, k - first_k);
    // A column past the end keeps what was there, and its result is dropped.
    ring.produce(columns * bytes, [&](uint32_t stage, Mbarrier& barrier) {
#pragma unroll 4
      for (int column = 0; column < columns; ++column) {
        bulk_load<kWeightHint>(stage + column * kStagedColumnBytes,
                               first + 2 * first_k + column * pitch, bytes, barrier);
      }
    });
  }
}

__device__ inline void load_codes(const Phase& phase, const Matrix& matrix, int tile, Ring& ring) {
  const Product& p = phase.product;
  for (int first_k = 0; first_k < p.k; first_k += p.stage_depth) {
    const int depth = min(p.stage_depth, p.k - first_k);
    const int64_t first_block = int64_t{tile} * p.blocks_per_strip + (first_k >> p.block_shift);
    const char* const codes = matrix.data + int64_t{tile} * p.pitch + p.code_bytes(first_k);
    const int code_bytes = p.code_bytes(depth);
    const int value_bytes = p.value_bytes(matrix.scales, depth);
    const int scales_offset = p.code_bytes(p.stage_depth);
    const int zeros_offset = scales_offset + p.value_bytes(matrix.scales, p.stage_depth);
    const auto first_of = [&](const Vector& values) {
      return reinterpret_cast<const char*>(values.address()) +
             first_block * kTileColumns * values.element_bytes();
    };
    const char* const scales = first_of(matrix.scales);
    const char* const zeros = first_of(matrix.zeros);
    ring.produce(p.quantized_bytes(matrix, depth), [&](uint32_t stage, Mbarrier& barrier) {
      bulk_load<kWeightHint>(stage, codes, code_bytes, barrier);
      bulk_load<kWeightHint>(stage + scales_offset, scales, value_bytes, barrier);
      if (zeros != nullptr)
        bulk_load<kWeightHint>(stage + zeros_offset, zeros, value_bytes, barrier);
    });
  }
}

// The producer's part.
__device__ inline void load_weights(const Phase& phase, Ring& ring) {
  for (int tile = first_task(phase); tile < phase.tasks; tile += gridDim.x) {
    for (int i = 0; i < phase.product.matrix_count; ++i) {
      const Matrix matrix = phase.product.matrices[i];
      if (phase.product.is_quantized()) {
        load_codes(phase, matrix, tile, ring);
      } else {
        load_columns(phase, matrix, tile, ring);
      }
    }
  }
}

// Brings x, normalised, into shared memory. Each worker has kCount quads in flight.
template <class Element, int kCount>
class RowLoader {
 public:
  static constexpr int kLength = kCount * kQuad * kWorkers;

  __device__ RowLoader(const Product& product, Scratch& scratch, uint32_t target)
      : p_(product), scratch_(scratch), k_(product.k), target_(target) {}

  __device__ void run() const {
    if (p_.norm != Norm::kNone) return normalize();
#pragma unroll 1
    for (int first = 0; first < k_; first += kLength) {
      Row x = fetch(p_.x, first);
      x.await();
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const int index = first + own_index(i);
        if (index < k_) in_shared<uint2>(address_of(index)) = x.load(i).low;
      }
    }
  }

 private:
  using Row = Fetch<Element, QuadLoad, kCount>;
  using Quads = Quad<float>[kCount];

  __device__ static int own_index(int i) {
    return (i * kWorkers + threadIdx.x) * kQuad;
  }
  __device__ uint32_t address_of(int index) const {
    return target_ + index * sizeof(Element);
  }

  __device__ Row fetch(const Vector& vector, int first = 0) const {
    return {vector,
            [&](int i) { return first + own_index(i) < k_ ? first + own_index(i) : kNowhere; }};
  }

  // The sum over all of x of term(element). Neighbouring calls need different buffers.
  template <class Term>
  __device__ float sum_of(const Quads& x, int buffer, Term term) const {
    float own = 0;
#pragma unroll
    for (const Quad<float>& quad : x) {
      own += (term(quad[0]) + term(quad[1])) + (term(quad[2]) + term(quad[3]));
    }
    auto& sums = scratch_.norm_sums[buffer];
    sums[warp_index()] = warp_sum(kWarpSize, own);
    sync_workers();
    float total = 0;
#pragma unroll
    for (int warp = 0; warp < kWorkerWarps; warp += kQuad) {
      const Quad<float> four = load_quad(&sums[warp]);
      total += (four[0] + four[1]) + (four[2] + four[3]);
    }
    return total;
  }

  // What lies past the end stays zero.
  __device__ void center(Quads& x, float inverse_length) const {
    const float mean = fast_divide(sum_of(x, 0, [](float a) { return a; }), k_, inverse_length);
#pragma unroll
    for (int i = 0; i < kCount * kQuad; ++i) {
      x[i / kQuad][i % kQuad] -= own_index(i / kQuad) < k_ ? mean : 0;
    }
  }

  __device__ void normalize() const {
    const Row weights = fetch(p_.norm_weight);
    const Row biases = fetch(p_.norm_bias);
    Row row = fetch(p_.x);
    const bool centers = p_.norm == Norm::kLayer;
    const float epsilon = p_.epsilon;
    const float absent_weight = p_.norm_weight.exists() ? 0 : 1;
    float inverse_length = __fdividef(1, k_);
    settle(inverse_length);
    Quads factors, addends, x;
#pragma unroll
    for (int i = 0; i < kCount * kQuad; ++i) {
      settle(factors[i / kQuad][i % kQuad] = weights[i / kQuad][i % kQuad] + absent_weight);
      settle(addends[i / kQuad][i % kQuad] = biases[i / kQuad][i % kQuad]);
    }

    row.await();
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      x[i] = row[i];
    }
    if (centers) center(x, inverse_length);
    const float squares = sum_of(x, 1, [](float a) { return a * a; });
    const float scale = rsqrtf(squares * inverse_length + epsilon);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
#pragma unroll
      for (int j = 0; j < kQuad; ++j) {
        x[i][j] = x[i][j] * scale * factors[i][j] + addends[i][j];
      }
      if (own_index(i) < k_) store_quad(&in_shared<Element>(address_of(own_index(i))), x[i]);
    }
  }

  const Product& p_;
  Scratch& scratch_;
  int k_;
  uint32_t target_;
};

// A multiplier adds up a warp's slabs of one tile. It is given the addresses of the stage and of x,
// the slab's k within the stage, and how much of K is left from there on. A lane's two sums are
// those of columns lane / 4 and 8 more.

template <class Element>
class ColumnMultiplier {
 public:
  __device__ explicit ColumnMultiplier(const Product& /*product*/) {}

  __device__ void add(uint32_t stage, uint32_t x, int k, int left) {
    const uint32_t weights = stage + a_coord().row * kStagedColumnBytes +
                             a_coord().chunk * kChunkBytes + k * sizeof(Element);
#pragma unroll
    for (int slice = 0; slice < kSlicesPerSlab; ++slice) {
      const int byte = slice * kSliceDepth * sizeof(Element);
      Fragment row = ldmatrix(x + lane_index() / 8 * kChunkBytes + byte);
      const Fragment even = ldmatrix(weights + byte);
      const Fragment odd = ldmatrix(weights + byte + 2 * kChunkBytes);
      Accumulators sums = {};
      mma<Element>(sums, even, row.words[0], row.words[1]);
      mma<Element>(sums, odd, row.words[2], row.words[3]);
      if (slice * kSliceDepth < left) total = {total.x + sums[0], total.y + sums[2]};
    }
  }

  float2 total{};
};

// Zeros need not be whole, so their share is taken from the sums. A product with ones gives the sum
// of a slice of x.
template <class Element, int kBits, class Value, bool kHasZeros>
class CodeMultiplier {
 public:
  __device__ explicit CodeMultiplier(const Product& p)
      : block_shift_(p.block_shift),
        scales_offset_(p.code_bytes(p.stage_depth) + lane_index() / 4 * 2 * sizeof(Value)),
        zeros_offset_(p.value_bytes(p.matrices[0].scales, p.stage_depth)) {}

  __device__ void add(uint32_t stage, uint32_t x, int k, int left) {
    constexpr float kMiddle = 1 << (kBits - 1);
    const uint32_t ones = pack_pair<Element>(1, 1);
    const uint32_t codes = stage + k * (step_bytes(kBits) / kStepDepth);
    const uint32_t quads = x + lane_index() % 4 * kQuad * sizeof(Element);
    const uint32_t first_scales = stage + scales_offset_ + block_offset(k);
#pragma unroll
    for (int slice = 0; slice < kSlicesPerSlab; ++slice) {
      Accumulators sums = {};
      [[maybe_unused]] Accumulators x_sums = {};
#pragma unroll
      for (int step = slice * kStepsPerSlice; step < (slice + 1) * kStepsPerSlice; ++step) {
        const uint2 quad = in_shared<uint2>(quads + step * kStepDepth * sizeof(Element));
        const Fragment weights = unpack_step<Element, kBits>(codes + step * step_bytes(kBits));
        mma<Element>(sums, weights, quad.x, quad.y);
        if constexpr (kHasZeros) mma<Element>(x_sums, {ones, ones, ones, ones}, quad.x, quad.y);
      }
      const uint32_t scales = first_scales + block_offset(slice * kSliceDepth);
      if constexpr (kHasZeros) {
        const float2 zero = pair_at(scales + zeros_offset_);
        sums[0] += (kMiddle - zero.x) * x_sums[0];
        sums[2] += (kMiddle - zero.y) * x_sums[0];
      }
      const float2 scale = pair_at(scales);
      const float2 sum{total.x + sums[0] * scale.x, total.y + sums[2] * scale.y};
      if (slice * kSliceDepth < left) total = sum;
    }
  }

  float2 total{};

 private:
  static constexpr int kStepsPerSlice = kSliceDepth / kStepDepth;

  __device__ int block_offset(int k) const {
    return (k >> block_shift_) * kTileColumns * sizeof(Value);
  }

  __device__ static float2 pair_at(uint32_t address) {
    if constexpr (std::is_same_v<Value, float>) {
      return in_shared<float2>(address);
    } else {
      return unpack_pair<Value>(in_shared<uint32_t>(address));
    }
  }

  int block_shift_;
  int scales_offset_, zeros_offset_;  // From the stage, and from the scales.
};

// The workers' part.
template <class Element>
class ProductWorker {
 public:
  __device__ ProductWorker(const Phase& phase, Scratch& scratch, uint32_t x, Ring& ring)
      : p_(phase.product),
        scratch_(scratch),
        x_(x),
        ring_(ring),
        first_tile_(first_task(phase)),
        tiles_(phase.tasks),
        k_(p_.k),
        stage_depth_(p_.stage_depth),
        matrix_count_(p_.matrix_count),
        bits_(p_.bits) {}

  __device__ void run(int& buffer) const {
    if (k_ <= RowLoader<Element, 1>::kLength) {
      RowLoader<Element, 1>(p_, scratch_, x_).run();
    } else if (k_ <= RowLoader<Element, 2>::kLength) {
      RowLoader<Element, 2>(p_, scratch_, x_).run();
    } else {
      RowLoader<Element, kLongestNormalizedK / (kQuad * kWorkers)>(p_, scratch_, x_).run();
    }
    sync_workers();
    if (bits_ == 16) return multiply_tiles<ColumnMultiplier<Element>>(buffer);
    if (bits_ == 4) return multiply_codes<4>(buffer);
    multiply_codes<8>(buffer);
  }

 private:
  template <int kBits>
  __device__ void multiply_codes(int& buffer) const {
    const auto with_values = [&]<class Value>(Value) {
      if (p_.matrices[0].zeros.exists()) {
        multiply_tiles<CodeMultiplier<Element, kBits, Value, true>>(buffer);
      } else {
        multiply_tiles<CodeMultiplier<Element, kBits, Value, false>>(buffer);
      }
    };
    if (p_.matrices[0].scales.element_bytes() == sizeof(float)) return with_values(float{});
    with_values(Element{});
  }

  // The sums alternate between two buffers, so that one barrier for each tile is enough.
  template <class Multiplier>
  __device__ void multiply_tiles(int& buffer) const {
    const Multiplier fresh(p_);
#pragma unroll 1
    for (int tile = first_tile_; tile < tiles_; tile += gridDim.x, buffer ^= 1) {
      float* own = scratch_.tile_sums[buffer][warp_index()] + lane_index() / 4;
#pragma unroll 1
      for (int matrix = 0; matrix < matrix_count_; ++matrix, own += kTileColumns) {
        const float2 sums = multiply(fresh);
        own[0] = sums.x;
        own[kTileColumns / 2] = sums.y;
      }
      sync_workers_and_epilogue();
    }
  }

  template <class Multiplier>
  __device__ float2 multiply(Multiplier multiplier) const {
#pragma unroll 1
    for (int first_k = 0; first_k < k_; first_k += stage_depth_) {
      const int depth = min(stage_depth_, k_ - first_k);
      ring_.consume([&](uint32_t stage) {
#pragma unroll 1
        for (int k = warp_index() * kSlabDepth; k < depth; k += kRoundDepth) {
          multiplier.add(stage, x_ + (first_k + k) * sizeof(Element), k, depth - k);
        }
      });
    }
    return multiplier.total;
  }

  const Product& p_;
  Scratch& scratch_;
  uint32_t x_;
  Ring& ring_;
  // These are read before x is waited for.
  int first_tile_, tiles_;
  int k_, stage_depth_, matrix_count_, bits_;
};

// The epilogue warp's part. A lane takes one column of one matrix.
template <class Element>
__device__ void finish_tiles(const Phase& phase, const Scratch& scratch, int& buffer) {
  const Product& p = phase.product;
  const int matrix = lane_index() / kTileColumns;
  const bool is_gated = p.matrix_count == 2;
  const tenon_epilogue epilogue{p.activation};
  for (int tile = first_task(phase); tile < phase.tasks; tile += gridDim.x, buffer ^= 1) {
    const int column = tile * kTileColumns + lane_index() % kTileColumns;
    const auto fetch = [&](const Vector& vector) {
      return Fetch<Element, ElementLoad, 1>(vector, [&](int) { return min(column, p.n - 1); });
    };
    auto bias = fetch(p.matrices[matrix].bias);
    auto residual = fetch(p.residual);
    const ResultSlot<Element> slot(phase, column, matrix == 0 && column < p.n);
    bias.await();
    residual.await();
    float sums[kQuad] = {bias[0], residual[0]};
    settle(sums[0]);
    settle(sums[1]);

    sync_workers_and_epilogue();
#pragma unroll
    for (int warp = 0; warp < kWorkerWarps; ++warp) {
      sums[warp % kQuad] += scratch.tile_sums[buffer][warp][lane_index()];
    }
    float result = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    const Element other = __shfl_xor_sync(kFullMask, result, kTileColumns);
    with_fast_activation(epilogue, [&](auto activate) { result = activate(result); });
    const float gated =
        static_cast<float>(static_cast<Element>(result)) * static_cast<float>(other);
    slot.post(is_gated ? gated : result);
  }
}

}  // namespace tenon::cuda::mega
