// The cost model that chooses a GEMM's kernel, tile and split-K, from its shape and the GPU alone.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "backends/cuda_plugin/kernels/command_list.hpp"
#include "backends/cuda_plugin/kernels/gemm/gemm.hpp"

namespace tenon::cuda {

// The cost model of one tile shape on one of Hopper's multiprocessors, in microseconds.
struct Cost {
  double first;  // The prologue and epilogue of the first tile.
  double later;  // Those of each further tile, which partly overlap its neighbours.
  double per_k_tile;

  double of(std::int64_t tiles, int k_tiles) const {
    return first + later * (tiles - 1) + per_k_tile * tiles * k_tiles;
  }
};

// A cluster must lie within one graphics processing cluster (GPC), which has about this many
// multiprocessors, in pairs.
inline constexpr int kSmsPerGpc = 16;

// How many blocks surely run at once, in clusters of this size and each on a multiprocessor of its
// own. Some GPCs are smaller, differently on each GPU.
inline int blocks_at_once(const GpuInfo& gpu, int cluster_size) {
  const int share = cluster_size <= 2
                        ? kSmsPerGpc
                        : std::min(kSmsPerGpc / cluster_size * cluster_size, kSmsPerGpc - 2);
  return std::max(gpu.multiprocessors * share / kSmsPerGpc / cluster_size, 1) * cluster_size;
}

// Whether the tiled kernels, which count in 32 bits, can take a GEMM of this size.
bool fits_tiles(const GemmParams& gemm);

class Tiling {
 public:
  // `node` is a matmul or a convolution of floats, and `gemm` is its description.
  Tiling(const GpuInfo& gpu, const tenon_node& node, const GemmParams& gemm,
         const Im2colImage* image = nullptr);

  double microseconds() const;  // The estimated time of the chosen kernels.
  std::int64_t workspace_bytes() const;
  void add(void* workspace, CommandList& commands) const;

 private:
  struct Choice {
    bool is_bf16x6;
    int tile;
    int splits;

    const Tile& shape() const;
  };

  Kernel kernel(const Choice& choice) const;
  int shared_bytes(const Choice& choice) const;
  std::int64_t tile_count(const Choice& choice) const;
  bool is_cluster(int splits) const;
  bool is_simt() const;
  bool can_use_bf16x6() const;
  std::int64_t waves(const Choice& choice) const;  // The most blocks on one multiprocessor.
  const Cost& cost(const Choice& choice) const;
  double microseconds(const Choice& choice) const;
  Choice choose_splits(Choice choice) const;
  Choice choose() const;
  Choice recall_or_choose() const;
  void choose_tiles();
  double persistent_microseconds(int tile) const;
  std::optional<int> faster_persistent_tile() const;  // If any beats the chosen tiles.

  Tiling of_rows(std::int64_t first, std::int64_t end) const;
  Tiling head() const { return of_rows(0, tail_start_); }
  Tiling tail() const { return of_rows(tail_start_, params_.gemm.m); }
  std::int64_t choose_tail_start() const;

  bool gains_from_one_block_per_sm(const Launch& launch) const;
  void add_bf16x6(const TiledParams& params, CommandList& commands) const;
  void add_tiled(const TiledParams& params, CommandList& commands) const;
  void add_tiles(void* workspace, CommandList& commands) const;
  const Im2colImage* image() const { return is_im2col_ ? &params_.image : nullptr; }

  GpuInfo gpu_;
  Arithmetic arithmetic_;
  tenon_dtype acc_type_;
  bool is_im2col_;
  bool tma_can_load_;
  bool uses_tma_;  // Whether the tiled kernel is that of tma_gemm.cu.
  TiledParams params_{};
  Choice choice_;
  // If not 0, the rows from this one on are a second GEMM, with tiles and splits of its own. They
  // would otherwise be a last wave that leaves most multiprocessors idle.
  std::int64_t tail_start_ = 0;
};

}  // namespace tenon::cuda
