// docs/operators.md names every operator of ONNX, and must say of each what the library does.
#include <fstream>
#include <iterator>
#include <sstream>

#include "tests/model/model_test.hpp"

namespace tenon::test {
namespace {

std::string read_table() {
  std::ifstream file(TENON_OPERATOR_TABLE);
  return {std::istreambuf_iterator<char>(file), {}};
}

// The words that start with a capital.
Names operators_in(const std::string& text) {
  Names names;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (std::isupper(word.front())) names.push_back(word.substr(0, word.find(',')));
  }
  return names;
}

bool is_known_in(int opset, const std::string& type) {
  try {
    from_file(model_file({.nodes = {node(type, {}, {})}}, opset));
    return true;
  } catch (const Error& error) {
    return !mentions(error.what(), {"operator " + type + " ("}) &&
           !mentions(error.what(), {"operator " + type + " before"});
  }
}

TEST(OperatorTable, ListsEachSupportedOperatorUnderAnOpsetThatHasIt) {
  std::istringstream lines(read_table());
  int count = 0;
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("| ") || !std::isdigit(line[2])) continue;
    for (const std::string& type : operators_in(line)) {
      EXPECT_TRUE(is_known_in(std::stoi(line.substr(2)), type)) << type;
      ++count;
    }
  }
  EXPECT_GT(count, 150);
}

TEST(OperatorTable, CallsUnsupportedOnlyWhatIs) {
  const std::string table = read_table();
  const std::size_t start = table.find("supported:");
  const Names missing = operators_in(table.substr(start, table.find('.', start) - start));
  EXPECT_FALSE(missing.empty());
  for (const std::string& type : missing) {
    EXPECT_FALSE(is_known_in(27, type)) << type << ": run scripts/operator_table.py";
  }
}

}  // namespace
}  // namespace tenon::test
