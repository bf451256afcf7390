// A temporary file with no name, which is written once and then read through a mapping. No other
// process can change it, and the system removes it when the last process unmaps it.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/formats/file.hpp"

namespace tenon::core {

// A read-only view of a whole file. It needs no descriptor, and a forked child inherits it.
class Mapping {
 public:
  Mapping(const Descriptor& file, std::uint64_t size);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  std::span<const std::byte> bytes() const { return {data_, size_}; }

  // Takes a range's pages, and some around it, out of the process's resident memory. A read brings
  // them back, so other threads may be reading meanwhile.
  void evict(std::uint64_t offset, std::uint64_t count) const noexcept;

 private:
  std::byte* data_;
  std::uint64_t size_;
};

// The writer's side, which holds the only descriptor. The mapping may outlive it.
class ScratchFile {
 public:
  // In the first temporary folder that is on a disk and has room. Fails with each folder's reason.
  static std::unique_ptr<ScratchFile> create(std::uint64_t size);

  ScratchFile(const std::string& folder, std::uint64_t size);

  void write(std::uint64_t offset, std::string_view bytes);
  const std::shared_ptr<const Mapping>& mapping() const { return mapping_; }

 private:
  Descriptor descriptor_;
  std::shared_ptr<const Mapping> mapping_;
};

}  // namespace tenon::core
