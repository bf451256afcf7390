// The sizes of a model's named dimensions, such as "batch".
#pragma once

#include <tenon/io.hpp>
#include <tenon/model_info.hpp>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace tenon::cli {

// One size, or the inclusive bounds between which each run draws its own.
struct SizeChoice {
  std::int64_t low = 1;
  std::int64_t high = 1;
  // True for N:N too, which times one size in the way that a range is timed.
  bool is_range = false;
};

using NamedSizes = std::map<std::string, SizeChoice>;

// As --dim spells it: "8" or "8:256".
std::string describe_size(const SizeChoice& size);

bool has_range(const NamedSizes& sizes);

// The sizes that --dim and the given inputs set. Throws if a --dim names no dimension of the
// inputs, or contradicts a given input.
NamedSizes resolve_sizes(const std::vector<Port>& ports, const NamedTensors& given,
                         const NamedSizes& dims);

}  // namespace tenon::cli
