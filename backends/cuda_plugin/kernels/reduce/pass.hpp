// One pass of the general kernel over a reduction, and the second that a long one needs.
#pragma once

#include "backends/cuda_plugin/kernels/command_list.hpp"
#include "backends/cuda_plugin/kernels/reduce/reduce.hpp"

namespace tenon::cuda {

// The type in which a reduction accumulates elements of this one.
tenon_dtype total_type(tenon_dtype dtype);

class Pass {
 public:
  // x has the strides kept[0] and reduced[0], and y has kept[1].
  Pass(const GpuInfo& gpu, tenon_combiner combiner, const Dimensions<2>& kept,
       const Dimensions<1>& reduced);

  tenon_combiner combiner() const { return params_.combiner; }
  // The kept and the reduced dimensions, both in the order of x's memory.
  const Dimensions<2>& kept() const { return kept_; }
  const Dimensions<1>& reduced() const { return reduced_; }

  std::int64_t parts() const { return params_.parts.value; }
  bool fills_gpu() const;  // Whether the outputs alone, unsplit, give enough blocks.

  // Appends a pass that writes the totals of each part, densely and one after the other.
  void add_parts(const Elements& x, const Elements& totals, CommandList& commands) const;

  // Appends the one or two passes that write the results. A mean is of `count` elements.
  void add_all(const Elements& x, const Elements& y, std::int64_t count, void* workspace,
               CommandList& commands) const;
  std::int64_t workspace_bytes() const;

 private:
  int choose_lanes() const;
  std::int64_t wanted_blocks() const;
  std::int64_t partial_bytes() const;
  Pass second_pass() const;
  void add_last(const Elements& x, const Elements& y, std::int64_t count, CommandList& commands);
  void add(const Elements& x, const Elements& y, CommandList& commands);

  GpuInfo gpu_;
  Dimensions<2> kept_;
  Dimensions<1> reduced_;
  ReduceParams params_{};
  std::int64_t blocks_;
};

}  // namespace tenon::cuda
