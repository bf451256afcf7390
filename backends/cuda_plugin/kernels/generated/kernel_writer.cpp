#include "backends/cuda_plugin/kernels/generated/kernel_writer.hpp"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "backends/cuda_plugin/kernels/generated/scalar_library.hpp"
#include "backends/cuda_plugin/kernels/generated/source.hpp"

namespace tenon::cuda {
namespace {

constexpr int kWordBytes = 4;
constexpr int kByteBits = 8;
// A longer function is called. A copy for each element would only be slow to compile.
constexpr int kMostInlinedInstructions = 100;

// Where a lone element is held. A byte takes the low part of a word.
RegisterKind element_kind(int bytes) {
  if (bytes == 2) return RegisterKind::k16;
  return bytes <= kWordBytes ? RegisterKind::k32 : RegisterKind::k64;
}

// The units in which an access moves its elements: whole words if there are enough of them.
struct AccessUnits {
  AccessUnits(int element_bytes, int elements)
      : bytes(std::max(element_bytes, std::min(element_bytes * elements, kWordBytes))),
        count(element_bytes * elements / bytes) {}

  // Such as ".v4.u32".
  std::string type() const {
    return spell(count > 1 ? spell(".v", count) : "", ".u", bytes * kByteBits);
  }

  int bytes;
  int count;
};

std::string parameter_operand(int offset) {
  return memory_operand("params", offset);
}

std::string with_returns_to(const std::string& label, std::string_view body) {
  constexpr std::string_view kReturn = "ret;";
  std::string text(body);
  for (std::size_t at = 0; (at = text.find(kReturn, at)) != std::string::npos;) {
    text.replace(at, kReturn.size(), spell("bra ", label, ";"));
  }
  return text;
}

// Each of these can run on all later GPUs too.
int target_for(int architecture) {
  constexpr int kTuring = 75;
  if (architecture >= kHopper) return kHopper;
  return architecture >= kAmpere ? kAmpere : kTuring;
}

}  // namespace

RegisterKind register_kind(tenon_dtype value_type) {
  return size_of(value_type) > kWordBytes ? RegisterKind::k64 : RegisterKind::k32;
}

std::string bits_type(tenon_dtype value_type) {
  return register_kind(value_type) == RegisterKind::k64 ? ".b64" : ".b32";
}

Register KernelWriter::parameter(int offset) {
  return ptx_.word("ld.param.b32", parameter_operand(offset));
}

KernelWriter::Division KernelWriter::divide(const Register& dividend, int offset) {
  using Divisor = FastDivmod<int>;
  const Register value = parameter(offset + offsetof(Divisor, value));
  const Register multiplier = parameter(offset + offsetof(Divisor, multiplier));
  const Register shift = parameter(offset + offsetof(Divisor, shift));
  const Register twice = ptx_.word("shl.b32", dividend, 1);
  const Register high = ptx_.word("mul.hi.u32", twice, multiplier);
  const Register quotient = ptx_.word("shr.u32", high, shift);
  return {quotient, ptx_.word("sub.s32", dividend, ptx_.word("mul.lo.s32", quotient, value))};
}

void KernelWriter::unravel(Register index, int first, int last, Registers& coordinates) {
  coordinates.resize(spec_.rank);
  for (int axis = last - 1; axis > first; --axis) {
    Division division = divide(index, layout_.size(axis));
    coordinates[axis] = std::move(division.remainder);
    index = std::move(division.quotient);
  }
  coordinates[first] = std::move(index);
}

Register KernelWriter::offset(int operand, const Registers& coordinates, int first, int last,
                              Register base) {
  for (int axis = first; axis < last; ++axis) {
    const StrideClass stride = spec_.operands[operand].strides[axis];
    if (stride == StrideClass::kOne) base = ptx_.word("add.s32", coordinates[axis], base);
    if (stride != StrideClass::kAny) continue;
    const Register distance = parameter(layout_.stride(operand, axis));
    base = ptx_.word("mad.lo.s32", coordinates[axis], distance, base);
  }
  return base;
}

void KernelWriter::locate(int operand, const Register& offset, int axis, int length,
                          Pieces& pieces) {
  const int bytes = element_bytes(operand);
  const Register data = ptx_.compute(RegisterKind::k64, "ld.param.b64",
                                     parameter_operand(ParamLayout::address(operand)));
  const auto address_of_offset = [&](const Register& at) {
    return ptx_.compute(RegisterKind::k64, "mad.wide.s32", at, bytes, data);
  };
  const Register first = address_of_offset(offset);
  addresses_.push_back(first);
  const OperandSpec& own = spec_.operands[operand];
  if (own.strides[axis] == StrideClass::kZero) return pieces.push_back({first, 0, 1, length});
  if (own.strides[axis] == StrideClass::kOne) {
    const int width = std::min<int>(own.width, length);
    for (int i = 0; i < length; i += width) {
      pieces.push_back({first, i * bytes, width});
    }
    return;
  }
  const Register stride = parameter(layout_.stride(operand, axis));
  pieces.push_back({first, 0, 1});
  for (int i = 1; i < length; ++i) {
    pieces.push_back({address_of_offset(ptx_.word("mad.lo.s32", stride, i, offset)), 0, 1});
  }
}

// Left to itself, ptxas moves the index arithmetic and the loads of parameters to after the wait,
// where they no longer overlap the kernel before. A harmless branch that needs them holds them
// here.
void KernelWriter::finish_preparing() {
  Register bits = "0";
  for (const Register& address : addresses_) {
    bits = ptx_.word("or.b32", ptx_.word("cvt.u32.u64", address), bits);
  }
  for (int i = 0; i < spec_.constant_count; ++i) {
    bits = ptx_.word("xor.b32", parameter(layout_.constant(i)), bits);
  }
  constexpr const char* kUnlikelyBits = "0xfffffff1";
  ptx_.when(ptx_.test("eq.u32", bits, kUnlikelyBits), [&] { ptx_.emit("nanosleep.u32", 0); });
}

void KernelWriter::grid_dependency_sync() {
  if (architecture_ < kHopper) return;
  finish_preparing();
  ptx_.emit("griddepcontrol.wait");
  ptx_.emit("griddepcontrol.launch_dependents");
}

Fetches KernelWriter::fetch(std::string_view space, int operand, const Pieces& pieces) {
  Fetches fetches;
  for (const VectorPiece& piece : pieces) {
    const AccessUnits units(element_bytes(operand), piece.count);
    Registers words(units.count);
    std::ranges::generate(words, [&] { return ptx_.new_register(element_kind(units.bytes)); });
    ptx_.emit(spell("ld.", space, units.type()), as_vector(words),
              memory_operand(piece.address, piece.displacement));
    fetches.push_back({std::move(words), piece.count, piece.repeats});
  }
  return fetches;
}

void KernelWriter::stage(int operand, const VectorPiece& piece, const Fetch& fetch) {
  ptx_.emit("st.shared" + AccessUnits(element_bytes(operand), piece.count).type(),
            memory_operand(piece.address, piece.displacement), as_vector(fetch.words));
}

Registers KernelWriter::unpack(int bytes, const Fetch& fetch) {
  if (bytes >= kWordBytes || fetch.count == 1) return fetch.words;
  Registers elements;
  for (const Register& word : fetch.words) {
    if (bytes == 2) {
      const Registers pair = {ptx_.new_register(RegisterKind::k16),
                              ptx_.new_register(RegisterKind::k16)};
      ptx_.emit("mov.b32", as_vector(pair), word);
      elements.insert(elements.end(), pair.begin(), pair.end());
      continue;
    }
    const Register whole = fetch.count == 2 ? ptx_.word("cvt.u32.u16", word) : word;
    for (int i = 0; i < std::min(fetch.count, kWordBytes); ++i) {
      elements.push_back(ptx_.word("bfe.u32", whole, i * kByteBits, kByteBits));
    }
  }
  return elements;
}

Registers KernelWriter::pack(int bytes, std::span<const Register> elements) {
  const int count = static_cast<int>(elements.size());
  if (bytes >= kWordBytes || count == 1) return {elements.begin(), elements.end()};
  Registers words;
  for (int first = 0; first < count; first += kWordBytes / bytes) {
    if (bytes == 2) {
      words.push_back(ptx_.word("mov.b32", as_vector({elements[first], elements[first + 1]})));
      continue;
    }
    Register word = elements[first];
    for (int i = 1; i < std::min(count, kWordBytes); ++i) {
      word = ptx_.word("bfi.b32", elements[first + i], word, i * kByteBits, kByteBits);
    }
    words.push_back(count == 2 ? ptx_.compute(RegisterKind::k16, "cvt.u16.u32", word) : word);
  }
  return words;
}

Register KernelWriter::widen(tenon_dtype dtype, const Register& element) {
  const auto to_int64 = [&](std::string_view conversion) {
    return ptx_.compute(RegisterKind::k64, conversion, element);
  };
  switch (dtype) {
    case TENON_BOOL: return ptx_.word("selp.b32", 1, 0, ptx_.test("ne.u32", element, 0));
    case TENON_INT8: return to_int64("cvt.s64.s8");
    case TENON_INT16: return to_int64("cvt.s64.s16");
    case TENON_INT32: return to_int64("cvt.s64.s32");
    case TENON_UINT8: return to_int64("cvt.u64.u8");
    case TENON_UINT16: return to_int64("cvt.u64.u16");
    case TENON_UINT32: return to_int64("cvt.u64.u32");
    case TENON_FLOAT16: return ptx_.word("cvt.f32.f16", element);
    case TENON_BFLOAT16: return ptx_.word("shl.b32", ptx_.word("cvt.u32.u16", element), 16);
    default: return element;
  }
}

Register KernelWriter::narrow(tenon_dtype dtype, const Register& value) {
  const auto to_16_bits = [&](std::string_view conversion, const Register& from) {
    return ptx_.compute(RegisterKind::k16, conversion, from);
  };
  switch (dtype) {
    case TENON_INT8:
    case TENON_UINT8:
    case TENON_INT32:
    case TENON_UINT32: return ptx_.word("cvt.u32.u64", value);
    case TENON_INT16:
    case TENON_UINT16: return to_16_bits("cvt.u16.u64", value);
    case TENON_FLOAT16: return to_16_bits("cvt.rn.f16.f32", value);
    case TENON_BFLOAT16: {
      if (architecture_ >= kAmpere) return to_16_bits("cvt.rn.bf16.f32", value);
      const Register rounded = apply(TENON_OP_NARROW, TENON_FLOAT32, TENON_FLOAT32, value, value);
      return to_16_bits("cvt.u16.u32", ptx_.word("shr.u32", rounded, 16));
    }
    default: return value;
  }
}

Registers KernelWriter::values_of(int operand, const Fetches& fetches) {
  Registers values;
  for (const Fetch& fetch : fetches) {
    for (const Register& element : unpack(element_bytes(operand), fetch)) {
      values.insert(values.end(), fetch.repeats, widen(spec_.operands[operand].dtype, element));
    }
  }
  return values;
}

Register KernelWriter::apply(tenon_opcode opcode, tenon_dtype result, tenon_dtype argument,
                             const Register& a, const Register& b) {
  const ScalarFunction function = scalar_function(opcode, result, argument);
  const std::string in = bits_type(argument);
  const std::string out = bits_type(result);
  Register value = ptx_.new_register(register_kind(result));
  if (std::ranges::count(function.body, ';') > kMostInlinedInstructions) {
    called_[function.name] = spell("\n.func (.reg ", out, " result) ", function.name, "(.reg ", in,
                                   " first, .reg ", in, " second)\n", function.body);
    ptx_.emit("call", spell("(", value, ")"), function.name, spell("(", a, ", ", b, ")"));
    return value;
  }
  const std::string end = ptx_.new_label();
  ptx_.paste(spell("{ .reg ", in, " first, second; .reg ", out, " result;"));
  ptx_.emit("mov" + in, "first", a);
  ptx_.emit("mov" + in, "second", b);
  ptx_.paste(with_returns_to(end, function.body));
  ptx_.place(end);
  ptx_.emit("mov" + out, value, "result");
  ptx_.paste("}");
  return value;
}

Register KernelWriter::execute(const InstructionSpec& instruction, const Registers& arguments) {
  const tenon_dtype type = instruction.type;
  switch (instruction.opcode) {
    case TENON_OP_CONSTANT:
      return ptx_.compute(register_kind(type), "ld.param" + bits_type(type),
                          parameter_operand(layout_.constant(instruction.operand)));
    case TENON_OP_NARROW:
      return widen(instruction.operand, narrow(instruction.operand, arguments[0]));
    case TENON_OP_SELECT:
      return ptx_.compute(register_kind(type), "selp" + bits_type(type), arguments[1], arguments[2],
                          ptx_.test("ne.u32", arguments[0], 0));
    default:
      return apply(instruction.opcode, type, spec_.instructions[instruction.arguments[0]].type,
                   arguments.front(), arguments.back());
  }
}

std::vector<Registers> KernelWriter::evaluate(const std::vector<Registers>& inputs, int length) {
  std::vector<Registers> values(spec_.instruction_count);
  std::vector<Registers> outputs(spec_.operand_count - spec_.input_count);
  for (int position = 0; position < spec_.instruction_count; ++position) {
    const InstructionSpec& instruction = spec_.instructions[position];
    Registers& own = values[position];
    if (instruction.opcode == TENON_OP_LOAD) {
      own = inputs[instruction.operand];
      continue;
    }
    if (instruction.opcode == TENON_OP_STORE) {
      outputs[instruction.operand - spec_.input_count] = values[instruction.arguments[0]];
      continue;
    }
    Registers earlier_arguments;
    for (int i = 0; i < length; ++i) {
      Registers arguments;
      for (const int argument : std::span(instruction.arguments, instruction.argument_count)) {
        arguments.push_back(values[argument][i]);
      }
      // What depends only on broadcast values is computed once for the vector.
      const bool is_repeat = i > 0 && arguments == earlier_arguments;
      own.push_back(is_repeat ? own.back() : execute(instruction, arguments));
      earlier_arguments = std::move(arguments);
    }
  }
  return outputs;
}

void KernelWriter::store(int operand, const Pieces& pieces, const Registers& values,
                         const Register& predicate) {
  const int bytes = element_bytes(operand);
  Registers elements;
  for (const Register& value : values) {
    elements.push_back(narrow(spec_.operands[operand].dtype, value));
  }
  std::span<const Register> rest = elements;
  for (const VectorPiece& piece : pieces) {
    const Registers words = pack(bytes, rest.first(piece.count));
    ptx_.emit(spell("@", predicate, " st.global", AccessUnits(bytes, piece.count).type()),
              memory_operand(piece.address, piece.displacement), as_vector(words));
    rest = rest.subspan(piece.count);
  }
}

Register KernelWriter::allocate_shared(int bytes) {
  const std::string name = spell("buffer", shared_count_++);
  shared_declarations_ +=
      spell("  .shared .align ", kChunkBytes, " .b8 ", name, "[", bytes, "];\n");
  return ptx_.word("mov.u32", name);
}

// PTX 8.0 came with CUDA 12.0, the oldest that the plugin runs with.
std::string KernelWriter::finish() const {
  std::string functions;
  for (const auto& [name, definition] : called_) {
    functions += definition;
  }
  functions += spell("\n.visible .entry ", kernel_name(spec_), "(.param .align 8 .b8 params[",
                     layout_.bytes(), "])\n.maxntid ", spec_.threads(), "\n{\n",
                     shared_declarations_, ptx_.text(), "  ret;\n}\n");
  return spell(".version 8.0\n.target sm_", target_for(architecture_), "\n.address_size 64\n",
               define_helpers(functions), functions);
}

}  // namespace tenon::cuda
