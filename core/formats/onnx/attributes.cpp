#include "core/formats/onnx/attributes.hpp"

#include "core/formats/onnx/wire.hpp"

namespace tenon::core::onnx {
namespace {

enum class AttributeField {
  name = 1,
  f = 2,
  i = 3,
  s = 4,
  t = 5,
  g = 6,
  floats = 7,
  ints = 8,
  strings = 9,
  type = 20,
  reference = 21,
};

enum class Kind {
  real = 1,
  integer = 2,
  text = 3,
  tensor = 4,
  graph = 5,
  reals = 6,
  integers = 7,
  texts = 8
};

// Writers may leave out a value that is zero or empty, so the kind decides which field counts.
struct AttributeProto {
  std::string name;
  std::string reference;
  Kind kind{};
  float real = 0;
  int64_t integer = 0;
  Extent bytes;
  std::vector<float> reals;
  std::vector<int64_t> integers;
  std::vector<std::string> texts;
};

AttributeProto parse_attribute(const Extent& message) {
  AttributeProto proto;
  for_each_field(message, [&](const Field& field) {
    switch (field.as<AttributeField>()) {
      case AttributeField::name: proto.name = field.text(); break;
      case AttributeField::f: proto.real = field.single(); break;
      case AttributeField::i: proto.integer = field.integer(); break;
      case AttributeField::s:
      case AttributeField::g:
      case AttributeField::t: proto.bytes = field.extent(); break;
      case AttributeField::floats: field.append_to(proto.reals); break;
      case AttributeField::ints: field.append_to(proto.integers); break;
      case AttributeField::strings: proto.texts.push_back(field.text()); break;
      case AttributeField::reference: proto.reference = field.text(); break;
      case AttributeField::type: proto.kind = static_cast<Kind>(field.integer()); break;
    }
  });
  return proto;
}

Attributes::Value value_of(const AttributeProto& proto, const NestedReaders& readers) {
  if (!proto.reference.empty()) return Attributes::Reference{proto.reference};
  switch (proto.kind) {
    case Kind::real: return proto.real;
    case Kind::integer: return proto.integer;
    case Kind::text: return proto.bytes.to_string();
    case Kind::tensor: return readers.tensor(proto.bytes);
    case Kind::graph: return readers.graph(proto.bytes);
    case Kind::reals: return proto.reals;
    case Kind::integers: return proto.integers;
    case Kind::texts: return proto.texts;
  }
  return {};
}

}  // namespace

void Attributes::parse(const Extent& message, const NestedReaders& readers) {
  const AttributeProto proto = parse_attribute(message);
  values_.emplace_back(proto.name, value_of(proto, readers));
}

void Attributes::resolve(const Attributes& arguments) {
  std::vector<std::pair<std::string, Value>> resolved;
  for (const auto& [name, value] : values_) {
    const Reference* reference = std::get_if<Reference>(&value);
    const Value* actual = reference ? arguments.find(reference->name) : &value;
    if (actual) resolved.emplace_back(name, *actual);
  }
  values_ = std::move(resolved);
}

void Attributes::set(std::string_view name, bool flag) {
  std::erase_if(values_, [&](const auto& entry) { return entry.first == name; });
  values_.emplace_back(name, int64_t{flag});
}

void Attributes::complete(const Attributes& defaults) {
  for (const auto& [name, value] : defaults.values_) {
    if (!has(name)) values_.emplace_back(name, value);
  }
}

std::vector<std::pair<std::string, GraphId>> Attributes::graphs() const {
  std::vector<std::pair<std::string, GraphId>> found;
  for (const auto& [name, value] : values_) {
    if (const GraphId* graph = std::get_if<GraphId>(&value)) found.emplace_back(name, *graph);
  }
  return found;
}

const Attributes::Value* Attributes::find(std::string_view name) const {
  for (const auto& [key, value] : values_) {
    if (key == name) return &value;
  }
  return nullptr;
}

template <class T>
T Attributes::get(std::string_view name, std::string_view kind, std::optional<T> fallback) const {
  const Value* value = find(name);
  if (!value && !fallback) malformed("the attribute '", name, "' is missing");
  if (!value) return *fallback;
  if (!std::holds_alternative<T>(*value)) malformed("the attribute '", name, "' must be ", kind);
  return std::get<T>(*value);
}

int64_t Attributes::integer(std::string_view name, std::optional<int64_t> fallback) const {
  return get(name, "an integer", fallback);
}

bool Attributes::flag(std::string_view name, bool fallback) const {
  return integer(name, fallback) != 0;
}

double Attributes::real(std::string_view name, double fallback) const {
  return get<float>(name, "a float", static_cast<float>(fallback));
}

std::string Attributes::text(std::string_view name, const std::string& fallback) const {
  return get<std::string>(name, "a string", fallback);
}

TensorId Attributes::tensor(std::string_view name) const {
  return get<TensorId>(name, "a tensor", std::nullopt);
}

std::vector<int64_t> Attributes::integers(std::string_view name) const {
  return get(name, "a list of integers", std::optional(std::vector<int64_t>()));
}

std::vector<float> Attributes::reals(std::string_view name) const {
  return get(name, "a list of floats", std::optional(std::vector<float>()));
}

std::vector<std::string> Attributes::texts(std::string_view name) const {
  return get(name, "a list of strings", std::optional(std::vector<std::string>()));
}

}  // namespace tenon::core::onnx
