// The convolution of a large 16-bit image to at most 64 channels, with a stride of 1, on Hopper. An
// implicit GEMM would load each pixel once for every tap, and the weights once for every tile,
// which takes far longer than so narrow a product.
//
// One block stays on each multiprocessor, with all the weights in shared memory. Each of its
// warpgroups takes tile after tile of 64 output pixels. TMA loads a tile's patch, which is its
// pixels and the halo around them, in panels of 64 channels. For each tap, ldmatrix then reads a
// shifted part of the patch as wgmma's a.
#include "backends/cuda_plugin/kernels/gemm/octet_epilogue.cuh"
#include "backends/cuda_plugin/kernels/gemm/patch.hpp"
#include "backends/cuda_plugin/kernels/gemm/tma.cuh"
#include "backends/cuda_plugin/kernels/gemm/wgmma_rs.cuh"

namespace tenon::cuda {

// Starts to copy the weights to shared memory, as a k-tile for each panel and tap.
template <int kColumns>
__device__ void load_patch_weights(const PatchParams& p) {
  const int taps = p.image.window_height * p.image.window_width.value;
  const int chunks_per_tap = p.image.chunks_per_tap.value;
  for (int i = threadIdx.x; i < kColumns * kChunksPerKTile; i += blockDim.x) {
    const int column = i / kChunksPerKTile;
    const int channel = dealt_column(column);
    const char* const filter =
        static_cast<const char*>(p.weights.elements.data) + channel * p.weights.pitch * kHalfBytes;
    uint32_t target = shared_address(shared_memory<char>()) + swizzled(column, i % kChunksPerKTile);
    for (int panel = 0; panel < p.shape.panels; ++panel) {
      const int chunk = panel * kChunksPerKTile + i % kChunksPerKTile;
      const int bytes = channel < p.n && chunk < chunks_per_tap ? kChunkBytes : 0;
#pragma unroll 1
      for (int tap = 0; tap < taps; ++tap, target += kColumns * kKTileBytes) {
        cp_async(target, filter + (tap * chunks_per_tap + chunk) * kChunkBytes, bytes);
      }
    }
  }
  cp_async_commit();
}

// The first output pixel of a tile.
struct PatchCorner {
  __device__ PatchCorner(const PatchParams& p, int tile) {
    const auto [tile_row, across] = p.tiles_across.divide(tile);
    const auto [image, down] = p.tiles_down.divide(tile_row);
    number = image;
    y = down * p.shape.tile_height;
    x = across * p.shape.tile_width;
  }

  int number, y, x;
};

// One warpgroup's circular buffer of patches. The panels of all its tiles pass through it in turn.
class Patches {
 public:
  __device__ Patches(const PatchParams& p, int warp, Mbarrier* barriers)
      : p_(p),
        warpgroup_(warp / kWarpgroupWarps),
        is_first_warp_(warp % kWarpgroupWarps == 0),
        full_(barriers + warpgroup_ * kPatchStages),
        next_tile_(first_tile()) {}

  __device__ int first_tile() const { return warpgroup_ * gridDim.x + blockIdx.x; }
  __device__ int tile_step() const { return p_.shape.warpgroups * gridDim.x; }

  // A barrier of the whole block must follow, before any other call.
  __device__ void start() {
    if (is_first_warp_ && elect_one()) {
      for (int stage = 0; stage < kPatchStages; ++stage) {
        full_[stage].initialise(1);
      }
      fence_proxy_async();
    }
    for (int stage = 0; stage < kPatchStages; ++stage) {
      load_next(stage);
    }
  }

  // Waits for the next panel, and returns its address.
  __device__ uint32_t acquire() const {
    full_[taken_ % kPatchStages].wait(taken_ / kPatchStages);
    return address(taken_ % kPatchStages);
  }

  // Waits until the whole warpgroup has read the panel, and loads another in its place.
  __device__ void release() {
    asm volatile("bar.sync %0, %1;" ::"r"(1 + warpgroup_), "n"(kWarpgroupThreads) : "memory");
    load_next(taken_++ % kPatchStages);
  }

