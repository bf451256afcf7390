// From a specification to the text of a PTX module with one kernel.
#pragma once

#include <string>

#include "backends/cuda_plugin/kernels/generated/kernel_writer.hpp"

namespace tenon::cuda {

void write_map(const KernelSpec& spec, KernelWriter& writer);
void write_tiled_map(const KernelSpec& spec, KernelWriter& writer);
void write_reduction(const KernelSpec& spec, KernelWriter& writer);

// The kernel's name in its module, and in profilers.
inline const char* kernel_name(const KernelSpec& spec) {
  switch (spec.form) {
    case KernelForm::kMap: return "tenon_generated_map";
    case KernelForm::kTiledMap: return "tenon_generated_tiled_map";
    default: return "tenon_generated_reduction";
  }
}

// `architecture` is that of the plugin's own kernels, such as 90.
inline std::string write_module(const KernelSpec& spec, int architecture) {
  KernelWriter writer(spec, architecture);
  switch (spec.form) {
    case KernelForm::kMap: write_map(spec, writer); break;
    case KernelForm::kTiledMap: write_tiled_map(spec, writer); break;
    default: write_reduction(spec, writer);
  }
  return writer.finish();
}

}  // namespace tenon::cuda
