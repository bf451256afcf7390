// The parts that every generated kernel is made of: parameters, index arithmetic, loads, the
// program and stores. Offsets count elements, and fit an int.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backends/cuda_plugin/kernels/generated/ptx.hpp"
#include "backends/cuda_plugin/kernels/generated/spec.hpp"

namespace tenon::cuda {

// The neighbouring elements that one instruction loads or stores.
struct VectorPiece {
  Register address;
  int displacement;  // In bytes.
  int count;
  int repeats = 1;  // How many places of the vector each element fills.
};

// All the pieces of one vector of one operand.
using Pieces = std::vector<VectorPiece>;

// What a load has left in registers. Unpacking waits for the data, so it is best done only once
// all of a thread's loads have been issued.
struct Fetch {
  Registers words;
  int count;
  int repeats;
};

using Fetches = std::vector<Fetch>;

// Where a value of a program is held, and the type that moves it: ".b32" or ".b64".
RegisterKind register_kind(tenon_dtype value_type);
std::string bits_type(tenon_dtype value_type);

class KernelWriter {
 public:
  struct Division {
    Register quotient, remainder;
  };

  KernelWriter(const KernelSpec& spec, int architecture)
      : spec_(spec), layout_(spec), architecture_(architecture) {}

  Ptx& ptx() { return ptx_; }

  // The int at this offset in the parameters.
  Register parameter(int offset);
  // Divides by the FastDivmod<int> at this offset in the parameters.
  Division divide(const Register& dividend, int offset);

  // Sets the coordinates along the axes [first, last) from a row-major index over them.
  void unravel(Register index, int first, int last, Registers& coordinates);
  // `base`, plus the operand's offset along the axes [first, last).
  Register offset(int operand, const Registers& coordinates, int first, int last,
                  Register base = "0");

  // Appends the pieces for `length` elements of an operand, from `offset` on along an axis.
  void locate(int operand, const Register& offset, int axis, int length, Pieces& pieces);

  // As the function of this name in device.cuh.
  void grid_dependency_sync();

  // `space` is "global" or "shared".
  Fetches fetch(std::string_view space, int operand, const Pieces& pieces);
  // Stores words as they were fetched, in shared memory.
  void stage(int operand, const VectorPiece& piece, const Fetch& fetch);

  // The values of the elements that were fetched, widened as a program loads them.
  Registers values_of(int operand, const Fetches& fetches);

  // Runs the program on a vector of `length` values for each input. Gives each output's values.
  std::vector<Registers> evaluate(const std::vector<Registers>& inputs, int length);
  Register apply(tenon_opcode opcode, tenon_dtype result, tenon_dtype argument, const Register& a,
                 const Register& b);

  // Rounds or wraps the values to an output's type, and stores them where the predicate holds.
  void store(int operand, const Pieces& pieces, const Registers& values, const Register& predicate);

  // Declares shared memory, and returns its address.
  Register allocate_shared(int bytes);

  // The text of the whole module.
  std::string finish() const;

 private:
  int element_bytes(int operand) const { return size_of(spec_.operands[operand].dtype); }

  void finish_preparing();
  Register execute(const InstructionSpec& instruction, const Registers& arguments);
  Register widen(tenon_dtype dtype, const Register& element);
  Register narrow(tenon_dtype dtype, const Register& value);
  Registers unpack(int bytes, const Fetch& fetch);
  Registers pack(int bytes, std::span<const Register> elements);

  const KernelSpec& spec_;
  ParamLayout layout_;
  int architecture_;
  Ptx ptx_;
  std::string shared_declarations_;
  int shared_count_ = 0;
  std::map<std::string_view, std::string> called_;  // The definitions of functions, by name.
  Registers addresses_;                             // Those that locate() has worked out.
};

}  // namespace tenon::cuda
