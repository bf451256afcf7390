// Seeded models that take any sizes, each beside the eager calls that mean the same.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tests/formats/onnx_writer.hpp"

namespace tenon::test {

// It takes two float32 inputs of rank 3, and every value in it is of that kind too.
class RandomModel {
 public:
  explicit RandomModel(unsigned seed);

  const GraphSpec& graph() const { return graph_; }
  // The names of its steps, for a failure's message.
  const std::string& summary() const { return summary_; }

  std::vector<Tensor> run_eagerly(const Tensor& x, const Tensor& y) const;

 private:
  GraphSpec graph_;
  std::string summary_;
  std::vector<std::function<Tensor(const std::vector<Tensor>&)>> steps_;
  std::vector<std::size_t> outputs_;
};

}  // namespace tenon::test
