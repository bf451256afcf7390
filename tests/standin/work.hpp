// Nodes made ready to run later, on the CPU's kernels.
#pragma once

#include <tenon/plugin.h>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tests/standin/memory.hpp"

namespace tenon::standin {

// Whether simpler nodes could do the same work.
bool is_fused(const tenon_node& node);

// As the CPU does, which has opinions on layouts, packing and workspace.
tenon_status query_kernels(const tenon_node& node, tenon_needs& needs);

class Work {
 public:
  Work(const Memory& memory, std::span<const tenon_node* const> nodes);

  void run() const;
  int pack_count() const { return pack_count_; }

 private:
  void* locate(const Memory& memory, const void* address, std::int64_t begin, std::int64_t end);
  tenon_operand on_host(const Memory& memory, tenon_operand operand);
  std::function<void()> prepare(const Memory& memory, const tenon_node& node);
  std::function<void()> prepare_transfer(const Memory& memory, const tenon_node& node);
  std::function<void()> prepare_conditional(const Memory& memory, const tenon_node& node);

  std::vector<std::function<void()>> calls_;
  std::vector<std::shared_ptr<Block>> blocks_;
  int pack_count_ = 0;
};

}  // namespace tenon::standin
