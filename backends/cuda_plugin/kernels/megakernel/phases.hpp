// The parameters of the megakernel, which runs many layers of a decoder for one token. They are a
// list of phases, each a matrix-vector product or attention, that megakernel.cu interprets.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "backends/cuda_plugin/kernels/kernel.hpp"

namespace tenon::cuda::mega {

inline constexpr int kWorkerWarps = 8;
inline constexpr int kWorkers = kWorkerWarps * kWarpSize;
inline constexpr int kThreads = kWorkers + 2 * kWarpSize;  // With the epilogue and producer warps.

inline constexpr int kTileColumns = 16;
inline constexpr int kSliceDepth = 32;    // K and the blocks of weights are multiples of it.
inline constexpr int kSlicesPerSlab = 4;  // A slab is the part of K that a warp takes at a time.
inline constexpr int kSlabDepth = kSlicesPerSlab * kSliceDepth;
inline constexpr int kRoundDepth = kWorkerWarps * kSlabDepth;
inline constexpr int kLongestNormalizedK = 8192;
inline constexpr int kLongestK = 32768;

inline constexpr int kMostHeadDim = 128;
inline constexpr int kMostSplits = 8;                   // Blocks that share the keys of one head.
inline constexpr int kPartialPitch = kMostHeadDim + 2;  // Sums, then the peak and the total weight.

// A stage holds a round of a tile of 16-bit weights, whose columns are padded against bank
// conflicts. Or it holds a tile of keys, and then one of values.
inline constexpr int kStagedColumnBytes = 2 * kRoundDepth + kChunkBytes;
inline constexpr int kStageBytes = kTileColumns * kStagedColumnBytes;
inline constexpr int kKeyTileBytes = 16 << 10;
inline constexpr int kMostStages = 6;

inline constexpr int kMailboxBytes = 4 << 20;

// Contiguous elements of float32 or of the kernel's 16-bit type, or nothing. It is packed into one
// word, so that a launch's parameters hold many phases.
class Vector {
 public:
  Vector() = default;
  // The address of a mailbox is its offset among the mailboxes.
  TENON_HOST_DEVICE Vector(std::uint64_t address, int element_bytes, bool is_mailbox)
      : bits_(address | (std::uint64_t{is_mailbox} * kMailboxFlag + element_bytes) << kTagShift) {}

  TENON_HOST_DEVICE std::uint64_t address() const { return bits_ << 8 >> 8; }
  TENON_HOST_DEVICE int element_bytes() const { return tag() % kMailboxFlag; }
  TENON_HOST_DEVICE bool is_mailbox() const { return tag() >= kMailboxFlag; }
  TENON_HOST_DEVICE bool exists() const { return tag() != 0; }

  Vector advanced(std::int64_t bytes) const {
    return {address() + bytes, element_bytes(), is_mailbox()};
  }

  bool operator==(const Vector&) const = default;

 private:
  static constexpr int kTagShift = 56;
  static constexpr unsigned kMailboxFlag = 128;

  TENON_HOST_DEVICE unsigned tag() const { return bits_ >> kTagShift; }

  std::uint64_t bits_;
};

// Constant weights: 16-bit columns, or else block codes as quantized/packing.hpp lays them out.
struct Matrix {
  const char* data;
  Vector scales, zeros;
  Vector bias;
};

enum class Norm : std::uint8_t { kNone, kRms, kLayer };

// activation(norm(x) b + bias + residual), for the first matrix. With two, as in SwiGLU, that is
// multiplied by the second's norm(x) b + bias. A task is a tile of columns.
struct Product {
  Vector x, residual;
  Vector norm_weight, norm_bias;
  Matrix matrices[2];
  int n, k;
  int stage_depth;       // The part of K that one stage holds.
  int pitch;             // The bytes between columns, or between strips of codes.
  int blocks_per_strip;  // Of scales.
  float epsilon;
  Norm norm;
  std::uint8_t matrix_count;
  std::uint8_t bits;         // Of a weight: 4, 8 or 16.
  std::uint8_t block_shift;  // The logarithm of the block size.
  std::uint8_t activation;

  TENON_HOST_DEVICE bool is_quantized() const { return bits < 16; }

  // A stage of quantised weights holds codes, then scales, then zeros. These are their bytes.
  TENON_HOST_DEVICE int code_bytes(int depth) const { return kTileColumns * depth * bits / 8; }
  TENON_HOST_DEVICE int value_bytes(const Vector& values, int depth) const {
    const int blocks = (depth + (1 << block_shift) - 1) >> block_shift;
    return blocks * kTileColumns * values.element_bytes();
  }
  TENON_HOST_DEVICE int quantized_bytes(const Matrix& matrix, int depth) const {
    return code_bytes(depth) + value_bytes(matrix.scales, depth) + value_bytes(matrix.zeros, depth);
  }
};

// A rotary embedding in its "rotate half" form. The tables do not exist if there is none.
struct Rotation {
  Vector cosines, sines;
  std::int16_t second_half;  // Where the tables have their entries for it. It may be 0.
  bool rounds_products;

  bool operator==(const Rotation&) const = default;
};

enum HeadKind { kQueries, kKeys, kValues, kHeadKinds };

// Attention of one token's heads to caches. First its queries and keys may be RMS-normalised and
// rotated, and its keys and values appended. A task is one split of one query head's keys.
struct Attention {
  Vector heads[kHeadKinds];  // Only the queries exist if nothing is appended.
  Vector norm_weights[2];
  Rotation rotation;
  Vector mask;
  char *keys, *values;            // Of the heads' type, with the rows of each head contiguous.
  const std::int64_t* key_count;  // Null if the caches are full.
  const std::int64_t* start;      // Of the appends.
  const char* label;
  int cache_pitch;  // The bytes between heads.
  int mask_pitch;   // The elements between heads.
  int partials;     // The offset of a mailbox, as [head, split, kPartialPitch].
  int capacity;
  int count, position;  // What the kernel finds at key_count and start. A bad position is -1.
  float scale, epsilon;
  std::uint8_t head_count, heads_per_group, head_dim, splits;
  std::uint8_t zero_rows;
  bool normalizes;
};

struct Phase {
  Vector mailbox;  // Where later phases find its result.
  Vector output;   // Where the result also goes, if anything reads it after the kernel.
  int tasks;       // They are dealt to the blocks in turn.
  std::int16_t first_block;
  bool is_attention;
  union {
    Product product;
    Attention attention;
  };
};

// Toolkits before 12.1 allow 4 KB of parameters, and later ones 32 KB.
inline constexpr int kMostPhases = (CUDA_VERSION >= 12010 ? 32000 : 4000) / sizeof(Phase);

// What a block keeps in shared memory besides the phases, x and the stages, which follow in turn.
struct alignas(128) Scratch {
  char heads[kHeadKinds][kMostHeadDim * sizeof(float)];
  char zeros[kMostHeadDim * sizeof(float)];  // They stand in for a key that does not exist.
  float norm_sums[2][kWorkerWarps];
  float tile_sums[2][kWorkerWarps][2 * kTileColumns];
  float partials[kWorkerWarps][kPartialPitch];
  std::uint64_t mbarriers[2 * kMostStages];
};

struct Params {
  Phase phases[kMostPhases];
  int phase_count;
  int mailbox_bytes;  // Those in use.
  int x_offset, stages_offset;
  int stages;
};

}  // namespace tenon::cuda::mega

namespace tenon::cuda {

// For the type of the products' inputs: float16 or bfloat16.
Kernel megakernel(tenon_dtype dtype);

}  // namespace tenon::cuda
