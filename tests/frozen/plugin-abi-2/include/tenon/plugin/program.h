/* The little language of fused elementwise kernels. Part of <tenon/plugin.h>. */
#ifndef TENON_PLUGIN_PROGRAM_H
#define TENON_PLUGIN_PROGRAM_H

#include <tenon/c/types.h>

/* A program runs once for each element. Instruction i defines value i from earlier values.
 *
 * Values have one of five types: bool, int64, uint64, float32 and float64. Loading widens the
 * narrower integers to int64 and the 16-bit floats to float32. Storing wraps integers and rounds
 * floats to nearest even. Unless an opcode says otherwise, its arguments have its result's type.
 * Integer arithmetic wraps and never traps. */
typedef uint8_t tenon_opcode;
enum {
  TENON_OP_LOAD = 0,     /* The element of input `operand`. */
  TENON_OP_STORE = 1,    /* Writes a, of the widened type, to output `operand`. Stores come last. */
  TENON_OP_CONSTANT = 2, /* `constant`: real for floats, integer for the rest. */
  TENON_OP_CAST = 3,     /* From any value type. Floats truncate and saturate; NaN becomes 0.
                            To bool: a != 0. */
  TENON_OP_NARROW = 4,   /* a, as if stored as the tenon_dtype `operand` and loaded again. */
  TENON_OP_SELECT = 5,   /* a ? b : c, where a is a bool. */

  /* Two arguments of any one type give a bool. */
  TENON_OP_EQUAL = 16,
  TENON_OP_NOT_EQUAL = 17,
  TENON_OP_LESS = 18,
  TENON_OP_LESS_EQUAL = 19,

  /* Integers and floats. */
  TENON_OP_NEG = 32,
  TENON_OP_ABS = 33,
  TENON_OP_SIGN = 34, /* Keeps NaN. */
  TENON_OP_RELU = 35, /* Keeps NaN. */
  TENON_OP_ADD = 36,
  TENON_OP_SUB = 37,
  TENON_OP_MUL = 38,
  TENON_OP_DIV = 39,  /* Integers truncate; by zero they give 0. */
  TENON_OP_FMOD = 40, /* Has the sign of a. Integers by zero give 0. */
  TENON_OP_POW = 41,  /* An integer to a negative power truncates; 0 to one gives 0. */
  TENON_OP_MIN = 42,  /* NaN if either is. */
  TENON_OP_MAX = 43,  /* NaN if either is. */

  /* Integers bit by bit; the first four also take bools. */
  TENON_OP_NOT = 64,
  TENON_OP_AND = 65,
  TENON_OP_OR = 66,
  TENON_OP_XOR = 67,
  TENON_OP_SHIFT_LEFT = 68, /* A count outside 0..63 shifts every bit out. */
  TENON_OP_SHIFT_RIGHT = 69,

  /* Floats, as in <math.h> where it has them. */
  TENON_OP_FLOOR = 96,
  TENON_OP_CEIL = 97,
  TENON_OP_ROUND = 98, /* Halves go to the even neighbour. */
  TENON_OP_TRUNC = 99,
  TENON_OP_SQRT = 100,
  TENON_OP_RSQRT = 101,
  TENON_OP_EXP = 102,
  TENON_OP_EXPM1 = 103,
  TENON_OP_LOG = 104,
  TENON_OP_LOG1P = 105,
  TENON_OP_SIN = 106,
  TENON_OP_COS = 107,
  TENON_OP_TAN = 108,
  TENON_OP_ASIN = 109,
  TENON_OP_ACOS = 110,
  TENON_OP_ATAN = 111,
  TENON_OP_SINH = 112,
  TENON_OP_COSH = 113,
  TENON_OP_TANH = 114,
  TENON_OP_ASINH = 115,
  TENON_OP_ACOSH = 116,
  TENON_OP_ATANH = 117,
  TENON_OP_ERF = 118,
  TENON_OP_LGAMMA = 119,
  TENON_OP_DIGAMMA = 120,
  TENON_OP_SIGMOID = 121,
  TENON_OP_SOFTPLUS = 122,
  TENON_OP_SILU = 123,
  TENON_OP_GELU = 124,
  TENON_OP_GELU_TANH = 125,
  TENON_OP_ATAN2 = 126
};

enum { TENON_MAX_INSTRUCTIONS = 64 };

typedef struct tenon_instruction {
  tenon_opcode opcode;
  uint8_t type; /* The result's tenon_dtype; for a store, that of the value stored. */
  uint8_t argument_count;
  uint8_t arguments[3]; /* a, b and c: positions of earlier instructions. */
  uint16_t operand;
  union {
    double real;
    int64_t integer;
  } constant;
} tenon_instruction;

#endif /* TENON_PLUGIN_PROGRAM_H */