 private:
  __device__ uint32_t address(int stage) const {
    return shared_address(shared_memory<char>()) + p_.shape.weight_bytes +
           (warpgroup_ * kPatchStages + stage) * p_.shape.stage_bytes;
  }

  __device__ void load_next(int stage) {
    if (!is_first_warp_ || next_tile_ >= p_.tiles) return;
    const PatchCorner corner(p_, next_tile_);
    if (elect_one()) {
      full_[stage].arrive_expect_tx(p_.shape.patch_height * p_.shape.patch_width * kKTileBytes);
      asm volatile(
          "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
          " [%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(address(stage)),
          "l"(&p_.x), "r"(next_panel_ * kBoxColumns), "r"(corner.x - p_.image.width.padding),
          "r"(corner.y - p_.image.height.padding), "r"(corner.number), "r"(full_[stage].address())
          : "memory");
    }
    __syncwarp();
    if (++next_panel_ == p_.shape.panels) {
      next_panel_ = 0;
      next_tile_ += tile_step();
    }
  }

  const PatchParams& p_;
  const int warpgroup_;
  const bool is_first_warp_;
  Mbarrier* const full_;
  int next_tile_;
  int next_panel_ = 0;
  unsigned taken_ = 0;
};

namespace {

// One warp's 16 pixels of each tile.
template <class Element, int kColumns>
class PixelStrip {
 public:
  __device__ PixelStrip(const PatchParams& p, int warp)
      : p_(p),
        down_(warp % kWarpgroupWarps % p.shape.tile_height),
        across_(warp % kWarpgroupWarps / p.shape.tile_height * kPatchWarpPixels) {
#pragma unroll
    for (int block = 0; block < kBlocks; ++block) {
      bias_[block].load(p.output.bias, 0, column(block), p.n);
    }
  }

  __device__ void compute(int tile, Patches& patches) {
    locate(PatchCorner(p_, tile));
    if (p_.output.residual.data != nullptr) fetch_residuals();
#pragma unroll
    for (int block = 0; block < kBlocks; ++block) {
      bias_[block].start(blocks_[block]);
    }
#pragma unroll 1
    for (int panel = 0; panel < p_.shape.panels; ++panel) {
      const uint32_t patch = patches.acquire();
      const int chunks = p_.image.chunks_per_tap.value - panel * kChunksPerKTile;
      if (chunks > 6) {
        add_taps<4>(patch, panel);
      } else if (chunks > 4) {
        add_taps<3>(patch, panel);
      } else if (chunks > 2) {
        add_taps<2>(patch, panel);
      } else {
        add_taps<1>(patch, panel);
      }
      patches.release();
    }
    write_octets();
  }

 private:
  static constexpr int kBlocks = kColumns / kOctetBlockColumns;

  __device__ static int column(int block) {
    return block * kOctetBlockColumns + octet_column();
  }
  __device__ int row(int pixel) const {
    return row_ + pixel * kOctetRowsApart;
  }

  // Calls visit(block, pixel) for each of the lane's octets that starts inside y.
  template <class Visit>
  __device__ void for_each_octet(Visit visit) const {
#pragma unroll
    for (int i = 0; i < 2 * kBlocks; ++i) {
      const int block = i % kBlocks;
      const int pixel = i / kBlocks;
      if (pixel * kOctetRowsApart < pixels_left_ && column(block) < p_.n) visit(block, pixel);
    }
  }

  __device__ auto& acc() {
    return reinterpret_cast<Accumulators(&)[kColumns / 8]>(blocks_);
  }

  __device__ void locate(const PatchCorner& corner) {
    const int height = p_.image.height.outputs.value;
    const int width = p_.image.width.outputs.value;
    const int y = corner.y + down_;
    const int x = corner.x + across_ + lane_index() / 4;
    pixels_left_ = y < height ? width - x : 0;
    row_ = y < height ? (corner.number * height + y) * width + x : 0;
  }

