// Fourier transforms of lengths whose prime factors are small (see fft.hpp). A block reads a few
// columns into shared memory and takes them through Stockham's mixed-radix passes there. A thread
// takes a butterfly of radix 2 or 4, or two mirrored outputs of one of odd radix.
#include "backends/cuda_plugin/kernels/device.cuh"
#include "backends/cuda_plugin/kernels/signal/fft.hpp"

namespace tenon::cuda {
namespace {

using backend::Complex;

__global__ void fft_roots(const __grid_constant__ RootsParams p) {
  const int64_t k = thread_index();
  // The smaller the angle, the less it loses by rounding.
  const int64_t nearest = 2 * k > p.length ? k - p.length : k;
  Complex root;
  sincospi(-2.0 * nearest / p.length, &root.im, &root.re);
  grid_dependency_sync();
  if (k < p.length) p.roots[k] = root;
}

class Butterfly {
 public:
  __device__ Butterfly(const FftPass& pass, const Complex* roots, const Complex* from, Complex* to,
                       int index)
      : pass_(pass), roots_(roots), from_(from + index) {
    const int run = pass.run.divide(index).quotient;
    to_ = to + index + run * pass.run.value * (pass.radix - 1);
    twiddle_step_ = run * pass.twiddle_step;
  }

  __device__ void compute_two() const {
    const Complex a = load(0);
    const Complex b = load(1);
    store(0, a + b);
    store(1, a - b);
  }

  __device__ void compute_four() const {
    const Complex even_sum = load(0) + load(2);
    const Complex even_difference = load(0) - load(2);
    const Complex odd_sum = load(1) + load(3);
    const Complex turned = times_i(load(1) - load(3));
    store(0, even_sum + odd_sum);
    store(1, even_difference - turned);
    store(2, even_sum - odd_sum);
    store(3, even_difference + turned);
  }

  // Outputs k and radix - k. They meet conjugate roots, and so do inputs j and radix - j.
  __device__ void compute_odd(int k) const {
    const int radix = pass_.radix;
    Complex cosines = load(0);
    Complex sines{0, 0};
    int turn = 0;  // j * k, modulo the radix.
#pragma unroll 1
    for (int j = 1; j <= radix / 2; ++j) {
      turn += turn + k < radix ? k : k - radix;
      const Complex root = roots_[turn * pass_.radix_step];
      cosines = cosines + (load(j) + load(radix - j)) * root.re;
      sines = sines + (load(j) - load(radix - j)) * root.im;
    }
    store(k, k == 0 ? cosines : cosines + times_i(sines));
    if (k != 0) store(radix - k, cosines - times_i(sines));
  }

 private:
  __device__ Complex load(int j) const {
    return from_[j * pass_.butterflies.value];
  }

  // Applies the twiddle factor of output k, unless that is 1.
  __device__ void store(int k, Complex y) const {
    to_[k * pass_.run.value] = k != 0 && twiddle_step_ != 0 ? y * roots_[k * twiddle_step_] : y;
  }

  const FftPass& pass_;
  const Complex* roots_;
  const Complex* from_;
  Complex* to_;
  int64_t twiddle_step_;
};

__device__ void run_pass(const FftPass& pass, const Complex* roots, const Complex* from,
                         Complex* to) {
  const int threads_each = pass.radix % 2 == 0 ? 1 : pass.radix / 2 + 1;
  for (int i = threadIdx.x; i < pass.butterflies.value * threads_each; i += kBlockSize) {
    const auto [k, index] = pass.butterflies.divide(i);
    const Butterfly butterfly(pass, roots, from, to, index);
    if (pass.radix == 4) {
      butterfly.compute_four();
    } else if (pass.radix == 2) {
      butterfly.compute_two();
    } else {
      butterfly.compute_odd(k);
    }
  }
}

// Calls visit(frame, column of the frame, column of the block, row) for the first `rows` of each of
// the block's columns. Neighbouring threads go down a column, or else across the columns.
template <class T, class Visit>
__device__ void for_each_point(const FftStage<T>& p, const FastDivmod<int>& rows, bool goes_down,
                               Visit visit) {
  for (int i = threadIdx.x; i < rows.value * p.width.value; i += kBlockSize) {
    const auto [outer, inner] = (goes_down ? rows : p.width).divide(i);
    const int lane = goes_down ? outer : inner;
    const auto [frame, column] = p.columns.divide(int64_t{blockIdx.x} * p.width.value + lane);
    if (frame < p.frames.count) visit(frame, column, lane, goes_down ? inner : outer);
  }
}

template <class T>
__global__ void __launch_bounds__(kBlockSize) fft_stage(const __grid_constant__ FftStage<T> p) {
  const int width = p.width.value;
  const int64_t points = p.operands.points();
  const bool is_whole_frame = p.columns.value == 1;
  Complex* tile = shared_memory<Complex>();
  Complex* spare = tile + p.size.value * width;
  grid_dependency_sync();

  // The last block's unused columns hold rubbish, which stays in them.
  for_each_point(p, p.size, is_whole_frame, [&](int64_t frame, int64_t column, int lane, int j) {
    const int64_t point = column + j * p.columns.value;
    tile[j * width + lane] = p.from != nullptr
                                 ? p.from[frame * points + point]
                                 : p.operands.load(p.frames.offset(frame), point, p.roots);
  });
  __syncthreads();

#pragma unroll 1
  for (int pass = 0; pass < p.pass_count; ++pass) {
    run_pass(p.passes[pass], p.roots, tile, spare);
    Complex* const written = spare;
    spare = tile;
    tile = written;
    __syncthreads();
  }

  const bool is_first = p.run.value == 1;
  for_each_point(p, p.results, is_first, [&](int64_t frame, int64_t column, int lane, int k) {
    const auto [run, place] = p.run.divide(column);
    const int64_t point = (run * p.size.value + k) * p.run.value + place;
    if (p.to != nullptr) {
      p.to[frame * points + point] = tile[k * width + lane] * p.roots[run * k * p.twiddle_step];
    } else if (point < p.operands.results()) {
      p.operands.store(p.frames.offset(frame, 1), point, p.roots, [&](int64_t j) {
        return tile[(is_whole_frame ? static_cast<int>(j) : k) * width + lane];
      });
    }
  });
}

}  // namespace

Kernel fft_roots_kernel() {
  return address_of(fft_roots);
}

Kernel fft_stage_kernel(tenon_dtype dtype) {
  return dtype == TENON_FLOAT64 ? address_of(fft_stage<double>) : address_of(fft_stage<float>);
}

}  // namespace tenon::cuda
