// Scans. A warp takes one part of a row. If rows have several parts, a first pass finds the total
// of each, and in the second each warp starts from the totals before its own.
#pragma once

#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

struct ScanParams {
  Quads x;
  Quads y;  // Null in the first pass.
  void* totals;
  tenon_combiner combiner;
  std::int64_t length;
  std::int64_t part_size;  // A multiple of kQuad.
  FastDivmod<std::int64_t> parts;
  Indexer<2> rows;
};

Kernel scan_kernel(tenon_dtype value_type);

}  // namespace tenon::cuda
