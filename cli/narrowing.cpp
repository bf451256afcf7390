#include "cli/narrowing.hpp"

#include <tenon/elementwise.hpp>

#include <sstream>
#include <stdexcept>

namespace tenon::cli {
namespace {

// Floats may be rounded, but not to infinity.
Tensor lost_values(const Tensor& given, const Tensor& converted) {
  if (is_floating_point(given.dtype())) return isfinite(given) & isinf(converted);
  // Through float64 a negative number that wrapped to uint64 shows too.
  return converted.to(DType::float64) != given.to(DType::float64);
}

}  // namespace

Tensor narrow_input(const std::string& name, const Tensor& given, DType wanted) {
  Tensor converted = given.to(wanted);
  const Tensor lost = lost_values(given, converted).flatten();
  if (!lost.any().item<bool>()) return converted;

  const Tensor first = given.flatten()[lost.to(DType::uint8).argmax().item<std::int64_t>()];
  std::ostringstream value;
  if (is_floating_point(given.dtype())) {
    value << first.item<double>();
  } else {
    value << first.item<std::int64_t>();
  }
  refuse_misfit(name, value.str(), wanted);
}

void refuse_misfit(const std::string& name, const std::string& value, DType wanted) {
  throw std::runtime_error("input '" + name + "' holds " + value +
                           ", which does not fit the model's " + to_string(wanted));
}

}  // namespace tenon::cli
