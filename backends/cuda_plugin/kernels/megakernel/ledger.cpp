#include "backends/cuda_plugin/kernels/megakernel/ledger.hpp"

#include <algorithm>
#include <utility>

namespace tenon::cuda::mega {
namespace {

constexpr int kMailboxAlignment = 128;  // A cache line.

bool is_vector(const tenon_operand& operand) {
  return as_rows(operand, operand.dtype, 1, element_count(operand)).has_value();
}

Vector in_memory(const void* data, int element_bytes) {
  return {reinterpret_cast<std::uintptr_t>(data), element_bytes, /*is_mailbox=*/false};
}

}  // namespace

Vector Ledger::vector_at(const void* data, tenon_dtype dtype) {
  return in_memory(data, element_bytes(dtype));
}

Vector Ledger::read(const Extent& extent, tenon_dtype dtype, std::size_t reader) {
  const std::optional<std::size_t> writer = writer_of(extent, reader);
  if (!writer) {
    external_reads_.push_back(extent);
    return vector_at(extent.begin, dtype);
  }
  const auto result = std::ranges::find(results_, *writer, &Result::writer);
  if (!require(result != results_.end())) return {};
  require(result->extent.contains(extent) &&
          result->mailbox.element_bytes() == element_bytes(dtype));
  return result->mailbox.advanced(extent.begin - result->extent.begin);
}

Vector Ledger::read(const tenon_operand& operand, std::size_t reader) {
  if (!is_present(operand) || !require(is_vector(operand))) return {};
  if (backend::is_constant(operand)) return vector_at(operand.data, operand.dtype);
  return read(Extent(operand), operand.dtype, reader);
}

void Ledger::read_external(const Extent& extent, std::size_t reader) {
  require(is_external(extent, reader));
  external_reads_.push_back(extent);
}

int Ledger::reserve_mailbox(std::int64_t bytes) {
  // The last mailbox may pass the end, since no phase reads the result of the last.
  require(mailbox_bytes_ <= kMailboxBytes);
  return static_cast<int>(
      std::exchange(mailbox_bytes_, mailbox_bytes_ + round_up(bytes, kMailboxAlignment)));
}

Vector Ledger::close_phase(std::size_t end) {
  const std::size_t first = results_.empty() ? 0 : results_.back().writer + 1;
  const tenon_operand& result = nodes_[end - 1]->outputs[0];
  require(is_vector(result));
  const Extent extent(result);
  const Vector mailbox(reserve_mailbox(extent.end - extent.begin), element_bytes(result.dtype),
                       /*is_mailbox=*/true);
  results_.push_back({end - 1, extent, mailbox, std::exchange(external_reads_, {})});
  for (std::size_t node = first; node + 1 < end; ++node) {
    if (nodes_[node]->kind == TENON_NODE_APPEND) {
      require(!races_with_reads(Extent(nodes_[node]->outputs[0]), results_.size() - 1));
    } else {
      require(is_dead_before(node, end));
    }
  }
  return mailbox;
}

// A phase starts only once it has all of the result of the one before, except that a head of
// attention needs only its own part. So by then, all phases before that one have finished reading.
bool Ledger::races_with_reads(const Extent& store, std::size_t phase) const {
  const auto overlaps = [&](const Extent& read) { return store.overlaps(read); };
  return std::ranges::any_of(results_[phase].external_reads, overlaps) ||
         (phase > 0 && std::ranges::any_of(results_[phase - 1].external_reads, overlaps));
}

std::optional<std::vector<Vector>> Ledger::outputs_of(std::size_t count) const {
  const std::size_t end = end_of(count - 1);
  std::vector<Vector> outputs(count);
  std::vector<Extent> stores;
  for (const tenon_node* node : nodes_.first(end)) {
    if (node->kind == TENON_NODE_APPEND) stores.emplace_back(node->outputs[0]);
  }
  for (std::size_t phase = 0; phase < count; ++phase) {
    const Result& result = results_[phase];
    if (is_dead_before(result.writer, end)) continue;
    const auto overlaps = [&](const Extent& other) { return result.extent.overlaps(other); };
    if (std::ranges::any_of(stores, overlaps) || races_with_reads(result.extent, phase)) {
      return std::nullopt;
    }
    stores.push_back(result.extent);
    outputs[phase] = in_memory(result.extent.begin, result.mailbox.element_bytes());
  }
  return outputs;
}

int Ledger::element_bytes(tenon_dtype dtype) {
  require(dtype == dtype_ || dtype == TENON_FLOAT32);
  return size_of(dtype);
}

std::optional<std::size_t> Ledger::writer_of(const Extent& extent, std::size_t reader) {
  while (writes_.size() < reader) {
    writes_.emplace_back(nodes_[writes_.size()]->outputs[0]);
  }
  for (std::size_t node = reader; node-- > 0;) {
    if (writes_[node].overlaps(extent)) return node;
  }
  return std::nullopt;
}

// Whether nothing from `end` on reads the node's output.
bool Ledger::is_dead_before(std::size_t writer, std::size_t end) const {
  const Extent output(nodes_[writer]->outputs[0]);
  const auto ends_its_life = [&](const tenon_operand& input) {
    return (input.flags & TENON_OPERAND_LAST_USE) != 0 && input.packed_format == 0 &&
           Extent(input).overlaps(output);
  };
  return std::ranges::any_of(nodes_.first(end).subspan(writer + 1), [&](const tenon_node* node) {
    return std::any_of(node->inputs, node->inputs + node->input_count, ends_its_life);
  });
}

}  // namespace tenon::cuda::mega
