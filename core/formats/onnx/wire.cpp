#include "core/formats/onnx/wire.hpp"

#include <protozero/varint.hpp>

#include <cstring>

namespace tenon::core::onnx {
namespace {

enum class KeyValueField { key = 1, value = 2 };

[[noreturn]] void refuse_cut_off() {
  malformed("this is cut off, or not ONNX: a field runs past the end");
}

[[noreturn]] void refuse_damaged() {
  malformed("this is damaged, or not ONNX: it is no Protocol Buffers message");
}

std::uint64_t take_varint(std::string_view& bytes) {
  try {
    const char* position = bytes.data();
    const std::uint64_t value = protozero::decode_varint(&position, position + bytes.size());
    bytes.remove_prefix(position - bytes.data());
    return value;
  } catch (const protozero::end_of_buffer_exception&) {
    refuse_cut_off();
  } catch (const protozero::varint_too_long_exception&) {
    refuse_damaged();
  }
}

template <class T>
T read_fixed(const Extent& bytes) {
  T value;
  std::memcpy(&value, bytes.peek(sizeof value).data(), sizeof value);
  return value;
}

template <class T>
void append_packed(const Extent& bytes, std::vector<T>& list) {
  if (bytes.size() % sizeof(T) != 0) refuse_damaged();
  const std::size_t start = list.size();
  list.resize(start + bytes.size() / sizeof(T));
  bytes.read(std::as_writable_bytes(std::span(list).subspan(start)));
}

}  // namespace

Field::Field(Extent& message) {
  constexpr int kTypeBits = 3;
  // A key, and then perhaps a value or a length.
  const std::string_view start = message.peek(2 * protozero::max_varint_length);
  std::string_view rest = start;
  const std::uint64_t key = take_varint(rest);
  number_ = static_cast<std::uint32_t>(key >> kTypeBits);
  type_ = static_cast<WireType>(key % (1 << kTypeBits));
  if (number_ == 0 || key > UINT32_MAX) refuse_damaged();

  std::uint64_t length = 0;
  switch (type_) {
    case WireType::varint: varint_ = take_varint(rest); break;
    case WireType::fixed32: length = sizeof(float); break;
    case WireType::fixed64: length = sizeof(double); break;
    case WireType::length_delimited: length = take_varint(rest); break;
    default: refuse_damaged();
  }
  message.skip(start.size() - rest.size());
  if (length > message.size()) refuse_cut_off();
  if (length > 0) payload_ = message.take(length);
}

void Field::require(WireType type) const {
  if (type_ == type) return;
  malformed("this is damaged, or not ONNX: field ", number_, " has the wrong type");
}

const Extent& Field::extent() const {
  require(WireType::length_delimited);
  return payload_;
}

std::int64_t Field::integer() const {
  require(WireType::varint);
  return static_cast<std::int64_t>(varint_);
}

float Field::single() const {
  require(WireType::fixed32);
  return read_fixed<float>(payload_);
}

void Field::append_to(std::vector<std::int64_t>& list) const {
  if (!is_packed()) return list.push_back(integer());
  const std::string packed = text();
  for (std::string_view rest = packed; !rest.empty();) {
    list.push_back(static_cast<std::int64_t>(take_varint(rest)));
  }
}

void Field::append_to(std::vector<float>& list) const {
  if (is_packed()) return append_packed(payload_, list);
  list.push_back(single());
}

void Field::append_to(std::vector<double>& list) const {
  if (is_packed()) return append_packed(payload_, list);
  require(WireType::fixed64);
  list.push_back(read_fixed<double>(payload_));
}

KeyValue parse_key_value(const Extent& message) {
  KeyValue entry;
  for_each_field(message, [&](const Field& field) {
    switch (field.as<KeyValueField>()) {
      case KeyValueField::key: entry.key = field.text(); break;
      case KeyValueField::value: entry.value = field.text(); break;
    }
  });
  return entry;
}

}  // namespace tenon::core::onnx
