/* Elementwise functions, reductions, sorting and products. Part of <tenon/tenon.h>. */
#ifndef TENON_C_MATH_H
#define TENON_C_MATH_H

#include <tenon/c/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Functions of each element, named and defined as in PyTorch. */
typedef int32_t tenon_function;
enum {
  /* One argument. */
  TENON_FN_NEG = 0,
  TENON_FN_ABS = 1,
  TENON_FN_SIGN = 2,
  TENON_FN_SQUARE = 3,
  TENON_FN_RECIPROCAL = 4,
  TENON_FN_SQRT = 5,
  TENON_FN_RSQRT = 6,
  TENON_FN_EXP = 7,
  TENON_FN_EXP2 = 8,
  TENON_FN_EXPM1 = 9,
  TENON_FN_LOG = 10,
  TENON_FN_LOG2 = 11,
  TENON_FN_LOG10 = 12,
  TENON_FN_LOG1P = 13,
  TENON_FN_SIN = 14,
  TENON_FN_COS = 15,
  TENON_FN_TAN = 16,
  TENON_FN_ASIN = 17,
  TENON_FN_ACOS = 18,
  TENON_FN_ATAN = 19,
  TENON_FN_SINH = 20,
  TENON_FN_COSH = 21,
  TENON_FN_TANH = 22,
  TENON_FN_ASINH = 23,
  TENON_FN_ACOSH = 24,
  TENON_FN_ATANH = 25,
  TENON_FN_ERF = 26,
  TENON_FN_LGAMMA = 27,
  TENON_FN_DIGAMMA = 28,
  TENON_FN_FLOOR = 29,
  TENON_FN_CEIL = 30,
  TENON_FN_ROUND = 31, /* Halves go to the even neighbour. */
  TENON_FN_TRUNC = 32,
  TENON_FN_ISNAN = 33,
  TENON_FN_ISINF = 34,
  TENON_FN_ISFINITE = 35,
  TENON_FN_LOGICAL_NOT = 36,
  TENON_FN_BITWISE_NOT = 37,
  TENON_FN_RELU = 38,
  TENON_FN_SIGMOID = 39,
  TENON_FN_SILU = 40,
  TENON_FN_GELU = 41,
  TENON_FN_GELU_TANH = 42,
  TENON_FN_SOFTPLUS = 43,
  TENON_FN_LOG_SIGMOID = 44,
  TENON_FN_MISH = 45,
  TENON_FN_HARDSIGMOID = 46,
  TENON_FN_HARDSWISH = 47,
  TENON_FN_LOGIT = 48,

  /* Two arguments. */
  TENON_FN_ADD = 100,
  TENON_FN_SUB = 101,
  TENON_FN_MUL = 102,
  TENON_FN_DIV = 103,          /* Always gives floats. */
  TENON_FN_TRUNC_DIVIDE = 104, /* Integers by zero give 0, here and in the next three. */
  TENON_FN_FLOOR_DIVIDE = 105,
  TENON_FN_FMOD = 106,      /* Has the sign of the dividend. */
  TENON_FN_REMAINDER = 107, /* Has the sign of the divisor. */
  TENON_FN_POW = 108,
  TENON_FN_MINIMUM = 109,
  TENON_FN_MAXIMUM = 110,
  TENON_FN_ATAN2 = 111,
  TENON_FN_LOGADDEXP = 112,
  TENON_FN_EQ = 113,
  TENON_FN_NE = 114,
  TENON_FN_LT = 115,
  TENON_FN_LE = 116,
  TENON_FN_GT = 117,
  TENON_FN_GE = 118,
  TENON_FN_LOGICAL_AND = 119,
  TENON_FN_LOGICAL_OR = 120,
  TENON_FN_LOGICAL_XOR = 121,
  TENON_FN_BITWISE_AND = 122,
  TENON_FN_BITWISE_OR = 123,
  TENON_FN_BITWISE_XOR = 124,
  TENON_FN_BITWISE_LEFT_SHIFT = 125,
  TENON_FN_BITWISE_RIGHT_SHIFT = 126,
  TENON_FN_LEAKY_RELU = 127, /* (x, negative slope) */
  TENON_FN_ELU = 128,        /* (x, alpha) */
  TENON_FN_XLOGY = 129,      /* x log(y), but 0 where x is 0 and y is not NaN. */

