// The JSON files of a model's folder. nlohmann/json parses them, but into this tree rather than its
// own, whose destructor allocates and so ends the process if memory has run out.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/support/error.hpp"

namespace tenon::core::text {

class Json {
 public:
  struct Member;
  using List = std::span<const Json>;
  using Object = std::span<const Member>;

  static Json parse(std::string_view text);
  // `wanted` is the likes of "a tokenizer.json", for errors, which name the file too.
  static Json load(const std::string& path, std::string_view wanted);

  // T is bool, double, std::int64_t, std::string_view, List or Object. Views last as long as the
  // tree does. A value of another type is refused.
  template <class T>
  T as() const;

  bool is_string() const { return std::holds_alternative<std::string>(value_); }
  bool is_list() const { return std::holds_alternative<std::vector<Json>>(value_); }

  // An object's member. One whose value is null counts as missing, which at() refuses.
  const Json* find(std::string_view key) const;
  const Json& at(std::string_view key) const;

  // A member as a T. Errors name the key.
  template <class T>
  T get(std::string_view key) const {
    const Json& member = at(key);
    return about(key, [&] { return member.as<T>(); });
  }
  template <class T>
  T get(std::string_view key, T fallback) const {
    return find(key) ? get<T>(key) : fallback;
  }

 private:
  class Builder;
  using Value = std::variant<std::monostate, bool, double, std::string, std::vector<Json>,
                             std::vector<Member>>;

  template <class Stored>
  const Stored& expect(std::string_view what) const;

  Value value_;
};

struct Json::Member {
  std::string key;
  Json value;
};

template <>
bool Json::as() const;
template <>
double Json::as() const;
template <>
std::int64_t Json::as() const;
template <>
std::string_view Json::as() const;
template <>
Json::List Json::as() const;
template <>
Json::Object Json::as() const;

}  // namespace tenon::core::text
