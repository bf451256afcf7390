// No tree of JSON values is ever built. One can take thirty times the size of its text, and
// destroying it allocates, which ends the process if memory has run out.
#include "core/formats/safetensors_header.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <optional>
#include <set>

#include "core/support/error.hpp"

namespace tenon::core::safetensors {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kMetadataKey = "__metadata__";

// An entry as far as it has been read.
struct Fields {
  std::string name;
  std::optional<std::string> type;
  std::optional<Dims> shape;
  std::optional<Dims> offsets;

  Entry checked() const {
    if (!type) malformed("it has no dtype");
    const DType dtype = find_dtype(&DTypeTraits::safetensors_name, *type);
    if (dtype == TENON_DTYPE_NONE) {
      fail(TENON_ERROR_UNSUPPORTED, "the type ", *type, " is not supported");
    }
    if (!offsets) malformed("it has no list called data_offsets");
    if (offsets->size() != 2 || (*offsets)[0] > (*offsets)[1]) {
      malformed("its offsets are ", *offsets);
    }
    if (!shape) malformed("it has no list called shape");
    return {name, dtype, *shape, (*offsets)[0], (*offsets)[1]};
  }
};

// Takes the parser's events. Metadata and unknown fields are passed over.
class HeaderReader final : public Json::json_sax_t {
 public:
  std::vector<Entry> entries;

  bool key(std::string& key) override {
    if (depth_ == kInHeader) fields_ = {key};
    if (depth_ == kInEntry) field_ = key;
    return true;
  }

  bool start_object(std::size_t /*size*/) override {
    if (depth_ != kInHeader) other_value();
    ++depth_;
    return true;
  }

  bool end_object() override {
    if (--depth_ == kInHeader && is_tensor()) {
      entries.push_back(about(subject(fields_.name), [&] { return fields_.checked(); }));
    }
    return true;
  }

  bool start_array(std::size_t /*size*/) override {
    other_value();
    if (depth_++ != kInEntry || !is_tensor()) return true;
    if (field_ == "shape") sizes_ = &fields_.shape.emplace();
    if (field_ == "data_offsets") sizes_ = &fields_.offsets.emplace();
    return true;
  }

  bool end_array() override {
    sizes_ = nullptr;
    --depth_;
    return true;
  }

  bool number_unsigned(std::uint64_t number) override {
    if (!sizes_ || number > INT64_MAX) return other_value();
    about(subject(fields_.name), [&] { sizes_->push_back(static_cast<int64_t>(number)); });
    return true;
  }

  bool string(std::string& text) override {
    if (depth_ == kInEntry && field_ == "dtype") fields_.type = text;
    return other_value();
  }

  bool null() override { return other_value(); }
  bool boolean(bool /*value*/) override { return other_value(); }
  bool number_integer(int64_t /*negative*/) override { return other_value(); }
  bool number_float(double /*value*/, const std::string& /*text*/) override {
    return other_value();
  }
  bool binary(Json::binary_t& /*value*/) override { return other_value(); }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  static constexpr int kInHeader = 1;
  static constexpr int kInEntry = 2;

  bool is_tensor() const { return fields_.name != kMetadataKey; }

  // Any value that is neither an entry nor a size.
  bool other_value() const {
    if (depth_ == kInHeader && is_tensor()) malformed(subject(fields_.name), ": it has no dtype");
    if (sizes_) {
      malformed(subject(fields_.name), ": its ", field_, " holds something that is no size");
    }
    return true;
  }

  int depth_ = 0;
  Fields fields_;
  std::string field_;
  Dims* sizes_ = nullptr;  // The list that is being read.
};

const std::string* find_repeated_name(const std::vector<Entry>& entries) {
  std::set<std::string_view> seen;
  for (const Entry& entry : entries) {
    if (!seen.insert(entry.name).second) return &entry.name;
  }
  return nullptr;
}

std::string json_string(const std::string& name) {
  try {
    return Json(name).dump();
  } catch (const Json::type_error&) {
    reject("save_safetensors", "a name is not UTF-8");
  }
}

}  // namespace

std::string subject(const std::string& name) {
  return concat("tensor '", name, "'");
}

std::vector<Entry> parse_header(std::string_view json) {
  HeaderReader reader;
  if (!Json::sax_parse(json, &reader)) malformed("the header is not valid JSON");
  if (const std::string* name = find_repeated_name(reader.entries)) {
    malformed("the name '", *name, "' comes twice");
  }
  return std::move(reader.entries);
}

std::string print_header(const std::vector<Entry>& entries) {
  if (const std::string* name = find_repeated_name(entries)) {
    reject("save_safetensors", "the name '", *name, "' comes twice");
  }
  std::vector<std::string> members;
  for (const auto& [name, dtype, shape, begin, end] : entries) {
    if (name == kMetadataKey) reject("save_safetensors", "the name ", name, " is reserved");
    const std::string_view type = traits_of(dtype).safetensors_name;
    members.push_back(concat(json_string(name), R"(:{"dtype":")", type, R"(","shape":[)",
                             join(shape, ","), R"(],"data_offsets":[)", begin, ',', end, "]}"));
  }
  return concat('{', join(members, ","), '}');
}

}  // namespace tenon::core::safetensors
