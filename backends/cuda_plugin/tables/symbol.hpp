// What a Kernel points to, in a plugin whose selectors are tables.
#pragma once

namespace tenon::cuda {

struct KernelSymbol {
  const void* fat_binary;  // That of the kernel's .cu file.
  const char* name;        // As mangled there.
};

}  // namespace tenon::cuda
