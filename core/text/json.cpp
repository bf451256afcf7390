#include "core/text/json.hpp"

#include <nlohmann/json.hpp>

#include <cmath>

#include "core/formats/file.hpp"
#include "core/formats/mistakes.hpp"

namespace tenon::core::text {

// Takes the parser's events.
class Json::Builder final : public nlohmann::json::json_sax_t {
 public:
  Json root;

  bool null() override { return add(std::monostate()); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(std::int64_t value) override { return add(static_cast<double>(value)); }
  bool number_unsigned(std::uint64_t value) override { return add(static_cast<double>(value)); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& text) override { return add(text); }
  bool binary(nlohmann::json::binary_t& /*value*/) override { return false; }

  bool start_array(std::size_t /*size*/) override { return open(std::vector<Json>()); }
  bool start_object(std::size_t /*size*/) override { return open(std::vector<Member>()); }
  bool end_array() override { return close(); }
  bool end_object() override { return close(); }

  bool key(std::string& key) override {
    std::get<std::vector<Member>>(*open_.back()).push_back({key, {}});
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    error_position = position;
    return false;
  }

  std::size_t error_position = 0;  // Counts from 1.

 private:
  // Destroying the tree recurses.
  static constexpr std::size_t kMaxDepth = 64;

  Value& next_value() {
    if (open_.empty()) return root.value_;
    if (auto* list = std::get_if<std::vector<Json>>(open_.back())) {
      return list->emplace_back().value_;
    }
    return std::get<std::vector<Member>>(*open_.back()).back().value.value_;
  }

  bool add(Value value) {
    next_value() = std::move(value);
    return true;
  }

  bool open(Value container) {
    if (open_.size() == kMaxDepth) malformed("the JSON nests more than ", kMaxDepth, " deep");
    open_.push_back(&(next_value() = std::move(container)));
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  std::vector<Value*> open_;  // The lists and objects that have not ended, outermost first.
};

Json Json::parse(std::string_view text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    malformed("this is UTF-16: save it as UTF-8");
  }
  Builder builder;
  if (nlohmann::json::sax_parse(text, &builder)) return std::move(builder.root);
  if (builder.error_position > text.size()) malformed("the JSON is cut off");
  malformed("this is not valid JSON, at byte ", builder.error_position);
}

Json Json::load(const std::string& path, std::string_view wanted) {
  constexpr std::uint64_t kMaxBytes = 256 << 20;
  return parse_file(path, [&](const Extent& bytes) {
    refuse_common_mistakes(bytes, wanted);
    if (bytes.size() > kMaxBytes) {
      malformed("this is past the limit of ", format_bytes(kMaxBytes), " for ", wanted);
    }
    return parse(bytes.to_string());
  });
}

template <class Stored>
const Stored& Json::expect(std::string_view what) const {
  if (const auto* stored = std::get_if<Stored>(&value_)) return *stored;
  static constexpr std::string_view kKinds[] = {"null",     "true or false", "a number",
                                                "a string", "a list",        "an object"};
  malformed("expected ", what, ", not ", kKinds[value_.index()]);
}

template <>
bool Json::as() const {
  return expect<bool>("true or false");
}

template <>
double Json::as() const {
  return expect<double>("a number");
}

template <>
std::int64_t Json::as() const {
  constexpr double kLargestExact = 0x1p53;
  const double number = expect<double>("an integer");
  if (std::abs(number) > kLargestExact || number != std::trunc(number)) {
    malformed("expected an integer, not ", number);
  }
  return static_cast<std::int64_t>(number);
}

template <>
std::string_view Json::as() const {
  return expect<std::string>("a string");
}

template <>
Json::List Json::as() const {
  return expect<std::vector<Json>>("a list");
}

template <>
Json::Object Json::as() const {
  return expect<std::vector<Member>>("an object");
}

const Json* Json::find(std::string_view key) const {
  const Json* last = nullptr;
  for (const Member& member : as<Object>()) {
    if (member.key == key) last = &member.value;
  }
  return last && !std::holds_alternative<std::monostate>(last->value_) ? last : nullptr;
}

const Json& Json::at(std::string_view key) const {
  const Json* member = find(key);
  if (!member) malformed("'", key, "' is missing");
  return *member;
}

}  // namespace tenon::core::text
