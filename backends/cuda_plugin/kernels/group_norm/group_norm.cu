// Group and instance normalisation of float32 or 16-bit floats, with its activation.
//
// A block takes a slab of whole groups in one image, and one split of its rows (see
// group_norm.hpp). A thread keeps to a quad of columns, whose moments it finds by Welford's method,
// and those of each group are then summed in float64. If the rows are one split, the same block
// goes on to normalise them. Otherwise a second launch does, whose blocks each sum the splits'
// totals.
#include "backends/cuda_plugin/kernels/group_norm/group_norm.hpp"
#include "backends/cuda_plugin/kernels/pixel_quads.cuh"

namespace tenon::cuda {
namespace {

using backend::kGroupBias;
using backend::kGroupScale;
using backend::kGroupShift;
using backend::kGroupTermCount;
using backend::kGroupWeight;

// What the threads have found, each for the columns of its quad.
struct ThreadMoments {
  Quad<float> means[kBlockSize];
  Quad<float> squares[kBlockSize];  // The sums of the squared distances from the means.
  float counts[kBlockSize];         // By the row that a thread starts on.
};

__device__ GroupTotals operator+(const GroupTotals& a, const GroupTotals& b) {
  return {a.values + b.values, a.squares + b.squares};
}

template <class Element>
class SlabNormalizer {
 public:
  __device__ SlabNormalizer(const GroupNormParams& p, ThreadMoments& moments)
      : p_(p), moments_(moments) {
    // The second launch starts on what the first left in L2.
    const int block = p.measures ? blockIdx.x : gridDim.x - 1 - blockIdx.x;
    const auto [image_split, slab] = p.slabs.divide(block);
    const auto [image, split] = p.splits.divide(image_split);
    const auto [row, quad] = p.slab_quads.divide(threadIdx.x);
    image_ = image;
    slab_ = slab;
    split_ = split;
    column_ = quad * kQuad;
    size_ = row < p.rows_at_once ? count_before(slab_columns(), column_, kQuad) : 0;
    first_row_ = split * p.split_rows + row;
    end_row_ = size_ > 0 ? split * p.split_rows + split_rows() : 0;
  }

  __device__ void run() {
    const int batch_rows = kBatch * p_.rows_at_once;
    const int last_batch = (split_rows() - 1) / batch_rows;
    grid_dependency_sync();
    fetch_terms(threadIdx.x);
#pragma unroll 1
    for (int batch = p_.measures ? 0 : last_batch; batch <= last_batch; ++batch) {
      fetch_batch(first_row_ + batch * batch_rows);
      if (p_.measures) measure_batch(first_row_ + batch * batch_rows);
    }
    p_.measures ? sum_threads() : sum_splits();
    __syncthreads();
    if (!p_.normalizes) return store_totals();
    prepare_channels();
    __syncthreads();

    // The last batch is in registers already, so the batches are taken backwards.
#pragma unroll 1
    for (int batch = last_batch; batch >= 0 && size_ > 0; --batch) {
      if (batch != last_batch) fetch_batch(first_row_ + batch * batch_rows);
      normalize_batch(first_row_ + batch * batch_rows);
    }
  }

 private:
  static constexpr int kBatch = 16 / sizeof(Element);  // The quads that a thread has in flight.
  static constexpr int kQuadsAtOnce = 4;               // Those that it normalises together.

  // The last slab and the last split may be smaller than the others.
  __device__ int slab_columns() const {
    return min(p_.slab_columns, p_.columns - slab_ * p_.slab_columns);
  }
  __device__ int slab_groups() const {
    return p_.group_columns.divide(slab_columns()).quotient;
  }
  __device__ int split_rows() const {
    return min(p_.split_rows, p_.rows - split_ * p_.split_rows);
  }

  // Dynamic shared memory holds each group's totals, in parts, and then arrays by channel.
  __device__ GroupTotals* parts_of(int group) const {
    return shared_memory<GroupTotals>() + group * p_.group_warps;
  }
  __device__ float* by_channel(int array) const {
    return reinterpret_cast<float*>(parts_of(p_.slab_groups)) + array * p_.array_pitch;
  }

