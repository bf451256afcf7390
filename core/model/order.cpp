#include "core/model/order.hpp"

#include <queue>
#include <set>
#include <unordered_map>

namespace tenon::core::onnx {
namespace {

std::vector<ValueId> values_read_by(const Step& step) {
  std::vector<ValueId> values = step.inputs;
  std::erase(values, kNoValue);
  for (const Block& inner : step.blocks) {
    values.insert(values.end(), inner.outer_values.begin(), inner.outer_values.end());
  }
  return values;
}

// For each step, the positions of those that read its outputs, once for each reading.
std::vector<std::vector<std::size_t>> find_readers(const std::vector<Step>& steps) {
  std::unordered_map<ValueId, std::size_t> writers;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    for (const ValueId output : steps[i].outputs) {
      writers[output] = i;
    }
  }
  std::vector<std::vector<std::size_t>> readers(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    for (const ValueId value : values_read_by(steps[i])) {
      const auto writer = writers.find(value);
      if (writer != writers.end()) readers[writer->second].push_back(i);
    }
  }
  return readers;
}

// ONNX asks for nodes in order, but tools that edit models do not always keep them so.
void sort(std::vector<Step>& steps) {
  const std::vector<std::vector<std::size_t>> readers = find_readers(steps);
  std::vector<std::size_t> awaited(steps.size());
  for (const std::vector<std::size_t>& list : readers) {
    for (const std::size_t reader : list) {
      ++awaited[reader];
    }
  }
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (awaited[i] == 0) ready.push(i);
  }

  std::vector<Step> sorted;
  sorted.reserve(steps.size());
  while (!ready.empty()) {
    const std::size_t next = ready.top();
    ready.pop();
    sorted.push_back(std::move(steps[next]));
    for (const std::size_t reader : readers[next]) {
      if (--awaited[reader] == 0) ready.push(reader);
    }
  }
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (awaited[i] > 0) malformed("the graph has a cycle, at or before ", describe(steps[i].node));
  }
  steps = std::move(sorted);
}

}  // namespace

void order_steps(Block& block) {
  sort(block.steps);
  find_lifetimes(block);
}

void find_lifetimes(Block& block) {
  block.last_readers.clear();
  block.outer_values.clear();
  std::set<ValueId> own(block.inputs.begin(), block.inputs.end());
  for (std::size_t i = 0; i < block.steps.size(); ++i) {
    block.steps[i].last_reads.clear();
    own.insert(block.steps[i].outputs.begin(), block.steps[i].outputs.end());
    for (const ValueId value : values_read_by(block.steps[i])) {
      block.last_readers[value] = i;
    }
  }
  for (const ValueId output : block.outputs) {
    block.last_readers[output] = block.steps.size();
  }
  for (const auto& [value, reader] : block.last_readers) {
    if (!own.contains(value)) block.outer_values.push_back(value);
    if (reader < block.steps.size()) block.steps[reader].last_reads.push_back(value);
  }
}

}  // namespace tenon::core::onnx
