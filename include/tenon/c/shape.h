/* Views, indexing and joining. Part of <tenon/tenon.h>. */
#ifndef TENON_C_SHAPE_H
#define TENON_C_SHAPE_H

#include <tenon/c/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Views: the result shares the storage of `x`. */

/* One size may be -1. Where no view has that shape, tenon_view fails and tenon_reshape copies. */
TENON_API tenon_status tenon_view(const tenon_tensor* x, tenon_ints shape, tenon_tensor** result);
TENON_API tenon_status tenon_reshape(const tenon_tensor* x, tenon_ints shape,
                                     tenon_tensor** result);
/* Reshapes the dimensions `first` to `last`, both included, into one. */
TENON_API tenon_status tenon_flatten(const tenon_tensor* x, int64_t first, int64_t last,
                                     tenon_tensor** result);
TENON_API tenon_status tenon_permute(const tenon_tensor* x, tenon_ints dims, tenon_tensor** result);
TENON_API tenon_status tenon_transpose(const tenon_tensor* x, int64_t dim0, int64_t dim1,
                                       tenon_tensor** result);
/* Drops those of `dims` that have size 1; with no dims, all that have. */
TENON_API tenon_status tenon_squeeze(const tenon_tensor* x, tenon_ints dims, tenon_tensor** result);
TENON_API tenon_status tenon_unsqueeze(const tenon_tensor* x, int64_t dim, tenon_tensor** result);
/* Broadcasts. A size of -1 keeps that of `x`. */
TENON_API tenon_status tenon_expand(const tenon_tensor* x, tenon_ints shape, tenon_tensor** result);
/* As Python's start:end:step, clamped to the dimension. The step is positive. */
TENON_API tenon_status tenon_slice(const tenon_tensor* x, int64_t dim, int64_t start, int64_t end,
                                   int64_t step, tenon_tensor** result);
/* `length` positions from `start`, all of which must exist. */
TENON_API tenon_status tenon_narrow(const tenon_tensor* x, int64_t dim, int64_t start,
                                    int64_t length, tenon_tensor** result);
TENON_API tenon_status tenon_select(const tenon_tensor* x, int64_t dim, int64_t index,
                                    tenon_tensor** result);
/* The diagonal of `dim0` and `dim1` takes their place, as the last dimension. A positive offset
 * moves it along `dim1`. */
TENON_API tenon_status tenon_diagonal(const tenon_tensor* x, int64_t offset, int64_t dim0,
                                      int64_t dim1, tenon_tensor** result);
TENON_API tenon_status tenon_movedim(const tenon_tensor* x, int64_t from, int64_t to,
                                     tenon_tensor** result);

/* Copies. */

TENON_API tenon_status tenon_cat(const tenon_tensor* const* tensors, size_t count, int64_t dim,
                                 tenon_tensor** result);
TENON_API tenon_status tenon_stack(const tenon_tensor* const* tensors, size_t count, int64_t dim,
                                   tenon_tensor** result);
TENON_API tenon_status tenon_flip(const tenon_tensor* x, tenon_ints dims, tenon_tensor** result);
/* Repeats the whole of `x`. The counts belong to the last dimensions. */
TENON_API tenon_status tenon_tile(const tenon_tensor* x, tenon_ints counts, tenon_tensor** result);
/* `amounts` are pairs (before, after), the last dimension's first. Negative ones crop. */
TENON_API tenon_status tenon_pad(const tenon_tensor* x, tenon_ints amounts, tenon_value value,
                                 tenon_tensor** result);

typedef int32_t tenon_pad_mode;
enum {
  TENON_PAD_REFLECT = 0,   /* c b | a b c | b a */
  TENON_PAD_REPLICATE = 1, /* a a | a b c | c c */
  TENON_PAD_CIRCULAR = 2   /* b c | a b c | a b */
};
TENON_API tenon_status tenon_pad_from_itself(const tenon_tensor* x, tenon_ints amounts,
                                             tenon_pad_mode mode, tenon_tensor** result);

TENON_API tenon_status tenon_tril(const tenon_tensor* x, int64_t diagonal, tenon_tensor** result);
TENON_API tenon_status tenon_triu(const tenon_tensor* x, int64_t diagonal, tenon_tensor** result);

/* Indexing by tensors of integers. An index out of range is an error: at once on the CPU, and at
 * the next wait elsewhere. */

/* The shape of `indices`, of any rank, takes the place of `dim`. */
TENON_API tenon_status tenon_index_select(const tenon_tensor* x, int64_t dim,
                                          const tenon_tensor* indices, tenon_tensor** result);
/* result[i, j] = x[i, indices[i, j]] for dim 1. */
TENON_API tenon_status tenon_gather(const tenon_tensor* x, int64_t dim, const tenon_tensor* indices,
                                    tenon_tensor** result);

/* int64[count, rank]: the coordinates of the elements that are not zero, in row-major order. It
 * waits for the values, and so cannot be captured. */
TENON_API tenon_status tenon_nonzero(const tenon_tensor* x, tenon_tensor** result);

typedef int32_t tenon_scatter_mode;
enum {
  TENON_SCATTER_ASSIGN = 0, /* Of several updates to one element, the last wins. */
  TENON_SCATTER_ADD = 1,
  TENON_SCATTER_MULTIPLY = 2,
  TENON_SCATTER_MAX = 3,
  TENON_SCATTER_MIN = 4
};

/* In place: combines target[i, indices[i, j]] with updates[i, j] for dim 1. Gives the same bits
 * every time. */
TENON_API tenon_status tenon_scatter_into(const tenon_tensor* target, int64_t dim,
                                          const tenon_tensor* indices, tenon_value updates,
                                          tenon_scatter_mode mode);
/* The same for whole slices: target[:, indices[j]] with updates[:, j]. */
TENON_API tenon_status tenon_index_scatter_into(const tenon_tensor* target, int64_t dim,
                                                const tenon_tensor* indices, tenon_value updates,
                                                tenon_scatter_mode mode);

/* Indexing on several axes, with PyTorch's rules. */

typedef int32_t tenon_index_kind;
enum {
  TENON_INDEX_INTEGER = 0, /* The position `start`. Its dimension is dropped. */
  TENON_INDEX_SLICE = 1,   /* As tenon_slice. */
  TENON_INDEX_NEW_AXIS = 2,
  TENON_INDEX_ELLIPSIS = 3, /* All the dimensions that the other items leave. */
  TENON_INDEX_TENSOR = 4    /* Integers for one dimension, or a mask for as many as it has. */
};

typedef struct tenon_index_item {
  tenon_index_kind kind;
  int64_t start;
  int64_t end;
  int64_t step;
  const tenon_tensor* tensor;
} tenon_index_item;

/* x[items...]: a view, or a copy if any item is a tensor. The tensors are broadcast together. Their
 * shape takes the place of their dimensions if those are neighbours, and otherwise comes first.
 * A mask waits for its values, and so cannot be captured. */
TENON_API tenon_status tenon_index(const tenon_tensor* x, const tenon_index_item* items,
                                   size_t count, tenon_tensor** result);

/* target[items...] = values, which are broadcast, or += with `accumulate`. Of several assignments
 * to one element, the last wins. A mask can be captured if it is the only tensor among the items,
 * and the values are the same for all the positions that it picks. */
TENON_API tenon_status tenon_index_put(const tenon_tensor* target, const tenon_index_item* items,
                                       size_t count, tenon_value values, int32_t accumulate);

#ifdef __cplusplus
}
#endif

#endif /* TENON_C_SHAPE_H */
