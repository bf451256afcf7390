// Protocol Buffers messages, read a field at a time. A field that nobody asks for is never read.
#pragma once

#include <protozero/types.hpp>

#include <cstdint>
#include <string>
#include <vector>

#include "core/formats/file.hpp"

namespace tenon::core::onnx {

// One field of a message. Each reader refuses a field that has another wire type.
class Field {
 public:
  // Splits the first field off `message`.
  explicit Field(Extent& message);

  // Its number, as one of a message's own.
  template <class Number>
  Number as() const {
    return static_cast<Number>(number_);
  }

  // Where a nested message or a tensor's elements lie.
  const Extent& extent() const;
  std::string text() const { return extent().to_string(); }
  std::int64_t integer() const;
  float single() const;

  // A repeated field may come packed, one number at a time, or both.
  void append_to(std::vector<std::int64_t>& list) const;
  void append_to(std::vector<float>& list) const;
  void append_to(std::vector<double>& list) const;

 private:
  using WireType = protozero::pbf_wire_type;

  bool is_packed() const { return type_ == WireType::length_delimited; }
  void require(WireType type) const;

  std::uint32_t number_ = 0;
  WireType type_ = WireType::unknown;
  std::uint64_t varint_ = 0;
  Extent payload_;  // Of every type but a varint.
};

template <class Visit>
void for_each_field(Extent message, Visit&& visit) {
  constexpr std::uint64_t kMaxBytes = std::uint64_t{1} << 31;
  if (message.size() >= kMaxBytes) {
    malformed("ONNX's limit is 2 GiB: larger weights belong in external files");
  }
  while (!message.empty()) {
    visit(Field(message));
  }
}

// A StringStringEntryProto.
struct KeyValue {
  std::string key;
  std::string value;
};

KeyValue parse_key_value(const Extent& message);

}  // namespace tenon::core::onnx
