#include "core/model/signature.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "core/model/shape_arithmetic.hpp"
#include "core/node/recording.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/factories.hpp"

namespace tenon::core::onnx {
namespace {

using Role = Signature::Role;

enum Kind : int64_t { kComputed, kCache, kIntegers, kOtherKnown };

// 0 and 1 change what broadcasts, and -1 has a meaning of its own in most lists of sizes.
bool can_be_symbol(int64_t size) {
  return size > 1 || size < -1;
}

std::optional<std::vector<Size>> known_integers(const Value& value) {
  return is_integer(value.tensor().dtype) ? value.as_sizes() : std::nullopt;
}

void append_all(std::vector<int64_t>& list, std::span<const Size> sizes) {
  for (const Size size : sizes)
    list.push_back(size.fixed());
}

void append_contents(std::vector<int64_t>& structure, const Tensor& known) {
  if (known.numel() > kMaxHostElements) {
    structure.insert(structure.end(),
                     {static_cast<int64_t>(known.storage->frozen_id()), known.offset.fixed()});
    return append_all(structure, known.strides);
  }
  const std::size_t start = structure.size();
  structure.resize(start + known.numel().fixed());  // No element is wider than an entry.
  read("run", known, known.dtype, structure.data() + start);
}

Tensor stand_in(std::span<const Size> shape, DType dtype, Device& device) {
  Tensor tensor = empty(Shape(shape), dtype, device);
  make_persistent(tensor);
  return tensor;
}

}  // namespace

Signature::Signature(const Environment& environment) {
  for (const auto& [id, value] : environment) {
    if (value.is_sequence()) continue;
    const Tensor& tensor = value.tensor();
    structure.insert(structure.end(), {static_cast<int64_t>(id), tensor.dtype, tensor.rank()});
    if (const Room* room = value.room()) {
      structure.insert(structure.end(), {kCache, room->axis});
      append_all(sizes, room->buffer.shape);
      roles.resize(sizes.size(), Role::cache_extent);
      roles[sizes.size() - tensor.rank() + room->axis] = Role::cache_capacity;
      sizes.push_back(tensor.shape[room->axis].fixed());
      roles.push_back(Role::cache_length);
    } else if (value.is_computed()) {
      structure.push_back(kComputed);
      append_all(sizes, tensor.shape);
    } else if (const auto integers = known_integers(value)) {
      structure.push_back(kIntegers);
      append_all(structure, tensor.shape);
      append_all(sizes, *integers);
    } else {
      structure.push_back(kOtherKnown);
      append_all(structure, tensor.shape);
      append_contents(structure, tensor);
    }
    roles.resize(sizes.size(), Role::plain);
  }
}

Environment Signature::stand_ins(const Environment& environment, std::span<const Size> sizes,
                                 Device& device) {
  const auto take = [&](std::size_t count) {
    return std::exchange(sizes, sizes.subspan(count)).first(count);
  };
  Environment result;
  for (const auto& [id, value] : environment) {
    if (value.is_sequence()) continue;
    const Tensor& tensor = value.tensor();
    if (const Room* room = value.room()) {
      const Tensor buffer = stand_in(take(tensor.rank()), tensor.dtype, device);
      result[id] = Value::cache(buffer, room->axis, take(1).front());
    } else if (value.is_computed()) {
      result[id] = Value::computed(stand_in(take(tensor.rank()), tensor.dtype, device));
    } else if (const auto integers = known_integers(value)) {
      const std::span<const Size> own = take(integers->size());
      result[id] = Value::of_sizes(tensor.dtype, fixed(tensor.shape), {own.begin(), own.end()});
    } else {
      result[id] = value.unplaced();
    }
  }
  return result;
}

Pattern::Pattern(Signature signature, std::span<const Pattern* const> earlier)
    : traced_(std::move(signature)), symbol_of_(traced_.sizes.size()) {
  std::vector<const Pattern*> relatives;
  std::ranges::copy_if(earlier, std::back_inserter(relatives), [&](const Pattern* other) {
    return other->traced_.structure == traced_.structure;
  });

  // Sizes that have always been equal share a symbol. A cache's length goes first, so that a mask's
  // length comes to be written in terms of it.
  std::map<std::vector<int64_t>, std::size_t> by_history;
  for (const Role role :
       {Role::cache_length, Role::cache_capacity, Role::plain, Role::cache_extent}) {
    for (std::size_t i = 0; i < traced_.sizes.size(); ++i) {
      const int64_t size = traced_.sizes[i];
      if (traced_.roles[i] != role || !can_be_symbol(size)) continue;
      const bool grows = role == Role::cache_length || (role == Role::plain && follows_a_cache(i));
      bool varies = grows || role == Role::cache_capacity;
      std::vector<int64_t> history{static_cast<int64_t>(role), size};
      for (const Pattern* other : relatives) {
        history.push_back(other->traced_.sizes[i]);
        varies = varies || other->symbol_of_[i] || history.back() != size;
      }
      if (!varies) continue;
      const auto [entry, is_new] = by_history.emplace(std::move(history), symbols_.size());
      if (is_new) symbols_.push_back({size, grows});
      symbol_of_[i] = entry->second;
    }
  }
}

// Whether a size is that of a cache and the new tokens together, as an attention mask's is. The new
// tokens are a size of the same input or of an earlier one. A wrong guess only costs time.
bool Pattern::follows_a_cache(std::size_t position) const {
  const auto first_length = std::ranges::find(traced_.roles, Role::cache_length);
  if (first_length == traced_.roles.end()) return false;
  const int64_t length = traced_.sizes[first_length - traced_.roles.begin()];
  const auto before = std::span(traced_.sizes).first(position);
  return can_be_symbol(length) && std::ranges::count(before, traced_.sizes[position] - length) > 0;
}

std::vector<Size> Pattern::make_sizes(SymbolTable& table) const {
  for (const auto& [hint, grows] : symbols_)
    table.add_symbol(hint, grows);
  std::vector<Size> sizes(traced_.sizes.begin(), traced_.sizes.end());
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (const auto symbol = symbol_of_[i]) sizes[i] = table.symbols()[*symbol];
  }
  return sizes;
}

std::optional<std::vector<int64_t>> Pattern::match(const Signature& signature) const {
  if (signature.structure != traced_.structure) return std::nullopt;
  std::vector<int64_t> values(symbols_.size());
  for (std::size_t i = 0; i < signature.sizes.size(); ++i) {
    const int64_t size = signature.sizes[i];
    const auto symbol = symbol_of_[i];
    if (symbol && !can_be_symbol(size)) return std::nullopt;
    if (symbol && values[*symbol] == 0) values[*symbol] = size;
    if (size != (symbol ? values[*symbol] : traced_.sizes[i])) return std::nullopt;
  }
  return values;
}

}  // namespace tenon::core::onnx
