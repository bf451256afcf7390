#include "core/ops/print.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>
#include <vector>

#include "core/node/recording.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/join.hpp"
#include "core/support/error.hpp"
#include "core/support/text.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

constexpr std::string_view kOpening = "tensor(";
constexpr int64_t kMostPrecision = 100;
// In the order of tenon_notation.
constexpr std::array kNotations = {std::chars_format::general, std::chars_format::fixed,
                                   std::chars_format::scientific};

void check_print_options(const tenon_print_options& options) {
  if (options.notation < 0 || options.notation >= std::ssize(kNotations)) {
    reject("print", options.notation, " is not a notation");
  }
  if (options.precision < 0 || options.threshold < 0 || options.line_width < 0) {
    reject("print", "the precision, threshold and line width must not be negative");
  }
  if (options.edge_items < 1) reject("print", "needs at least one item at each edge");
}

// The first and last `count` positions of each long dimension.
Tensor edges_of(Tensor x, int64_t count) {
  for (int dim = 0; dim < x.rank(); ++dim) {
    if (x.shape[dim].fixed() - count <= count) continue;
    x = cat(std::array{narrow(x, dim, 0, count), narrow(x, dim, -count, count)}, dim);
  }
  return x;
}

std::string format_element(const Scalar& value, const tenon_print_options& options) {
  if (value.kind() != TypeKind::floating) return to_string(value);
  if (value.real() != value.real()) return "nan";
  // Room for the sign, the point and the 309 digits that may come before it.
  std::array<char, 311 + kMostPrecision> digits;
  const auto precision = static_cast<int>(std::min(options.precision, kMostPrecision));
  const auto end = std::to_chars(digits.begin(), digits.end(), value.real(),
                                 kNotations[options.notation], precision);
  return {digits.begin(), end.ptr};
}

// Row-major, and padded to one width.
std::vector<std::string> format_elements(const Tensor& x, const tenon_print_options& options) {
  const DType dtype = widened(x.dtype);
  std::vector<std::uint64_t> buffer(x.numel().fixed());
  read("print", x, dtype, buffer.data());

  const auto* bytes = reinterpret_cast<const std::byte*>(buffer.data());
  std::vector<std::string> texts;
  std::size_t width = 0;
  for (int64_t i = 0; i < x.numel(); ++i) {
    texts.push_back(format_element(Scalar::load(bytes + i * dtype_size(dtype), dtype), options));
    width = std::max(width, texts.back().size());
  }
  for (std::string& text : texts)
    text.insert(0, width - text.size(), ' ');
  return texts;
}

// Writes nested brackets, as NumPy and PyTorch do.
class Printer {
 public:
  Printer(const Tensor& x, const tenon_print_options& options)
      : options_(options),
        shape_(x.shape),
        shown_(x.numel() > options.threshold ? edges_of(x, options.edge_items) : x),
        elements_(format_elements(shown_, options)) {}

  std::string text() {
    out_ = kOpening;
    if (elements_.empty()) return out_ + "[]";
    write(0);
    return out_;
  }

 private:
  void write(int dim) {
    if (dim == shape_.size()) return append(out_, elements_[next_++]);
    out_ += '[';
    for (int64_t i = 0; i < shown_.shape[dim]; ++i) {
      if (i > 0) separate(dim);
      if (i == options_.edge_items && shown_.shape[dim] < shape_[dim]) {
        out_ += "...";
        separate(dim);
      }
      write(dim + 1);
    }
    out_ += ']';
  }

  void separate(int dim) {
    const int inner_dims = shape_.size() - 1 - dim;
    const std::size_t column = out_.size() - (out_.rfind('\n') + 1);
    out_ += ',';
    if (inner_dims == 0 &&
        std::cmp_less_equal(column + elements_.front().size() + 3, options_.line_width)) {
      out_ += ' ';
    } else {
      out_.append(std::max(inner_dims, 1), '\n');
      out_.append(kOpening.size() + dim + 1, ' ');
    }
  }

  tenon_print_options options_;
  Shape shape_;
  Tensor shown_;
  std::vector<std::string> elements_;
  std::size_t next_ = 0;
  std::string out_;
};

}  // namespace

std::string print(const Tensor& x, const tenon_print_options& options) {
  check_print_options(options);
  forbid_during_capture("print");
  x.storage->require_ready("print");
  if (x.device().is_asynchronous()) x.storage->order_after_users(*current_stream(x.device()));
  return concat(Printer(x, options).text(), ", shape=", x.shape, ", dtype=", dtype_name(x.dtype),
                ", device=", x.device(), ')');
}

}  // namespace tenon::core
