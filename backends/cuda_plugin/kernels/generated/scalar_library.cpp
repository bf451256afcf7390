#include "backends/cuda_plugin/kernels/generated/scalar_library.hpp"

#include <algorithm>
#include <cstddef>
#include <set>
#include <vector>

#include "backends/common/failure.hpp"
#include "backends/cuda_plugin/kernels/generated/ptx.hpp"

namespace tenon::cuda {

extern const char kScalarFunctions[];  // Written by embed.cmake.

namespace {

// A function, its forward declaration, or a table.
struct LibraryItem {
  std::string_view name;
  std::string_view text;
};

// An item begins with a directive in the first column. Its name is the first word of that line to
// begin with an underscore.
std::vector<LibraryItem> split_into_items(std::string_view text) {
  std::vector<LibraryItem> items;
  for (std::size_t begin = text.find("\n."); begin < text.size();) {
    const std::size_t end = std::min(text.find("\n.", begin + 1), text.size());
    const std::string_view item = text.substr(begin, end - begin);
    if (const std::size_t space = item.find(" _"); space < item.find('\n', 1)) {
      const std::string_view rest = item.substr(space + 1);
      items.push_back({rest.substr(0, rest.find_first_of("([ ;\n")), item});
    }
    begin = end;
  }
  return items;
}

// Never destroyed: a worker may still be writing a kernel as the program exits.
const std::vector<LibraryItem>& library_items() {
  static const auto* const items = new std::vector(split_into_items(kScalarFunctions));
  return *items;
}

// Adds the helpers and tables that the text mentions, and those that they do. Theirs are the only
// names that begin with two underscores.
void find_helpers(std::string_view text, std::set<std::string_view>& names) {
  const auto is_mentioned = [&](const LibraryItem& item) {
    return item.name.starts_with("__") && text.find(item.name) != std::string_view::npos;
  };
  for (const LibraryItem& item : library_items()) {
    if (!is_mentioned(item) || !names.insert(item.name).second) continue;
    for (const LibraryItem& part : library_items()) {
      if (part.name == item.name) find_helpers(part.text, names);
    }
  }
}

}  // namespace

ScalarFunction scalar_function(tenon_opcode opcode, tenon_dtype result, tenon_dtype argument) {
  // The mangled name of Scalar<opcode, result, argument>::apply.
  const std::string name =
      spell("_ZN5tenon4cuda6ScalarILi", opcode, "ELi", result, "ELi", argument, "EE5applyEv");
  for (const LibraryItem& item : library_items()) {
    if (item.name != name) continue;
    const std::size_t begin = item.text.find('{');
    if (begin == std::string_view::npos) continue;  // A forward declaration.
    return {item.name, item.text.substr(begin, item.text.rfind('}') + 1 - begin)};
  }
  throw backend::Failure(TENON_ERROR_INTERNAL,
                         spell("opcode ", opcode, " has no function for type ", argument));
}

std::string define_helpers(std::string_view text) {
  std::set<std::string_view> names;
  find_helpers(text, names);
  std::string definitions;
  for (const LibraryItem& item : library_items()) {
    if (names.contains(item.name)) definitions += item.text;
  }
  return definitions;
}

}  // namespace tenon::cuda
