// GEMM of float16 rows with a weight that stays float16, for Arm processors with the FHM extension.
#pragma once

#include "backends/cpu/kernels/family.hpp"

namespace tenon::cpu {

// Whether what follows is defined.
#ifdef __aarch64__
inline constexpr bool kHasHalfMatmul = true;
#else
inline constexpr bool kHasHalfMatmul = false;
#endif

// For a node whose right factor is a weight.
bool suits_half_matmul(const tenon_node& node);

extern const Family kHalfMatmul;
const Kernel& half_pack_kernel(const tenon_node& node);

}  // namespace tenon::cpu
