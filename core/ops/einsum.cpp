#include "core/ops/einsum.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "core/ops/copy.hpp"
#include "core/ops/matmul.hpp"
#include "core/ops/reduce.hpp"
#include "core/support/error.hpp"
#include "core/tensor/scalar.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

// A letter for each dimension. Those under an ellipsis get other characters, from its end.
using Labels = std::string;

struct Factor {
  Tensor tensor;
  Labels labels;
};

constexpr std::string_view kEllipsis = "...";
constexpr std::string_view kEllipsisLabels = "#$%&98765432";

bool has(const Labels& labels, char label) {
  return labels.find(label) != Labels::npos;
}

Labels common(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return !has(others, label); });
  return labels;
}

Labels without(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return has(others, label); });
  return labels;
}

Labels spell_out(Labels labels, std::size_t ellipsis_rank) {
  const std::size_t start = labels.find(kEllipsis);
  if (start != Labels::npos && ellipsis_rank <= kEllipsisLabels.size()) {
    labels.replace(start, kEllipsis.size(),
                   kEllipsisLabels.substr(kEllipsisLabels.size() - ellipsis_rank));
  }
  return labels;
}

std::vector<Factor> parse_terms(std::string_view text, std::span<const Tensor> inputs) {
  const std::size_t count = std::ranges::count(text, ',') + 1;
  if (count != inputs.size()) {
    reject("einsum", "the equation has ", count, " terms, but there are ", inputs.size(),
           " tensors");
  }
  std::vector<Factor> terms;
  for (const Tensor& input : inputs) {
    const Labels written(text.substr(0, text.find(',')));
    text.remove_prefix(std::min(written.size() + 1, text.size()));
    const Labels labels = spell_out(written, input.rank() + kEllipsis.size() - written.size());
    if (std::ssize(labels) != input.rank() || has(labels, '.')) {
      reject("einsum", "the term '", written, "' does not fit ", input);
    }
    terms.push_back({input, labels});
  }
  return terms;
}

// With no arrow: the ellipsis, and then the letters that come once, in alphabetical order.
Labels output_labels(const std::optional<Labels>& written, const Labels& all) {
  const Labels ellipsis = common(Labels(kEllipsisLabels), all);
  if (written) return spell_out(*written, ellipsis.size());
  Labels letters = without(all, ellipsis);
  std::erase_if(letters, [&](char label) { return std::ranges::count(all, label) > 1; });
  std::ranges::sort(letters);
  return ellipsis + letters;
}

// Afterwards a label has one size everywhere, and comes at most once in a term.
void broadcast_and_take_diagonals(std::vector<Factor>& terms) {
  std::map<char, Size> sizes;
  for (const auto& [tensor, labels] : terms) {
    for (int dim = 0; dim < tensor.rank(); ++dim) {
      Size& size = sizes.emplace(labels[dim], 1).first->second;
      if (size == 1) size = tensor.shape[dim];
    }
  }
  for (auto& [tensor, labels] : terms) {
    Shape shape;
    for (const char label : labels) {
      shape.push_back(sizes[label]);
    }
    tensor = broadcast_to("einsum", tensor, shape);
    for (int dim = tensor.rank() - 1; dim > 0; --dim) {
      const int first = static_cast<int>(labels.find(labels[dim]));
      if (first == dim) continue;
      tensor.strides[first] += tensor.strides[dim];
      tensor.strides.erase(dim);
      tensor.shape.erase(dim);
      labels.erase(dim, 1);
    }
  }
}

// The term with these labels in this order, summed over its others.
Tensor arrange(const Factor& term, const Labels& wanted) {
  Dims order;
  for (const char label : wanted + without(term.labels, wanted)) {
    if (!has(term.labels, label))
      reject("einsum", "the output's label '", label, "' is in no input");
    order.push_back(static_cast<int64_t>(term.labels.find(label)));
  }
  const Tensor permuted = permute(term.tensor, order);
  const Dims others = Dims::iota(order.size()).slice(wanted.size());
  return others.empty() ? permuted
                        : to(reduce(TENON_REDUCE_SUM, permuted, others, false), permuted.dtype);
}

