#include "core/formats/onnx/tensor_proto.hpp"

#include <charconv>
#include <climits>
#include <cstring>
#include <functional>
#include <optional>
#include <utility>

#include "core/formats/elements.hpp"
#include "core/formats/mistakes.hpp"
#include "core/formats/onnx/wire.hpp"
#include "core/formats/weight_store.hpp"

namespace tenon::core::onnx {
namespace {

enum class TensorField {
  dims = 1,
  data_type = 2,
  float_data = 4,
  int32_data = 5,
  string_data = 6,
  int64_data = 7,
  name = 8,
  raw_data = 9,
  double_data = 10,
  uint64_data = 11,
  external_data = 13,
  data_location = 14,
};

struct TypeRow {
  DType dtype;
  const char* foreign_name = nullptr;
  int packed_bits = 0;
  DType widened_to = TENON_DTYPE_NONE;
};

// In the order of their codes.
constexpr TypeRow kTypes[] = {
    {TENON_DTYPE_NONE, "undefined"},
    {TENON_FLOAT32},
    {TENON_UINT8},
    {TENON_INT8},
    {TENON_UINT16},
    {TENON_INT16},
    {TENON_INT32},
    {TENON_INT64},
    {TENON_DTYPE_NONE, "string"},
    {TENON_BOOL},
    {TENON_FLOAT16},
    {TENON_FLOAT64},
    {TENON_UINT32},
    {TENON_UINT64},
    {TENON_DTYPE_NONE, "complex64"},
    {TENON_DTYPE_NONE, "complex128"},
    {TENON_BFLOAT16},
    {TENON_DTYPE_NONE, "float8e4m3fn"},
    {TENON_DTYPE_NONE, "float8e4m3fnuz"},
    {TENON_DTYPE_NONE, "float8e5m2"},
    {TENON_DTYPE_NONE, "float8e5m2fnuz"},
    {TENON_DTYPE_NONE, "uint4", 4, TENON_UINT8},
    {TENON_DTYPE_NONE, "int4", 4, TENON_INT8},
    {TENON_DTYPE_NONE, "float4e2m1"},
    {TENON_DTYPE_NONE, "float8e8m0"},
    {TENON_DTYPE_NONE, "uint2", 2, TENON_UINT8},
    {TENON_DTYPE_NONE, "int2", 2, TENON_INT8},
};

constexpr ElementType kUint8{2};

bool is_known(int64_t code) {
  return code >= 0 && code < std::ssize(kTypes);
}

// The places where a tensor's elements may be.
struct Contents {
  std::optional<Extent> raw;
  std::vector<float> singles;
  std::vector<double> doubles;
  std::vector<int64_t> integers;
  std::uint64_t offset = 0;
  std::optional<std::uint64_t> length;
};

std::uint64_t parse_count(std::string_view key, std::string_view text) {
  std::uint64_t count = 0;
  const char* end = text.data() + text.size();
  const std::from_chars_result result = std::from_chars(text.data(), end, count);
  if (result.ec != std::errc() || result.ptr != end) {
    malformed("the ", key, " of its external data, '", text, "', is no number of bytes");
  }
  return count;
}

void read_location(const Extent& message, std::string& location) {
  KeyValue entry = parse_key_value(message);
  if (entry.key == "location") location = std::move(entry.value);
}

void read_external_entry(const Extent& message, Contents& contents) {
  const auto [key, value] = parse_key_value(message);
  if (key == "offset") contents.offset = parse_count(key, value);
  if (key == "length") contents.length = parse_count(key, value);
}

Contents read_contents(const Extent& message) {
  Contents contents;
  for_each_field(message, [&](const Field& field) {
    switch (field.as<TensorField>()) {
      case TensorField::raw_data: contents.raw = field.extent(); break;
      case TensorField::float_data: field.append_to(contents.singles); break;
      case TensorField::double_data: field.append_to(contents.doubles); break;
      case TensorField::int32_data:
      case TensorField::int64_data:
      case TensorField::uint64_data: field.append_to(contents.integers); break;
      case TensorField::external_data: read_external_entry(field.extent(), contents); break;
      default: break;
    }
  });
  return contents;
}

// The part of a weights file that holds a tensor of `needed` bytes.
Extent external_part(const Extent& file, const Contents& contents, std::uint64_t needed) {
  constexpr std::size_t kLargestPointerFile = 1024;
  const std::uint64_t length = contents.length.value_or(needed);
  const bool fits = contents.offset <= file.size() && length <= file.size() - contents.offset;
  // Real weights can start with any bytes, so only a file that is suspect anyway is examined.
  const bool is_pointer = file.size() < kLargestPointerFile && file.starts_with("version ");
  if (!fits || is_pointer) refuse_common_mistakes(file, "weights");
  if (!fits) {
    malformed("this is cut off: it has ", file.size(), " bytes, too few for ", length,
              " at offset ", contents.offset);
  }
  return file.part(contents.offset, length);
}

template <class T>
Extent as_bytes(const std::vector<T>& numbers) {
  return Extent({reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(T)});
}

// Narrow integers, bools and the bits of 16-bit floats are each stored as a whole number.
std::string low_bytes(const std::vector<int64_t>& numbers, std::size_t size) {
  std::string bytes(numbers.size() * size, '\0');
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    std::memcpy(&bytes[i * size], &numbers[i], size);
  }
  return bytes;
}

using CopyElements = std::function<Tensor(const Extent& bytes, const Dims& shape, DType dtype)>;

Tensor decode_with(const CopyElements& copy, const TensorProto& proto, WeightsFiles& files) {
  const DType dtype = proto.type.supported();
  const Dims shape(proto.shape);
  const Contents contents = read_contents(proto.message);
  if (proto.location) {
    const std::uint64_t needed = byte_count(shape, dtype);
    const Extent file = files.contents(*proto.location);
    return about(concat("its weights file '", *proto.location, "'"),
                 [&] { return copy(external_part(file, contents, needed), shape, dtype); });
  }
  if (contents.raw) return copy(*contents.raw, shape, dtype);
  if (dtype == TENON_FLOAT32) return copy(as_bytes(contents.singles), shape, dtype);
  if (dtype == TENON_FLOAT64) return copy(as_bytes(contents.doubles), shape, dtype);
  return copy(Extent(low_bytes(contents.integers, dtype_size(dtype))), shape, dtype);
}

// A byte for each of `count` integers, which are packed low bits first with no gaps between rows.
std::string widen(std::string_view packed, std::size_t count, int bits, bool is_signed) {
  const int per_byte = CHAR_BIT / bits;
  const int sign = is_signed ? 1 << (bits - 1) : 0;
  std::string bytes(count, '\0');
  for (std::size_t i = 0; i < count; ++i) {
    const int code = packed[i / per_byte] >> (i % per_byte * bits) & ((1 << bits) - 1);
    bytes[i] = static_cast<char>((code ^ sign) - sign);
  }
  return bytes;
}

Tensor decode_packed(const CopyElements& copy, const TensorProto& proto, WeightsFiles& files) {
  const int bits = proto.type.packed_bits();
  const DType dtype = proto.type.held_as();
  const Dims shape(proto.shape);
  const std::uint64_t count = byte_count(shape, dtype);
  TensorProto as_bytes = proto;
  as_bytes.type = kUint8;
  as_bytes.shape = {ceil_div(count, CHAR_BIT / bits).fixed()};
  const auto widen_and_copy = [&](const Extent& packed, const Dims& packed_shape, DType byte) {
    check_byte_count(packed.size(), packed_shape, byte);
    return copy(Extent(widen(packed.to_string(), count, bits, !is_unsigned(dtype))), shape, dtype);
  };
  return decode_with(widen_and_copy, as_bytes, files);
}

std::string weight_label(const TensorProto& proto) {
  return concat("weight '", proto.name, "'");
}

std::uint64_t room_in_store(std::span<const TensorProto> protos) {
  std::uint64_t room = 0;
  for (const TensorProto& proto : protos) {
    const auto count_bytes = [&] { return byte_count(Dims(proto.shape), proto.type.held_as()); };
    room += WeightStore::room_for(about(weight_label(proto), count_bytes));
  }
  return room;
}

}  // namespace

