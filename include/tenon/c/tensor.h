/* Making, describing, copying and reading tensors. Part of <tenon/tenon.h>. */
#ifndef TENON_C_TENSOR_H
#define TENON_C_TENSOR_H

#include <tenon/c/device.h>
#include <tenon/c/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A view of some storage, which lives as long as any view or graph uses it. A handle's type, shape
 * and strides never change; the elements can, even through a const handle. */
typedef struct tenon_tensor tenon_tensor;

/* A list of sizes, strides or dimensions. */
typedef struct tenon_ints {
  const int64_t* values;
  size_t count;
} tenon_ints;

typedef int32_t tenon_value_kind;
enum {
  TENON_VALUE_TENSOR = 0,
  TENON_VALUE_REAL = 1,
  TENON_VALUE_INTEGER = 2,
  TENON_VALUE_UNSIGNED = 3, /* `integer` holds the bits of a uint64_t. */
  TENON_VALUE_BOOL = 4      /* `integer` is 0 or 1. */
};

/* A tensor or a plain number. A number takes on the type of the tensors that it meets, unless it
 * is of a higher kind (bool, integer, real). */
typedef struct tenon_value {
  tenon_value_kind kind;
  const tenon_tensor* tensor;
  double real;
  int64_t integer;
} tenon_value;

TENON_API tenon_value tenon_value_from_tensor(const tenon_tensor* tensor);
TENON_API tenon_value tenon_value_from_real(double real);
TENON_API tenon_value tenon_value_from_integer(int64_t integer);

/* In this group a null device is the CPU, and TENON_DTYPE_NONE is float32 or, where numbers are
 * given, the type that suits them: bool, int64 or float32. New tensors are row-major. */
TENON_API tenon_status tenon_empty(tenon_ints shape, tenon_dtype dtype, tenon_device* device,
                                   tenon_tensor** result);
TENON_API tenon_status tenon_full(tenon_ints shape, tenon_value value, tenon_dtype dtype,
                                  tenon_device* device, tenon_tensor** result);
TENON_API tenon_status tenon_arange(tenon_value start, tenon_value end, tenon_value step,
                                    tenon_dtype dtype, tenon_device* device, tenon_tensor** result);
TENON_API tenon_status tenon_linspace(double start, double end, int64_t count, tenon_dtype dtype,
                                      tenon_device* device, tenon_tensor** result);
TENON_API tenon_status tenon_eye(int64_t rows, int64_t columns, tenon_dtype dtype,
                                 tenon_device* device, tenon_tensor** result);

/* Copies row-major elements from host memory. `bytes` must be exactly their size. */
TENON_API tenon_status tenon_from_host(const void* data, size_t bytes, tenon_ints shape,
                                       tenon_dtype dtype, tenon_device* device,
                                       tenon_tensor** result);

/* Views memory of the caller's on `device`, without copying it. No strides means row-major.
 * `release`, if not null, is called with `context` once Tenon has finished with the memory; it is
 * not called if this call fails. */
TENON_API tenon_status tenon_from_blob(void* data, tenon_ints shape, tenon_ints strides,
                                       tenon_dtype dtype, tenon_device* device,
                                       void (*release)(void* context), void* context,
                                       tenon_tensor** result);

/* A CPU tensor that `device` can copy to and from while the host carries on. */
TENON_API tenon_status tenon_empty_pinned(tenon_ints shape, tenon_dtype dtype, tenon_device* device,
                                          tenon_tensor** result);

/* Gives the handle one more owner. */
TENON_API tenon_status tenon_tensor_retain(const tenon_tensor* tensor, tenon_tensor** copy);
TENON_API void tenon_tensor_release(tenon_tensor* tensor);

enum { TENON_TENSOR_CONTIGUOUS = 1, TENON_TENSOR_FROZEN = 2, TENON_TENSOR_PINNED = 4 };

/* The lists last as long as the handle. Strides count elements and are never negative. */
typedef struct tenon_tensor_info {
  tenon_device* device;
  tenon_ints shape;
  tenon_ints strides;
  int64_t element_count;
  tenon_dtype dtype;
  uint32_t flags;
} tenon_tensor_info;

TENON_API tenon_status tenon_tensor_get_info(const tenon_tensor* tensor, tenon_tensor_info* info);
TENON_API tenon_status tenon_tensor_size(const tenon_tensor* tensor, int64_t dim, int64_t* size);

/* The first element's address on its device. Waits for copies into or out of a CPU tensor, but
 * for no other work. */
TENON_API tenon_status tenon_tensor_data(const tenon_tensor* tensor, void** data);

/* Waits for the tensor and copies it to host memory, row-major and converted to `dtype`. `bytes`
 * must be exactly the size of that. */
TENON_API tenon_status tenon_tensor_read(const tenon_tensor* tensor, tenon_dtype dtype, void* data,
                                         size_t bytes);

/* The same for a tensor of one element. A value that an integer `dtype` cannot hold is an error. */
TENON_API tenon_status tenon_tensor_item(const tenon_tensor* tensor, tenon_dtype dtype,
                                         void* value);

/* The values, shortened if there are many, with the shape, type and device. */
TENON_API tenon_status tenon_tensor_to_string(const tenon_tensor* tensor, char** text);

typedef int32_t tenon_notation;
enum { TENON_NOTATION_GENERAL = 0, TENON_NOTATION_FIXED = 1, TENON_NOTATION_SCIENTIFIC = 2 };

/* The comments give what tenon_tensor_to_string uses. */
typedef struct tenon_print_options {
  uint32_t size;
  tenon_notation notation; /* General. The three are printf's %g, %f and %e. */
  int64_t precision;       /* 6: as printf's. More than 100 counts as 100. */
  int64_t threshold;       /* 1000: a tensor with more elements is shortened. */
  int64_t edge_items;      /* 3: what it then keeps at each end of a dimension. */
  int64_t line_width;      /* 100 */
} tenon_print_options;

TENON_API tenon_status tenon_tensor_format(const tenon_tensor* tensor,
                                           const tenon_print_options* options, char** text);

/* Promises that the tensor's storage will never change again, so that graphs may fold and pack
 * it. Writing to it is an error from then on. */
TENON_API tenon_status tenon_tensor_freeze(const tenon_tensor* tensor);

/* Overwrites `target`, broadcasting, converting and changing device as needed. A copy to or from
 * the CPU is over when the call returns, unless `non_blocking` is set and that tensor is pinned. */
TENON_API tenon_status tenon_copy(const tenon_tensor* target, tenon_value source,
                                  int32_t non_blocking);

/* Gives a view of `x` itself if nothing changes. A null device or TENON_DTYPE_NONE keeps that of
 * `x`. */
TENON_API tenon_status tenon_to(const tenon_tensor* x, tenon_dtype dtype, tenon_device* device,
                                tenon_tensor** result);

/* A row-major copy; tenon_contiguous makes one only if `x` is not row-major already. */
TENON_API tenon_status tenon_clone(const tenon_tensor* x, tenon_tensor** result);
TENON_API tenon_status tenon_contiguous(const tenon_tensor* x, tenon_tensor** result);

#ifdef __cplusplus
}
#endif

#endif /* TENON_C_TENSOR_H */
