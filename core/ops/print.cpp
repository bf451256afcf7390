#include "core/ops/print.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <vector>

#include "core/node/recording.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/join.hpp"
#include "core/support/text.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

constexpr std::string_view kOpening = "tensor(";
constexpr int64_t kMostElementsInFull = 1000;
constexpr int64_t kEdgeItems = 3;
constexpr std::size_t kLineWidth = 100;
constexpr int kSignificantDigits = 6;

// The first and last few positions of each long dimension.
Tensor edges_of(Tensor x) {
  for (int dim = 0; dim < x.rank(); ++dim) {
    if (x.shape[dim] <= 2 * kEdgeItems) continue;
    x = cat(std::array{narrow(x, dim, 0, kEdgeItems), narrow(x, dim, -kEdgeItems, kEdgeItems)},
            dim);
  }
  return x;
}

std::string format_element(const Scalar& value) {
  if (value.kind() != TypeKind::floating) return to_string(value);
  if (value.real() != value.real()) return "nan";
  std::array<char, 32> digits;
  const auto end = std::to_chars(digits.begin(), digits.end(), value.real(),
                                 std::chars_format::general, kSignificantDigits);
  return {digits.begin(), end.ptr};
}

// Row-major, and padded to one width.
std::vector<std::string> format_elements(const Tensor& x) {
  const DType dtype = widened(x.dtype);
  std::vector<std::uint64_t> buffer(x.numel().fixed());
  read("print", x, dtype, buffer.data());

  const auto* bytes = reinterpret_cast<const std::byte*>(buffer.data());
  std::vector<std::string> texts;
  std::size_t width = 0;
  for (int64_t i = 0; i < x.numel(); ++i) {
    texts.push_back(format_element(Scalar::load(bytes + i * dtype_size(dtype), dtype)));
    width = std::max(width, texts.back().size());
  }
  for (std::string& text : texts)
    text.insert(0, width - text.size(), ' ');
  return texts;
}

// Writes nested brackets, as NumPy and PyTorch do.
class Printer {
 public:
  explicit Printer(const Tensor& x)
      : shape_(x.shape),
        shown_(x.numel() > kMostElementsInFull ? edges_of(x) : x),
        elements_(format_elements(shown_)) {}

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
      if (i == kEdgeItems && shown_.shape[dim] < shape_[dim]) {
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
    if (inner_dims == 0 && column + elements_.front().size() + 3 <= kLineWidth) {
      out_ += ' ';
    } else {
      out_.append(std::max(inner_dims, 1), '\n');
      out_.append(kOpening.size() + dim + 1, ' ');
    }
  }

  Shape shape_;
  Tensor shown_;
  std::vector<std::string> elements_;
  std::size_t next_ = 0;
  std::string out_;
};

}  // namespace

std::string print(const Tensor& x) {
  forbid_during_capture("print");
  x.storage->require_ready("print");
  if (x.device().is_asynchronous()) x.storage->order_after_users(*current_stream(x.device()));
  return concat(Printer(x).text(), ", shape=", x.shape, ", dtype=", dtype_name(x.dtype),
                ", device=", x.device(), ')');
}

}  // namespace tenon::core
