// The elementwise programs that fused kernels know by their form.
#pragma once

#include <array>
#include <optional>

#include <tenon/plugin.h>

namespace tenon::cuda {

// Each is false for a node of another kind, or with several outputs.
bool is_conversion(const tenon_node& node);
bool is_negation(const tenon_node& node);
bool is_multiplication(const tenon_node& node);  // Of inputs 0 and 1.

// A program that computes a * b + c * d, or a * b - c * d, from four inputs.
struct SumOfProducts {
  std::array<int, 4> inputs;
  bool subtracts;
  bool rounds_products;  // Whether each is rounded to the output's type before they are added.
};

std::optional<SumOfProducts> as_sum_of_products(const tenon_node& node);

}  // namespace tenon::cuda
