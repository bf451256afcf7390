// What selects a plan: the types, sizes and known elements of the values that it starts from.
#pragma once

#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "core/model/interpreter.hpp"
#include "core/tensor/symbols.hpp"

namespace tenon::core::onnx {

// Sequences are left out: a step that reads one from before the plan is not recorded.
struct Signature {
  enum class Role { plain, cache_length, cache_capacity, cache_extent };

  explicit Signature(const Environment& environment);

  // The environment to trace with: these sizes in place of its own, and persistent tensors with no
  // memory in place of its computed ones. Ops are being recorded.
  static Environment stand_ins(const Environment& environment, std::span<const Size> sizes,
                               Device& device);

  friend bool operator<(const Signature& a, const Signature& b) {
    return std::tie(a.sizes, a.structure) < std::tie(b.sizes, b.structure);
  }

  std::vector<int64_t> sizes;      // What may become symbolic: shapes, and small known integers.
  std::vector<int64_t> structure;  // All else, which a program needs as it was traced.
  std::vector<Role> roles;         // Of each size.
};

// A signature in which some sizes are symbols. A size becomes one once it has been seen to vary, so
// a model that keeps to one shape gets a program with every constant folded. 0 and 1 never do.
class Pattern {
 public:
  // `earlier` are the patterns of the same steps' other programs.
  Pattern(Signature signature, std::span<const Pattern* const> earlier);

  // Adds its symbols to the table, and gives each size of the signature.
  std::vector<Size> make_sizes(SymbolTable& table) const;

  // The values of its symbols, if the signature differs from its own in nothing else.
  std::optional<std::vector<int64_t>> match(const Signature& signature) const;

 private:
  struct Symbol {
    int64_t hint;
    bool grows;
  };

  bool follows_a_cache(std::size_t position) const;

  Signature traced_;
  std::vector<Symbol> symbols_;
  std::vector<std::optional<std::size_t>> symbol_of_;  // For each size.
};

}  // namespace tenon::core::onnx
