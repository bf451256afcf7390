// Writes what the .cu files hold as C++ that needs no nvcc: tabulator OUTPUT
//
// Each selector is called with every combination of arguments, and its choices are written down as
// comparisons. No GPU is needed.
#include <cxxabi.h>

#include <cstdlib>
#include <fstream>
#include <functional>
#include <iomanip>
#include <iostream>
#include <memory>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "backends/cuda_plugin/tables/tabulator/registry.hpp"
#include "selectors.hpp"

namespace tenon::cuda {

extern const char kScalarFunctions[];

namespace {

// The values tried for a parameter. The first stands for all below it, and the last for all above.
template <class T>
constexpr std::pair<int, int> domain() {
  if constexpr (std::is_same_v<T, bool>) {
    return {0, 1};
  } else if constexpr (std::is_enum_v<T>) {
    return {0, 15};
  } else {
    static_assert(std::is_same_v<T, int>, "a selector takes only ints, bools and enums");
    return {-1, 257};
  }
}

template <class T>
std::string type_name() {
  const std::unique_ptr<char, decltype(&std::free)> name(
      abi::__cxa_demangle(typeid(T).name(), nullptr, nullptr, nullptr), &std::free);
  return name.get();
}

std::string parameter_name(int position) {
  return "argument" + std::to_string(position);
}

class SourceWriter {
 public:
  explicit SourceWriter(std::ostream& out) : out_(out) {}

  void write() {
    out_ << "#include \"backends/cuda_plugin/tables/symbol.hpp\"\n"
         << "#include \"selectors.hpp\"\n"
         << "namespace tenon::cuda {\n";
    write_bytes("extern const char kScalarFunctions", kScalarFunctions);
    write_fat_binaries();
    write_symbols();
#define TENON_WRITE(selector) write_selector(#selector, selector);
    TENON_SELECTORS(TENON_WRITE)
#undef TENON_WRITE
    out_ << "}\n";
  }

  // Valid after write().
  bool is_chosen(Kernel kernel) const {
    return chosen_.contains(kernel);
  }

 private:
  // A string literal, since compilers take far longer over a list of numbers.
  void write_bytes(const std::string& declaration, std::string_view bytes) {
    out_ << declaration << "[] = \"" << std::oct;
    for (const unsigned char byte : bytes) {
      out_ << '\\' << unsigned{byte};
    }
    out_ << std::dec << "\";\n";
  }

  void write_fat_binaries() {
    for (int index = 0; const std::string_view bytes : registry().fat_binaries) {
      write_bytes("alignas(8) const char kFatBinary" + std::to_string(index++), bytes);
    }
  }

  void write_symbols() {
    out_ << "const KernelSymbol kSymbols[] = {\n";
    for (int index = 0; const auto& [kernel, fat_binary, name] : registry().kernels) {
      out_ << "  {kFatBinary" << fat_binary << ", " << std::quoted(name) << "},\n";
      expressions_[kernel] = "kSymbols + " + std::to_string(index++);
    }
    out_ << "};\n";
  }

  template <class... Parameters>
  void write_selector(const char* name, Kernel (*selector)(Parameters...)) {
    const std::initializer_list<std::string> types = {type_name<Parameters>()...};
    out_ << "Kernel " << name << '(';
    for (int position = 0; const std::string& type : types) {
      out_ << (position > 0 ? ", " : "") << "[[maybe_unused]] " << type << ' '
           << parameter_name(position);
      ++position;
    }
    out_ << ") {\n  return " << choice<Parameters...>(selector, 0) << ";\n}\n";
  }

  // An expression that chooses as `select` does, in terms of the parameters from `position` on.
  template <class... Parameters>
  std::string choice(auto select, int position) {
    if constexpr (sizeof...(Parameters) == 0) {
      const Kernel kernel = select();
      chosen_.insert(kernel);
      return expressions_.at(kernel);
    } else {
      return choice_by_first<Parameters...>(select, position);
    }
  }

  // One comparison for each run of values that lead to the same choice.
  template <class First, class... Rest>
  std::string choice_by_first(auto select, int position) {
    const auto choice_for = [&](int value) {
      return choice<Rest...>(std::bind_front(select, static_cast<First>(value)), position + 1);
    };
    const auto [lowest, highest] = domain<First>();
    std::string earlier_runs;
    std::string run = choice_for(lowest);
    for (int value = lowest + 1; value <= highest; ++value) {
      std::string next = choice_for(value);
      if (next == run) continue;
      earlier_runs += "int(" + parameter_name(position) + ") < " + std::to_string(value);
      earlier_runs += " ? " + run + " : ";
      run = std::move(next);
    }
    return earlier_runs.empty() ? run : '(' + earlier_runs + run + ')';
  }

  std::ostream& out_;
  std::unordered_map<Kernel, std::string> expressions_ = {{nullptr, "nullptr"}};
  std::unordered_set<Kernel> chosen_;
};

}  // namespace
}  // namespace tenon::cuda

int main(int count, char** arguments) {
  if (count != 2) {
    std::cerr << "usage: tabulator OUTPUT\n";
    return EXIT_FAILURE;
  }
  std::ofstream out(arguments[1]);
  tenon::cuda::SourceWriter writer(out);
  writer.write();
  for (const tenon::cuda::RegisteredKernel& registered : tenon::cuda::registry().kernels) {
    if (writer.is_chosen(registered.kernel)) continue;
    std::cerr << "no selector chooses " << registered.name << " within the limits of kernel.hpp\n";
    return EXIT_FAILURE;
  }
  if (!out.flush()) {
    std::cerr << "cannot write " << arguments[1] << '\n';
    return EXIT_FAILURE;
  }
}