  __device__ QuadColumn own_column(const SlabMatrix& matrix) const {
    return {matrix, image_ * matrix.image_stride + slab_ * matrix.slab_stride + column_,
            matrix.pitch, size_};
  }

  template <int kCount>
  __device__ void list_rows(int first, int (&rows)[kCount]) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const int row = first + i * p_.rows_at_once;
      rows[i] = row < end_row_ ? row : kNoPixel;
    }
  }

  __device__ void fetch_batch(int first) {
    int rows[kBatch];
    list_rows(first, rows);
    own_column(p_.x).template fetch<Element>(rows, batch_);
  }

  __device__ void measure_batch(int first) {
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (first + i * p_.rows_at_once >= end_row_) break;
      const Quad<float> x = widen_quad<Element>(batch_[i]);
      const float share = __fdividef(1, ++count_);
#pragma unroll
      for (int j = 0; j < kQuad; ++j) {
        const float distance = x[j] - means_[j];
        means_[j] += distance * share;
        squares_[j] += distance * (x[j] - means_[j]);
      }
    }
  }

  __device__ void sum_threads() {
    moments_.means[threadIdx.x] = means_;
    moments_.squares[threadIdx.x] = squares_;
    if (column_ == 0) moments_.counts[first_row_ - split_ * p_.split_rows] = count_;
    __syncthreads();
    const int width = p_.group_columns.value;
    sum_groups(min(p_.rows_at_once, split_rows()) * width, [&](int group, int term) {
      const auto [row, in_group] = p_.group_columns.divide(term);
      const int column = group * width + in_group;
      const int thread = row * p_.slab_quads.value + column / kQuad;
      const double mean = moments_.means[thread][column % kQuad];
      const double values = moments_.counts[row] * mean;
      return GroupTotals{values, moments_.squares[thread][column % kQuad] + values * mean};
    });
  }

  __device__ GroupTotals* splits_of(int group) const {
    const int64_t index = int64_t{image_} * p_.groups + slab_ * p_.slab_groups + group;
    return p_.split_totals + index * p_.splits.value;
  }

  __device__ void sum_splits() const {
    sum_groups(p_.splits.value, [&](int group, int split) { return splits_of(group)[split]; });
  }

  // Sums `count` terms for each group of the slab, into a part for each warp that it has.
  template <class TermOf>
  __device__ void sum_groups(int count, TermOf term_of) const {
    const int lanes = 1 << p_.group_lane_bits;
    const int lane = threadIdx.x % lanes;
    const auto add = [](double a, double b) { return a + b; };
#pragma unroll 1
    for (int first = 0; first < slab_groups(); first += kBlockSize >> p_.group_lane_bits) {
      const int group = first + (threadIdx.x >> p_.group_lane_bits);
      const bool exists = group < slab_groups();
      GroupTotals sum{};
#pragma unroll 4
      for (int term = exists ? lane : count; term < count; term += lanes) {
        sum = sum + term_of(group, term);
      }
      sum = {warp_reduce(sum.values, lanes, add), warp_reduce(sum.squares, lanes, add)};
      if (exists && lane % kWarpSize == 0) parts_of(group)[lane / kWarpSize] = sum;
    }
  }

  __device__ GroupTotals totals_of(int group) const {
    GroupTotals sum = parts_of(group)[0];
#pragma unroll 1
    for (int part = 1; part < p_.group_warps; ++part) {
      sum = sum + parts_of(group)[part];
    }
    return sum;
  }

  __device__ void store_totals() const {
#pragma unroll 1
    for (int group = threadIdx.x; group < slab_groups(); group += kBlockSize) {
      splits_of(group)[split_] = totals_of(group);
    }
  }

  __device__ int slab_channels() const {
    return slab_groups() * p_.group_channels.value;
  }

  __device__ void fetch_terms(int in_slab) {
    const int channel = slab_ * p_.slab_groups * p_.group_channels.value + in_slab;
#pragma unroll
    for (int t = 0; t < kGroupTermCount; ++t) {
      const ChannelTerm& term = p_.terms[t];
      if (!p_.normalizes || term.data == nullptr || in_slab >= slab_channels()) continue;
      term_bits_[t] = fetch_bits(term, image_ * term.image_stride + channel * term.channel_stride);
    }
  }

  // Fills the arrays by channel, in which the weight includes the inverse of the deviation.
  __device__ void prepare_channels() {
#pragma unroll 1
    for (int channel = threadIdx.x; channel < slab_channels(); channel += kBlockSize) {
      if (channel >= kBlockSize) fetch_terms(channel);
      const GroupTotals totals = totals_of(p_.group_channels.divide(channel).quotient);
      const double mean = totals.values * p_.inverse_count;
      const float variance = totals.squares * p_.inverse_count - mean * mean;
      by_channel(kMeanArray)[channel] = mean;
#pragma unroll
      for (int t = 0; t < kGroupTermCount; ++t) {
        float value = backend::neutral_group_term(t);
        if (p_.terms[t].data != nullptr) value = widen_bits(p_.terms[t], term_bits_[t]);
        if (t == kGroupWeight) value *= rsqrtf(max_nan(variance, 0) + p_.epsilon);
        by_channel(t)[channel] = value;
      }
    }
  }

  // values_of(array, i) gives the array's values for the quad i.
  template <class ValuesOf>
  __device__ void apply_terms(Quad<float> (&quads)[kQuadsAtOnce], ValuesOf values_of) const {
    const auto multiply_add = [&](int factors, int addends) {
#pragma unroll
      for (int i = 0; i < kQuadsAtOnce; ++i) {
        const Quad<float> factor = values_of(factors, i);
        const Quad<float> addend = values_of(addends, i);
#pragma unroll
        for (int j = 0; j < kQuad; ++j) {
          quads[i][j] = fmaf(quads[i][j], factor[j], addend[j]);
        }
      }
    };
#pragma unroll
    for (int i = 0; i < kQuadsAtOnce; ++i) {
      const Quad<float> mean = values_of(kMeanArray, i);
      const Quad<float> x = widen_quad<Element>(batch_[i]);
      quads[i] = {x[0] - mean[0], x[1] - mean[1], x[2] - mean[2], x[3] - mean[3]};
    }
    multiply_add(kGroupWeight, kGroupBias);
    if (p_.terms[kGroupScale].data != nullptr || p_.terms[kGroupShift].data != nullptr)
      multiply_add(kGroupScale, kGroupShift);
  }

  __device__ void normalize_batch(int first) {
#pragma unroll 1
    for (int done = 0; done < kBatch && first < end_row_; done += kQuadsAtOnce) {
      int rows[kQuadsAtOnce];
      list_rows(first, rows);
      Quad<float> quads[kQuadsAtOnce];
      if (p_.is_planar) {
        apply_terms(quads, [&](int array, int i) {
          const float value = by_channel(array)[p_.channel_rows.divide(max(rows[i], 0)).quotient];
          return Quad<float>{value, value, value, value};
        });
      } else {
        apply_terms(quads, [&](int array, int) { return load_quad(by_channel(array) + column_); });
      }
      activate_quads<Element>(quads, p_.epilogue);
      own_column(p_.y).store(rows, quads);

      // Registers cannot be indexed, so the rest of the batch moves up.
      first += kQuadsAtOnce * p_.rows_at_once;
#pragma unroll
      for (int i = kQuadsAtOnce; i < kBatch; ++i) {
        batch_[i - kQuadsAtOnce] = batch_[i];
      }
    }
  }

  const GroupNormParams& p_;
  ThreadMoments& moments_;
  int image_, slab_, split_;
  int column_, size_;  // The thread's quad within the slab.
  int first_row_, end_row_;
  QuadWords<Element> batch_[kBatch];
  uint32_t term_bits_[kGroupTermCount] = {};
  Quad<float> means_{}, squares_{};
  float count_ = 0;
};

template <class Element>
__global__ void __launch_bounds__(kBlockSize, kResidentGroupBlocks)
    normalize_groups(const __grid_constant__ GroupNormParams p) {
  __shared__ ThreadMoments moments;
  prefetch_params(p);
  SlabNormalizer<Element>(p, moments).run();
}

}  // namespace

Kernel group_norm_kernel(tenon_dtype dtype) {
  return for_float_type(
      dtype, []<class Element>(Element) { return address_of(normalize_groups<Element>); });
}

}  // namespace tenon::cuda