Factor multiply(const Factor& a, const Factor& b, const Labels& needed) {
  const Labels shared = common(a.labels, b.labels);
  const Labels batch = common(shared, needed);
  const Labels inner = without(shared, needed);
  const Labels rows = common(without(a.labels, shared), needed);
  const Labels columns = common(without(b.labels, shared), needed);
  const Tensor left = arrange(a, batch + rows + inner);
  const Tensor right = arrange(b, batch + inner + columns);

  const int batch_rank = static_cast<int>(batch.size());
  const Shape batch_shape = left.shape.slice(0, batch_rank);
  const Shape row_shape = left.shape.slice(batch_rank, batch_rank + rows.size());
  const Size depth = left.shape.slice(batch_rank + rows.size()).product();
  const Shape column_shape = right.shape.slice(batch_rank + inner.size());
  const Tensor product = matmul(reshape(left, batch_shape + Shape{row_shape.product(), depth}),
                                reshape(right, batch_shape + Shape{depth, column_shape.product()}));
  return {reshape(product, batch_shape + row_shape + column_shape), batch + rows + columns};
}

Labels labels_of(std::span<const Factor> terms) {
  Labels all;
  for (const Factor& term : terms) {
    all += term.labels;
  }
  return all;
}

// The labels that the output or a term other than these two has.
Labels needed_beyond(std::span<const Factor> terms, std::size_t a, std::size_t b, Labels output) {
  for (std::size_t i = 0; i < terms.size(); ++i) {
    if (i != a && i != b) output += without(terms[i].labels, output);
  }
  return output;
}

// The elements in the product of two terms.
Size product_size(const Factor& a, const Factor& b, const Labels& needed) {
  const auto size_in = [](const Factor& term, const Labels& labels) {
    Size size = 1;
    for (const char label : common(term.labels, labels))
      size *= term.tensor.shape[term.labels.find(label)];
    return size;
  };
  return size_in(a, needed) * size_in(b, without(needed, a.labels));
}

// The greedy choice: the first two terms, unless a later pair's product is under half as large.
// That margin keeps the guards of near ties from costing further programs. Only the leading terms
// are weighed, which keeps the time in bounds for very long equations.
std::pair<std::size_t, std::size_t> next_pair(std::span<const Factor> terms, const Labels& output) {
  constexpr std::size_t kMostWeighed = 12;
  const auto size_of_pair = [&](std::size_t a, std::size_t b) {
    return product_size(terms[a], terms[b], needed_beyond(terms, a, b, output));
  };
  std::pair<std::size_t, std::size_t> best{0, 1};
  Size least = size_of_pair(0, 1);
  for (std::size_t b = 2; b < std::min(terms.size(), kMostWeighed); ++b) {
    for (std::size_t a = 0; a < b; ++a) {
      if (const Size size = size_of_pair(a, b); 2 * size < least) {
        best = {a, b};
        least = size;
      }
    }
  }
  return best;
}

}  // namespace

Tensor einsum(std::string equation, std::span<const Tensor> inputs) {
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  std::vector<Factor> terms = parse_terms(std::string_view(equation).substr(0, arrow), inputs);
  std::optional<Labels> written;
  if (arrow != std::string::npos) written = equation.substr(arrow + 2);
  const Labels output = output_labels(written, labels_of(terms));

  broadcast_and_take_diagonals(terms);
  while (terms.size() > 1) {
    const auto [a, b] = next_pair(terms, output);
    terms[a] = multiply(terms[a], terms[b], needed_beyond(terms, a, b, output));
    terms.erase(terms.begin() + b);
  }
  return arrange(terms.front(), output);
}

}  // namespace tenon::core
