// The parameters of one stage of an FFT. A stage is a pass of Stockham's algorithm whose radix is
// itself a small transform, done in shared memory. A column is the points of one such transform.
#pragma once

#include <cstdint>

#include "backends/common/fft.hpp"
#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

// A block holds its points twice, which for this many takes all the shared memory of Turing.
inline constexpr int kLongestFftColumn = 2048;
inline constexpr int kMostFftPasses = 7;  // As 2 * 3^6 needs.

struct RootsParams {
  backend::Complex* roots;
  std::int64_t length;
};

// One pass over a block's columns, which are interleaved. Butterfly b takes its input j from
// position b + j * butterflies. If b is p * run + q, its output k goes to (p * radix + k) * run +
// q, times roots[p * k * twiddle_step].
struct FftPass {
  int radix;
  FastDivmod<int> butterflies;
  FastDivmod<int> run;
  std::int64_t twiddle_step;
  std::int64_t radix_step;  // roots[radix_step] is exp(-2 pi i / radix).
};

template <class T>
struct FftStage {
  backend::FftOperands<T> operands;
  Indexer<2> frames;
  const backend::Complex* roots;
  const backend::Complex* from;  // Null in the first stage, which reads x.
  backend::Complex* to;          // Null in the last, which writes y.

  FastDivmod<int> size;     // Of a column.
  FastDivmod<int> results;  // Of a column. They differ from its points where it is a whole frame.
  FastDivmod<int> width;    // The columns that a block takes.
  // The stage as a pass, whose butterflies are the columns of a frame.
  FastDivmod<std::int64_t> columns;
  FastDivmod<std::int64_t> run;
  std::int64_t twiddle_step;

  int pass_count;
  FftPass passes[kMostFftPasses];
};

// Fills roots[k] with exp(-2 pi i k / length), a thread to each.
Kernel fft_roots_kernel();
Kernel fft_stage_kernel(tenon_dtype dtype);

}  // namespace tenon::cuda
