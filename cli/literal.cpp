#include "cli/literal.hpp"

#include <nlohmann/json.hpp>
#include <tenon/factories.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <stdexcept>

#include "cli/narrowing.hpp"
#include "system/folder.hpp"

namespace tenon::cli {
namespace {

using nlohmann::json;

// The numbers and booleans of a literal, in row-major order.
using Elements = std::vector<json>;

[[noreturn]] void refuse_literal(const Port& port, const std::string& complaint) {
  throw std::runtime_error("input '" + port.name + "' " + complaint);
}

json parse_json(const Port& port, const std::string& text) {
  try {
    return json::parse(text);
  } catch (const json::exception& error) {
    refuse_literal(port, std::string("is neither an existing file nor JSON: ") + error.what());
  }
}

// The length of the first list at each depth. The limit on depth also bounds collect_elements().
Shape leading_shape(const Port& port, const json& literal) {
  Shape shape;
  for (const json* list = &literal; list->is_array(); list = &list->front()) {
    if (shape.size() == TENON_MAX_TENSOR_RANK) {
      refuse_literal(port, "nests lists more than " + std::to_string(TENON_MAX_TENSOR_RANK) +
                               " deep, the highest rank of a tensor");
    }
    shape.push_back(std::ssize(*list));
    if (list->empty()) break;
  }
  return shape;
}

void collect_elements(const Port& port, const json& value, std::span<const std::int64_t> shape,
                      Elements& elements) {
  if (!value.is_array() && !value.is_number() && !value.is_boolean()) {
    refuse_literal(port, std::string("holds a JSON ") + value.type_name() +
                             ", but a literal holds only lists, numbers, true and false");
  }
  if (value.is_array() == shape.empty()) {
    refuse_literal(port, "is ragged: it has a list and a single value at the same depth");
  }
  if (shape.empty()) {
    elements.push_back(value);
    return;
  }
  if (std::ssize(value) != shape.front()) {
    refuse_literal(port, "is ragged: it has lists of " + std::to_string(shape.front()) + " and " +
                             std::to_string(value.size()) + " items at the same depth");
  }
  for (const json& item : value) {
    collect_elements(port, item, shape.subspan(1), elements);
  }
}

// JSON cannot spell the sizes that follow a 0, as in [0, 64], so the port's fixed ones are taken.
Shape complete_empty_shape(const Port& port, Shape shape) {
  if (!port.shape) return shape;
  while (shape.size() < port.shape->size() && (*port.shape)[shape.size()].size >= 0) {
    shape.push_back((*port.shape)[shape.size()].size);
  }
  return shape;
}

DType infer_type(const Elements& elements) {
  if (elements.empty() || std::ranges::any_of(elements, &json::is_number_float)) {
    return DType::float32;
  }
  return std::ranges::all_of(elements, &json::is_boolean) ? DType::boolean : DType::int64;
}

// Refuses an element that would change on its way to the 64-bit type of `dtype`'s kind.
void check_element(const Port& port, const json& element, DType dtype) {
  if (element.is_boolean()) {
    if (dtype == DType::boolean) return;
    refuse_literal(port, "holds " + element.dump() + ", but its type is " + to_string(dtype));
  }
  if (is_floating_point(dtype)) return;
  if (element.is_number_float()) {
    // The parser gives an integer of more than 64 bits as a float.
    if (std::abs(element.get<double>()) >= 0x1p63) refuse_misfit(port.name, element.dump(), dtype);
    refuse_literal(port, "holds " + element.dump() + ", but the model's " + to_string(dtype) +
                             " takes integers, with no fraction or exponent");
  }
  constexpr std::uint64_t kMaxSigned = std::numeric_limits<std::int64_t>::max();
  const bool is_negative = !element.is_number_unsigned() && element.get<std::int64_t>() < 0;
  const bool needs_unsigned = !is_negative && element.get<std::uint64_t>() > kMaxSigned;
  if (dtype == DType::uint64 ? is_negative : needs_unsigned) {
    refuse_misfit(port.name, element.dump(), dtype);
  }
}

template <class Wide>
Tensor gather_elements(const Elements& elements, const Shape& shape) {
  std::vector<Wide> values;
  values.reserve(elements.size());
  for (const json& element : elements) {
    values.push_back(element.is_boolean() ? Wide(element.get<bool>()) : element.get<Wide>());
  }
  return tensor(values, shape);
}

}  // namespace

bool is_literal(const std::string& text) {
  // A long literal is too long for a file's name, which is no failure here.
  const std::optional<system::FileKind> kind = system::kind_at(text);
  if (kind && kind != system::FileKind::directory) return false;

  const std::size_t start = text.find_first_not_of(" \t\r\n");
  if (start == std::string::npos) return false;
  const bool opens_json = std::string_view("[{\"").find(text[start]) != std::string_view::npos;
  const bool is_numeric = text.find_first_not_of("0123456789+-.,eE ") == std::string::npos &&
                          text.find_first_of("0123456789") != std::string::npos;
  return opens_json || is_numeric || json::accept(text);
}

Tensor parse_literal(const Port& port, const std::string& text) {
  const json literal = parse_json(port, text);
  Shape shape = leading_shape(port, literal);
  Elements elements;
  collect_elements(port, literal, shape, elements);
  if (elements.empty()) shape = complete_empty_shape(port, shape);

  const DType dtype = port.dtype.value_or(infer_type(elements));
  for (const json& element : elements) {
    check_element(port, element, dtype);
  }
  if (dtype == DType::uint64) return gather_elements<std::uint64_t>(elements, shape);
  const Tensor wide = is_floating_point(dtype) ? gather_elements<double>(elements, shape)
                                               : gather_elements<std::int64_t>(elements, shape);
  return narrow_input(port.name, wide, dtype);
}

}  // namespace tenon::cli
