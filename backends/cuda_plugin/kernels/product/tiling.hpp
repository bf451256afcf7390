// The choice of a tile and of a split for a product, from its shape and the card alone.
#pragma once

#include <optional>

#include "backends/cuda_plugin/kernels/command_list.hpp"
#include "backends/cuda_plugin/kernels/product/product.hpp"

namespace tenon::cuda {

// Whether the tiled kernel, which counts in 32 bits, can take a product of this size.
bool fits_tiles(const ProductParams& product);

class Tiling {
 public:
  // `node` is a matmul or a convolution of floats, and `product` is its description.
  Tiling(const Card& card, const tenon_node& node, const ProductParams& product,
         const Image* image = nullptr);

  double microseconds() const;  // An estimate.
  std::int64_t workspace_bytes() const;
  void add(void* workspace, CommandList& commands) const;

 private:
  struct Choice {
    int tile;
    int parts;
  };

  Kernel kernel(int tile) const;
  int shared_bytes(const Choice& choice) const;
  std::int64_t tile_count(int tile) const;
  bool is_cluster(int parts) const;
  bool uses_threads() const;
  std::int64_t turns(const Choice& choice) const;  // The most blocks on one multiprocessor.
  double microseconds(const Choice& choice) const;
  Choice choose() const;
  bool gains_from_spreading(const Launch& launch) const;
  void add_tiled(const TiledParams& params, CommandList& commands) const;
  double streamed_microseconds(int tile) const;
  std::optional<int> choose_streamed_tile() const;
  const Image* image() const { return reads_image_ ? &params_.image : nullptr; }

  Card card_;
  Arithmetic arithmetic_;
  tenon_dtype sum_type_;
  bool reads_image_;
  bool is_mapped_;
  TiledParams params_{};
  Choice choice_;
};

}  // namespace tenon::cuda