DType ElementType::dtype() const {
  return is_known(code) ? kTypes[code].dtype : DType{TENON_DTYPE_NONE};
}

DType ElementType::supported() const {
  if (dtype() == TENON_DTYPE_NONE) {
    fail(TENON_ERROR_UNSUPPORTED, "the type ", name(), " is not supported");
  }
  return dtype();
}

int ElementType::packed_bits() const {
  return is_known(code) ? kTypes[code].packed_bits : 0;
}

DType ElementType::held_as() const {
  return packed_bits() > 0 ? kTypes[code].widened_to : dtype();
}

std::string ElementType::name() const {
  if (!is_known(code)) return concat("number ", code);
  return dtype() == TENON_DTYPE_NONE ? kTypes[code].foreign_name : dtype_name(dtype());
}

TensorProto parse_tensor(const Extent& message) {
  TensorProto proto{.message = message};
  bool is_external = false;
  std::string location;
  for_each_field(message, [&](const Field& field) {
    switch (field.as<TensorField>()) {
      case TensorField::dims: field.append_to(proto.shape); break;
      case TensorField::data_type: proto.type = {field.integer()}; break;
      case TensorField::name: proto.name = field.text(); break;
      case TensorField::data_location: is_external = field.integer() != 0; break;
      case TensorField::external_data: read_location(field.extent(), location); break;
      default: break;
    }
  });
  if (is_external) proto.location = std::move(location);
  return proto;
}

Tensor decode(const TensorProto& proto, WeightsFiles& files) {
  return decode_with(from_bytes, proto, files);
}

std::vector<Tensor> decode_weights(std::span<const TensorProto> protos, WeightsFiles& files) {
  WeightStore store(room_in_store(protos));
  const CopyElements add_to_store = std::bind_front(&WeightStore::add, &store);
  std::vector<Tensor> weights;
  weights.reserve(protos.size());
  for (const TensorProto& proto : protos) {
    const auto decode_one = proto.type.packed_bits() > 0 ? decode_packed : decode_with;
    weights.push_back(
        about(weight_label(proto), [&] { return decode_one(add_to_store, proto, files); }));
  }
  return weights;
}

std::vector<std::string> decode_strings(const TensorProto& proto) {
  return about(weight_label(proto), [&] {
    std::vector<std::string> strings;
    for_each_field(proto.message, [&](const Field& field) {
      if (field.as<TensorField>() == TensorField::string_data) strings.push_back(field.text());
    });
    const Dims shape(proto.shape);
    if (strings.size() != byte_count(shape, TENON_UINT8)) {
      malformed("it has ", strings.size(), " strings, but its shape is ", Shape(shape));
    }
    return strings;
  });
}

}  // namespace tenon::core::onnx
