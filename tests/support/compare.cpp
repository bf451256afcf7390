#include "tests/support/compare.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>

namespace tenon::test {
namespace {

constexpr std::int64_t kElementsShown = 6;

bool element_matches(Number actual, const Expected& expected, std::int64_t position) {
  const Number exact = expected.exact.values[position];
  const double slack = expected.slack[position];
  const DType dtype = expected.exact.dtype;
  if (slack == kAnyValue) return true;
  if (std::isnan(exact)) return std::isnan(actual);
  if (std::isinf(exact) || !is_floating_point(dtype)) return actual == exact;
  if (expected.signed_zeros && exact == 0 && std::signbit(actual) != std::signbit(exact)) {
    return false;
  }
  if (actual >= exact - slack && actual <= exact + slack) return true;
  return actual >= round_to(dtype, exact - slack) && actual <= round_to(dtype, exact + slack);
}

}  // namespace

std::string mismatch(const Array& actual, const Expected& expected) {
  const Array& exact = expected.exact;
  std::ostringstream text;
  if (actual.dtype != exact.dtype || actual.shape != exact.shape) {
    text << "got " << actual.dtype << to_string(actual.shape) << ", expected " << exact.dtype
         << to_string(exact.shape);
    return text.str();
  }

  const int digits = element_size(exact.dtype) == sizeof(double) ? 20 : 10;
  std::int64_t wrong = 0;
  std::int64_t last_wrong = 0;
  for (std::int64_t i = 0; i < exact.size(); ++i) {
    if (element_matches(actual.values[i], expected, i)) continue;
    last_wrong = i;
    if (++wrong > kElementsShown) continue;
    text << "\n  at " << to_string(index_of(exact.shape, i)) << ": got "
         << std::setprecision(digits) << actual.values[i] << ", expected " << exact.values[i]
         << " within " << std::setprecision(2) << expected.slack[i];
  }
  if (wrong == 0) return {};
  return std::to_string(wrong) + " of the " + std::to_string(exact.size()) + " elements of " +
         to_string(exact.dtype) + to_string(exact.shape) + " are wrong, the last at " +
         to_string(index_of(exact.shape, last_wrong)) + text.str();
}

testing::AssertionResult matches(const Tensor& actual, const Expected& expected) {
  const std::string problem = mismatch(to_array(actual), expected);
  return problem.empty() ? testing::AssertionSuccess() : testing::AssertionFailure() << problem;
}

testing::AssertionResult holds(const Tensor& actual, const std::vector<Number>& values) {
  if (actual.numel() != static_cast<std::int64_t>(values.size())) {
    return testing::AssertionFailure() << "expected " << values.size() << " values in " << actual;
  }
  Array wanted(actual.dtype(), actual.shape());
  wanted.values = values;
  return matches(actual, wanted);
}

testing::AssertionResult is_close(const Tensor& actual, const Tensor& wanted, double tolerance) {
  Expected expected = to_array(wanted);
  double largest = 0;
  for (const Number value : expected.exact.values) {
    if (std::isfinite(value)) largest = std::max<double>(largest, std::abs(value));
  }
  std::fill(expected.slack.begin(), expected.slack.end(), tolerance * largest);
  return matches(actual, expected);
}

testing::AssertionResult mentions(const std::string& text,
                                  const std::vector<std::string>& phrases) {
  for (const std::string& phrase : phrases) {
    if (text.find(phrase) == std::string::npos) {
      return testing::AssertionFailure() << "no \"" << phrase << "\" in: " << text;
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult fails(const std::function<void()>& call, ErrorCode code,
                               const std::vector<std::string>& phrases) {
  try {
    call();
  } catch (const Error& error) {
    const std::string message = error.what();
    if (error.code() != code) {
      return testing::AssertionFailure() << "the error has code " << static_cast<int>(error.code())
                                         << ", not " << static_cast<int>(code) << ": " << message;
    }
    return mentions(message, phrases);
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace tenon::test