  __device__ void fetch_residuals() {
    for_each_octet([&](int block, int pixel) {
      residuals_[block][pixel] = octet_at<Element>(
          p_.output.residual, row(pixel) * p_.output.residual_pitch + column(block));
    });
  }

  // Adds the products of one panel, whose channels take kSteps instructions for each tap.
  template <int kSteps>
  __device__ void add_taps(uint32_t patch, int panel) {
    constexpr int kTapChunks = kColumns * kChunksPerKTile;
    const Im2colImage& image = p_.image;
    const int window_width = image.window_width.value;
    uint64_t weights = make_smem_descriptor(shared_address(shared_memory<char>())) +
                       panel * image.window_height * window_width * kTapChunks;
#pragma unroll 1
    for (int tap_y = 0; tap_y < image.window_height; ++tap_y) {
      int pixel =
          (down_ + tap_y * image.height.dilation) * p_.shape.patch_width + across_ + a_coord().row;
#pragma unroll 1
      for (int tap_x = 0; tap_x < window_width; ++tap_x) {
        __builtin_assume(pixel >= 0);
        Fragment a[kSteps];
#pragma unroll
        for (int step = 0; step < kSteps; ++step) {
          a[step] = ldmatrix(patch + swizzled(pixel, 2 * step + a_coord().chunk));
        }
        fence_accumulators(blocks_);
        wgmma_fence();
#pragma unroll
        for (int step = 0; step < kSteps; ++step) {
          wgmma_rs<Element>(acc(), a[step], weights + 2 * step);
        }
        wgmma_commit_group();
        wgmma_wait_group<0>();
        fence_accumulators(blocks_);
        pixel += image.width.dilation;
        weights += kTapChunks;
      }
    }
  }

  __device__ void write_octets() {
    const GemmOutput& output = p_.output;
    if (output.residual.data != nullptr) {
      for_each_octet([&](int block, int pixel) {
        add_octet<Element>(blocks_[block], pixel, residuals_[block][pixel]);
      });
    }
    activate_octets(blocks_, output.epilogue);
    for_each_octet([&](int block, int pixel) {
      octet_at<Element>(output.y, row(pixel) * output.y_pitch + column(block)) =
          pack_octet<Element>(blocks_[block], pixel);
    });
  }

  const PatchParams& p_;
  const int down_, across_;  // The warp's place in a tile.
  int row_, pixels_left_;    // The lane's first row of y, and the pixels from there to the edge.
  OctetBias bias_[kBlocks];
  uint4 residuals_[kBlocks][2];
  OctetBlock blocks_[kBlocks];
};

template <class Element, int kColumns>
__global__ void __launch_bounds__(kMostPatchWarpgroups* kWarpgroupThreads, 1)
    patch_convolution(const __grid_constant__ PatchParams p) {
  if constexpr (kHasWgmma) {
    __shared__ Mbarrier barriers[kMostPatchWarpgroups * kPatchStages];
    if (threadIdx.x == 0) prefetch_tensor_map(p.x);
    const int warp = uniform_warp_index();
    // Constant weights are loaded while the kernel that makes x is still running.
    if (!p.has_constant_weights) grid_dependency_sync();
    load_patch_weights<kColumns>(p);
    grid_dependency_sync();
    Patches patches(p, warp, barriers);
    patches.start();
    PixelStrip<Element, kColumns> strip(p, warp);
    cp_async_wait<0>();
    fence_proxy_async();
    __syncthreads();
    for (int tile = patches.first_tile(); tile < p.tiles; tile += patches.tile_step()) {
      strip.compute(tile, patches);
    }
  }
}

template <class Element>
Kernel find_kernel(int columns) {
  return columns == kNarrowPatchColumns
             ? address_of(patch_convolution<Element, kNarrowPatchColumns>)
             : address_of(patch_convolution<Element, kWidePatchColumns>);
}

}  // namespace

Kernel patch_convolution_kernel(tenon_dtype dtype, int columns) {
  return dtype == TENON_FLOAT16 ? find_kernel<__half>(columns)
                                : find_kernel<__nv_bfloat16>(columns);
}

}  // namespace tenon::cuda