  /* Three arguments. */
  TENON_FN_WHERE = 200, /* (condition, if true, if false) */
  TENON_FN_CLAMP = 201, /* (x, low, high) */
  TENON_FN_LERP = 202   /* (start, end, weight) */
};

/* The arguments are broadcast together and promoted to one type; at least one is a tensor. */
TENON_API tenon_status tenon_apply(tenon_function function, const tenon_value* arguments,
                                   size_t count, tenon_tensor** result);

/* Writes the result over `target`, which may be among the arguments. Its type may be narrower than
 * the result's, but not of a lower kind. */
TENON_API tenon_status tenon_apply_into(const tenon_tensor* target, tenon_function function,
                                        const tenon_value* arguments, size_t count);

/* Functions of each element that take several kernels in an eager call. Integers give float32.
 * log_ndtr is the logarithm of the standard normal distribution function. */
TENON_API tenon_status tenon_erfc(const tenon_tensor* x, tenon_tensor** result);
TENON_API tenon_status tenon_erfinv(const tenon_tensor* x, tenon_tensor** result);
TENON_API tenon_status tenon_log_ndtr(const tenon_tensor* x, tenon_tensor** result);

typedef int32_t tenon_reduction;
enum {
  TENON_REDUCE_SUM = 0, /* Sums and products of bools and integers have 64 bits. */
  TENON_REDUCE_PROD = 1,
  TENON_REDUCE_MEAN = 2, /* The mean of integers is a float32. */
  TENON_REDUCE_AMAX = 3, /* NaN wins, here and in the next three. */
  TENON_REDUCE_AMIN = 4,
  TENON_REDUCE_ARGMAX = 5, /* The first best position; row-major if there are several dims. */
  TENON_REDUCE_ARGMIN = 6,
  TENON_REDUCE_ALL = 7,
  TENON_REDUCE_ANY = 8,
  TENON_REDUCE_LOGSUMEXP = 9
};

/* No dims means all of them. */
TENON_API tenon_status tenon_reduce(tenon_reduction reduction, const tenon_tensor* x,
                                    tenon_ints dims, int32_t keepdim, tenon_tensor** result);

/* Divides by the count less `correction`. */
TENON_API tenon_status tenon_var(const tenon_tensor* x, tenon_ints dims, double correction,
                                 int32_t keepdim, tenon_tensor** result);

/* The vector norm of order `p`, which is positive and may be infinite. */
TENON_API tenon_status tenon_norm(const tenon_tensor* x, double p, tenon_ints dims, int32_t keepdim,
                                  tenon_tensor** result);

TENON_API tenon_status tenon_cumsum(const tenon_tensor* x, int64_t dim, tenon_tensor** result);
TENON_API tenon_status tenon_cumprod(const tenon_tensor* x, int64_t dim, tenon_tensor** result);

/* Stable, with NaN above everything. The indices are int64. */
TENON_API tenon_status tenon_sort(const tenon_tensor* x, int64_t dim, int32_t descending,
                                  tenon_tensor** values, tenon_tensor** indices);
TENON_API tenon_status tenon_topk(const tenon_tensor* x, int64_t k, int64_t dim, int32_t largest,
                                  tenon_tensor** values, tenon_tensor** indices);

/* As NumPy's: vectors, matrices and broadcast batches of them, both of one type. */
TENON_API tenon_status tenon_matmul(const tenon_tensor* a, const tenon_tensor* b,
                                    tenon_tensor** result);

/* As NumPy's, such as "bik,bkj->bij", for tensors of one type. */
TENON_API tenon_status tenon_einsum(const char* equation, const tenon_tensor* const* tensors,
                                    size_t count, tenon_tensor** result);

#ifdef __cplusplus
}
#endif

#endif /* TENON_C_MATH_H */
