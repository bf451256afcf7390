// Making up the inputs that the command line does not give.
#pragma once

#include <tenon/model.hpp>
#include <tenon/random.hpp>

#include <string>
#include <vector>

#include "cli/commands.hpp"
#include "cli/sizes.hpp"

namespace tenon::cli {

// An input to make up, whose type and rank the model states.
struct MissingInput {
  std::string name;
  std::string description;  // Such as "int64 [batch, 128]".
  DType dtype;
  std::vector<Dimension> shape;
};

// A seeded sequence of complete sets of inputs for a model.
class InputMaker {
 public:
  // Reads --input, checks --dim, and says on standard error which sizes the other inputs get.
  InputMaker(const Model& model, const Arguments& arguments);

  // The given inputs and made-up ones, on the CPU. Each call draws anew from every range.
  NamedTensors next();

  // Every named dimension of the inputs, whatever set it.
  const NamedSizes& sizes() const { return sizes_; }

 private:
  NamedTensors given_;
  std::vector<MissingInput> missing_;
  NamedSizes sizes_;
  // Sizes have a generator of their own, so that every model meets the same sequence of them.
  Generator size_generator_{1};
  Generator value_generator_{0};
};

}  // namespace tenon::cli
