#include "cli/sizes.hpp"

#include <algorithm>
#include <set>
#include <stdexcept>

namespace tenon::cli {
namespace {

bool is_named(const Dimension& dimension) {
  return dimension.size < 0 && !dimension.name.empty();
}

// An optional input that is not given keeps its default, whose sizes nothing can set.
std::set<std::string> settable_names(const std::vector<Port>& ports, const NamedTensors& given) {
  std::set<std::string> names;
  for (const Port& port : ports) {
    if (!port.shape || (port.is_optional && !given.contains(port.name))) continue;
    for (const Dimension& dimension : *port.shape) {
      if (is_named(dimension)) names.insert(dimension.name);
    }
  }
  return names;
}

void check_name(const std::string& name, const std::set<std::string>& known) {
  if (known.contains(name)) return;
  std::string list;
  for (const std::string& other : known) {
    list += list.empty() ? "'" : ", '";
    list += other + "'";
  }
  throw std::runtime_error("--dim: the model's inputs have no dimension '" + name +
                           "'; they have " + (list.empty() ? "no named dimensions" : list));
}

void check_agreement(const NamedSizes& dims, const std::string& name, const Port& port,
                     std::int64_t size) {
  const auto asked = dims.find(name);
  if (asked == dims.end() || (asked->second.low == size && asked->second.high == size)) return;
  throw std::runtime_error("--dim sets '" + name + "' to " + describe_size(asked->second) +
                           ", but it is " + std::to_string(size) + " in the given input '" +
                           port.name + "'");
}

}  // namespace

std::string describe_size(const SizeChoice& size) {
  const std::string low = std::to_string(size.low);
  return size.is_range ? low + ":" + std::to_string(size.high) : low;
}

bool has_range(const NamedSizes& sizes) {
  return std::ranges::any_of(sizes, [](const auto& entry) { return entry.second.is_range; });
}

NamedSizes resolve_sizes(const std::vector<Port>& ports, const NamedTensors& given,
                         const NamedSizes& dims) {
  const std::set<std::string> known = settable_names(ports, given);
  for (const auto& [name, size] : dims) {
    check_name(name, known);
  }
  NamedSizes sizes = dims;
  for (const Port& port : ports) {
    if (!port.shape || !given.contains(port.name)) continue;
    const Shape shape = given.at(port.name).shape();
    // An input of the wrong rank is left for the model to report.
    if (shape.size() != port.shape->size()) continue;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const Dimension& dimension = (*port.shape)[axis];
      if (!is_named(dimension)) continue;
      check_agreement(dims, dimension.name, port, shape[axis]);
      sizes.emplace(dimension.name, SizeChoice{shape[axis], shape[axis]});
    }
  }
  return sizes;
}

}  // namespace tenon::cli
