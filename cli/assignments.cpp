#include "cli/assignments.hpp"

#include <CLI/CLI.hpp>

#include <charconv>
#include <limits>

#include "cli/literal.hpp"

namespace tenon::cli {
namespace {

constexpr std::int64_t kMaxSize = std::numeric_limits<std::int32_t>::max();

[[noreturn]] void refuse_dim(const std::string& assignment, const std::string& expected) {
  throw CLI::ValidationError("--dim", "expected " + expected + ", not '" + assignment + "'");
}

std::int64_t parse_size(const std::string& assignment, const std::string& digits) {
  std::int64_t size = 0;
  const char* const end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, size);
  if (error != std::errc() || stop != end || size < 0 || size > kMaxSize) {
    refuse_dim(assignment, "each size to be a whole number from 0 to " + std::to_string(kMaxSize));
  }
  return size;
}

}  // namespace

void add_input(const std::string& assignment, std::vector<GivenInput>& inputs) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos || equals + 1 == assignment.size()) {
    throw CLI::ValidationError("--input",
                               "expected NAME=FILE or NAME=JSON, not '" + assignment + "'");
  }
  const std::string source = assignment.substr(equals + 1);
  const GivenInput input{assignment.substr(0, equals), source, is_literal(source)};
  for (const GivenInput& earlier : inputs) {
    if (earlier.name == input.name) {
      throw CLI::ValidationError("--input", "'" + input.name + "' is given twice");
    }
  }
  inputs.push_back(input);
}

void add_dim(const std::string& assignment, NamedSizes& dims) {
  const std::size_t equals = assignment.rfind('=');
  if (equals == std::string::npos || equals == 0) refuse_dim(assignment, "NAME=N or NAME=LOW:HIGH");
  const std::string name = assignment.substr(0, equals);
  const std::string value = assignment.substr(equals + 1);
  const std::size_t colon = value.find(':');

  SizeChoice size{.is_range = colon != std::string::npos};
  size.low = parse_size(assignment, value.substr(0, colon));
  size.high = size.is_range ? parse_size(assignment, value.substr(colon + 1)) : size.low;
  if (size.low > size.high) refuse_dim(assignment, "a range with its lower end first");
  if (!dims.emplace(name, size).second) {
    throw CLI::ValidationError("--dim", "'" + name + "' is given twice");
  }
}

}  // namespace tenon::cli
