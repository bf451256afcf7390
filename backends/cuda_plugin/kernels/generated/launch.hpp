// One launch of a generated kernel: its specification, its parameters and its grid.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <utility>

#include "backends/cuda_plugin/kernels/command_list.hpp"
#include "backends/cuda_plugin/kernels/elementwise/bound_program.hpp"
#include "backends/cuda_plugin/kernels/generated/cache.hpp"

namespace tenon::cuda {

class GeneratedLaunch {
 public:
  GeneratedLaunch(KernelForm form, const BoundProgram& program);

  // The maker completes this, and sets the rest with the functions below.
  KernelSpec& spec() { return spec_; }

  void add_axes(const ProgramLayout& layout);
  void set_blocks(std::int64_t blocks) { blocks_ = blocks; }

  template <class Head>
  void set_head(const Head& head) {
    set(0, head);
  }

  // Appends the launch. Unless its kernel is compiled, `add_precompiled` must append one command
  // that gives the same bits, and that one serves until then.
  template <class AddPrecompiled>
  void add_to(CommandList& commands, AddPrecompiled add_precompiled) const {
    KernelCache* const cache = commands.kernel_cache();
    std::shared_ptr<GeneratedKernel> kernel = cache == nullptr ? nullptr : cache->find(spec_);
    if (kernel == nullptr) return add_precompiled();
    const Launch launch{nullptr, blocks_, spec_.threads()};
    const auto params = std::span(params_).first(ParamLayout(spec_).bytes());
    if (kernel->is_compiled()) return commands.add_generated(std::move(kernel), launch, params);
    add_precompiled();
    commands.await_replacement(std::move(kernel), launch, params);
  }

 private:
  template <class Value>
  void set(int offset, const Value& value) {
    std::memcpy(&params_[offset], &value, sizeof value);
  }

  KernelSpec spec_{};
  std::array<std::byte, ParamLayout::kMostBytes> params_{};
  std::int64_t blocks_ = 0;
};

// The largest power of two that divides all these numbers, which must not all be zero.
template <class... Numbers>
int common_alignment(Numbers... numbers) {
  const std::int64_t bits = (static_cast<std::int64_t>(numbers) | ...);
  return static_cast<int>(bits & -bits);
}

// The most elements, up to `limit`, that an access at this address can move.
int aligned_width(const Elements& operand, int limit);

// The same for operand i wherever its rows start, along all dimensions but `skipped`.
int aligned_width(const ProgramLayout& layout, int i, int skipped, int limit);

// As many vectors as a thread should load at once, up to `wanted`. Long programs take fewer, since
// they are not bound by memory and would take long to compile.
int limit_unroll(const KernelSpec& spec, int wanted);

// For an elementwise program whose reach is at most kLongestReach.
GeneratedLaunch plan_map(const BoundProgram& program, const ProgramLayout& layout, bool backwards);

}  // namespace tenon::cuda
