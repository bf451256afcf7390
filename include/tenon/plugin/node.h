/* The work that a backend is asked to do: one node for each kernel. Part of <tenon/plugin.h>.
 *
 * The core has checked every shape and type. No operand is empty. An output never overlaps
 * itself or another operand, except where its kind says so.
 *
 * The parameter structs never change. New meanings arrive as new kinds, opcodes and enumerators,
 * which a backend must decline when it does not know them. It must look at a node's kind first: a
 * later kind may have operands of new types, more operands than TENON_MAX_OPERANDS, or parameters
 * that hold lists of nodes. Flags that it does not know, of a node or an operand, it ignores. */
#ifndef TENON_PLUGIN_NODE_H
#define TENON_PLUGIN_NODE_H

#include <tenon/c/types.h>
#include <tenon/plugin/program.h>

enum { TENON_MAX_OPERANDS = 12 }; /* Inputs and outputs together. */

enum { TENON_MATRIX_BLOCK = 64 }; /* See TENON_NODE_CHOLESKY. */

enum {
  TENON_OPERAND_CONSTANT = 1, /* Nothing writes to it while the node is in use. */

  /* On an input in an executable: once this node has read it, nothing reads these elements again,
   * nor the rest of any output that they are a part of. So a backend that fuses their writer with
   * all of their readers need not store them. */
  TENON_OPERAND_LAST_USE = 2
};

/* A strided view. An optional operand that is left out has the type TENON_DTYPE_NONE. */
typedef struct tenon_operand {
  void* data; /* The first element, aligned to its size and maybe no further. Null in a query. */
  const int64_t* shape;
  const int64_t* strides; /* In elements. Zero repeats an input; any value where the size is 1. */
  int32_t rank;
  tenon_dtype dtype;
  uint64_t flags;
  uint64_t packed_format; /* If not zero, `data` is what a pack node made of this view. */
} tenon_operand;

typedef int32_t tenon_node_kind;
enum {
  /* (x) -> (y), of one shape and type. The only kind whose input may have negative strides.
   * Dimensions are merged and ordered as for an elementwise node. */
  TENON_NODE_COPY = 1,

  /* (inputs...) -> (outputs...), all of one shape and of any types. An output may be the very
   * same view as an input. The rank is at least 1; dimensions are merged where every operand
   * allows it, and ordered by the first output's strides, largest first. */
  TENON_NODE_ELEMENTWISE = 2,

  /* (x[kept..., reduced...]) -> (y[kept...]). */
  TENON_NODE_REDUCE = 3,

  /* (x) -> (y), of one shape and type, along the last dimension. */
  TENON_NODE_SCAN = 4,

  /* (a[batch..., M, K], b[batch..., K, N], bias[N]?, residual[batch..., M, N]?) ->
   * (y[batch..., M, N]). a and b have one type, not bool. Only floats have an epilogue, and then
   * bias, residual and y may each be of another floating type. Sums are in float32 or wider. */
  TENON_NODE_MATMUL = 5,

  /* (x[N, C, space...], weight[O, C / groups, window...], bias[O]?, residual[N, O, space...]?) ->
   * (y[N, O, space...]), with two or three dimensions of space. Floats, typed as for a matmul. */
  TENON_NODE_CONVOLUTION = 6,

  /* (x[N, C, space...]) -> (y[N, C, space...]), with two or three dimensions of space. They have
   * one floating type unless the mode says otherwise; TENON_POOL_ARGMAX also takes bytes. */
  TENON_NODE_POOL = 7,

  /* (x) -> (y), of one shape and floating type, along the last dimension. */
  TENON_NODE_SOFTMAX = 8,

  /* (x[..., N], weight[N]?, bias[N]?) -> (y[..., N]), each of any floating type. y may be the very
   * same view as x. */
  TENON_NODE_NORMALIZE = 9,

  /* (q[B, H, L, D], k[B, G, S, D], v[B, G, S, E], mask[B, H, L, S]?, int64 key_counts[B]?) ->
   * (y[B, H, L, E]). q, k, v and y have one floating type; the mask, of any floating type, is added
   * to the scaled scores. G divides H, and head h of q uses head h / (H / G) of k and v.
   *
   * With key_counts, S is the capacity of a cache. Only the first key_counts[b] keys take part, a
   * count being clamped to 0..S. What k, v and the mask hold past it, even NaN, has no effect. */
  TENON_NODE_ATTENTION = 10,

  /* (x, indices) -> (y): y[i, j, k] = x[i, indices[i, j, k], k] for axis 1. indices and y have one
   * shape, which x shares but for `axis`. Indices are int32 or int64, and negative ones count from
   * the end. One outside x touches no memory and gives TENON_ERROR_OUT_OF_RANGE, either at once
   * or from the next wait on the stream. */
  TENON_NODE_GATHER = 11,

  /* (updates, indices) -> (y), which changes in place: y[i, indices[i, j, k], k] is combined with
   * updates[i, j, k] for axis 1. Shapes and indices mirror a gather's. Of several assignments to
   * one element the last along the axis wins; every combination gives the same bits each time. */
  TENON_NODE_SCATTER = 12,

  /* (x) -> (values, int64 positions), of one shape, along the last dimension. Stable; NaN sorts
   * above everything. */
  TENON_NODE_SORT = 13,

  /* () -> (y[count], state[2]), both contiguous. y is float32, float64 or uint64. */
  TENON_NODE_RANDOM = 14,

  /* (uint8 source[bytes]) -> (uint8 target[bytes]), one of them in host memory. The core keeps
   * that memory as it is until the stream has passed the node. */
  TENON_NODE_TRANSFER = 15,

  /* (x) -> (uint8 packed[bytes]). Sent only to a backend that asked for it, and never queried. */
  TENON_NODE_PACK = 16,

  /* Row-major operands, handed to an extension's function. */
  TENON_NODE_CUSTOM = 17,

  /* (x, int64 start[]) -> (y), which changes in place: x is copied to the positions from `start` on
   * along `axis`, and the rest of y is kept. x and y have one type, and one shape but for `axis`,
   * along which x is no longer. If start is negative or x would pass the end, nothing is written,
   * and TENON_ERROR_OUT_OF_RANGE is given as for a gather. */
  TENON_NODE_APPEND = 18,

  /* (a[M, K], b[K, N], bias[N]?, residual[M, N]?, b_scale[N]?, b_zero[N]?, int32 offset[N]?,
   * a_scale[]?, a_zero[]?, y_scale[]?, y_zero[]?) -> (y[M, N]). b is int8 or uint8. Scales, bias
   * and residual are float32. A zero point has the type of its integers, and is 0 if absent; an
   * absent scale is 1. To quantise x is saturate(round_half_even(x / scale) + zero).
   *
   *   sum = offset + the sum over K of (a - a_zero) * (b - b_zero), exactly, wrapping at 32 bits
   *   real = activation(float32(sum) * (a_scale * b_scale) + bias + residual)
   *
   * a is int8 or uint8, or else float32, which the node first quantises. A float32 a comes with
   * both a_scale and a_zero, or with neither. It then takes uint8, with low = min(a, 0) and
   * high = max(a, 0) over all of a: a_scale is (high - low) / 255, or 1 if they are equal, and
   * a_zero is -low quantised about 0. NaN or an infinity in such an a makes all of `real` NaN.
   *
   * An int32 y is the sum, and has no scales, bias, residual or activation. A float32 y is `real`.
   * An int8 or uint8 y is `real`, quantised. */
  TENON_NODE_QUANTIZED_MATMUL = 19,

  /* The same for a convolution: a, b, the residual and y have the shapes of TENON_NODE_CONVOLUTION,
   * and N counts the output channels. Padding holds a_zero. */
  TENON_NODE_QUANTIZED_CONVOLUTION = 20,

  /* (a[M, K], uint8 codes[N, blocks, bytes], bias[N]?, residual[M, N]?, scales[N, blocks],
   * zeros[N, blocks]?, float32 levels[16]?) -> (y[M, N]): a matmul whose right factor is
   *
   *   b[k, n] = (code - zeros[n, k / block_size]) * scales[n, k / block_size]
   *
   * A block's bytes hold block_size unsigned codes, low bits first. The last block may pass K, and
   * what it holds there has no effect. Absent zeros are 2^(bits - 1). With `levels`, which need 4
   * bits and no zeros, levels[code] takes the difference's place. The other operands are float32,
   * float16 or bfloat16, in any mix. b may be rounded to a's type; sums are in float32 or wider. */
  TENON_NODE_BLOCK_MATMUL = 21,

  /* (x[M, F], int32 splits[S, 5], thresholds[S], int32 roots[T], values[L, W],
   * int32 targets[L, W]?) -> (y[M, C]): an ensemble of T decision trees. x, thresholds, values and
   * y are all float32 or all float64.
   *
   * A place p is the split p or, if negative, the leaf -1 - p. Each row of x walks from each root
   * to a leaf. Split s compares the row's element splits[s, 0] with thresholds[s], and leads to the
   * place in column 1 if they are unordered, 2 if the element is greater, 3 if it is less, and 4 if
   * they are equal. Several splits may lead to one place.
   *
   * y[m, c] combines, over the leaves l that row m reaches, each values[l, w] whose targets[l, w]
   * is c. It starts from 0, or from the infinity that any value beats. Without `targets`, W is C
   * and the target is w. Sums are in float64.
   *
   * The core has checked that every index is in range, and that every walk ends. */
  TENON_NODE_FOREST = 22,

  /* (inputs[kept..., reduced...]...) -> (y[kept...]): a reduction of what an elementwise program
   * stores, which is never held in memory. The inputs have one shape and any types. */
  TENON_NODE_MAP_REDUCE = 23,

  /* (x[N, C, space...], weight[N, C]?, bias[N, C]?, scale[N, C]?, shift[N, C]?) ->
   * (y[N, C, space...]), each of any floating type. Each image's groups of neighbouring channels
   * are centred and normalised, over all of space. */
  TENON_NODE_GROUP_NORMALIZE = 24,

  /* (x[batch..., I, P], window[I]?) -> (y[batch..., O, Q]), all float32 or all float64: a discrete
   * Fourier transform of x times the window, whose length n is the larger of I and O. P and Q are 2
   * for a real and an imaginary part, or 1 for a real part alone. Frames of x may overlap.
   *
   * If Q is 2, I is n, and y holds the first O bins. If P is 1 too, the imaginary parts of bins 0
   * and n / 2 (for an even n) are exactly +0.
   * If Q is 1, O is n, and x holds bins 0 to n / 2 of a spectrum whose other bins are their complex
   * conjugates. The imaginary parts of those same two bins have no effect.
   *
   * Sums are in float64. A backend may decline lengths other than powers of two, and is then sent
   * the same work in such lengths. */
  TENON_NODE_FFT = 25,

  /* (x[..., N]) -> (values[..., K], int64 positions[..., K]): the first K of a sort's results, with
   * its order of equal elements and of NaN. K is at most N. */
  TENON_NODE_TOP_K = 26,

  /* (bool mask[N]) -> (int64 positions[K], int64 count[]): the positions of the first K true
   * elements, in rising order, and how many are true in all. */
  TENON_NODE_COMPACT = 27,

  /* (float32 boxes[N, 4], int64 groups[N]) -> (int64 picks[G, K]): greedy non-maximum suppression.
   * A box is its two low coordinates and then its two high ones. `groups` never falls, and stays
   * within 0..G - 1. Each group takes its boxes in order, and keeps one unless its overlap with a
   * box already kept is too large. picks[g] holds the positions of the first K that group g keeps,
   * and then -1.
   *
   * The overlap is shared / (area + other area - shared), with each step and the limit rounded to
   * float32. The limit is not negative, and an overlap of NaN is never too large. */
  TENON_NODE_SUPPRESS = 28,

  /* (x[batch..., C, H, W], int32 first_rows[I]?, row_weights[S, I]?, int32 first_columns[J]?,
   * column_weights[T, J]?) -> (y[batch..., C, I, J]). No parameters. Along each of the last two
   * dimensions, output o is the sum over t of weights[t, o] times the element at first[o] + t, or
   * at the nearest end if that lies outside. A tap whose weight is zero is left out. Without
   * weights the element at first[o] is picked, and a dimension with neither table is kept.
   *
   * x and y are each of a floating type or uint8, which is rounded to nearest even and saturated.
   * Weights and sums are float64 if x is, and otherwise float32. Sizes and the magnitudes of
   * positions are below 2^30. */
  TENON_NODE_RESAMPLE = 29,

  /* (x[N, C, space...], then for each of one to three dimensions of space: int32 indices[T, N,
   * positions...], weights[T, N, positions...]) -> (y[N, C, positions...]). Each output combines a
   * term for every choice of one tap in each dimension: that pixel of x, times the taps' weights.
   * A pixel outside x gives no term, a weight of zero gives zero, and so does having no terms.
   * x and y have one floating type. The weights are float64 if x is, and otherwise float32. */
  TENON_NODE_WEIGHTED_GATHER = 30,

  /* (weights[H, D * G * H], projected[T, B, D * G * H], candidate_bias[D, H]?, int32 lengths[B]?,
   * hidden[B, D, H]?, memory[B, D, H]?) -> (all_hidden[T, B, D, H], last_hidden[B, D, H], and for
   * an LSTM last_memory[B, D, H]): the T steps of B sequences in D directions, with G gates of H
   * units. Each float operand may be of any floating type.
   *
   * A gate's argument is its columns of `projected`, plus the hidden state times its columns of
   * `weights`. The gates and their order are ONNX's, with the default activations. States that are
   * left out start at zero. From its length on, a sequence keeps its states and gives zeros. */
  TENON_NODE_RECURRENT = 31,

  /* (a[B, N, N]) -> (l[B, N, N]): the lower triangular l for which a = l l^T, with zeros above the
   * diagonal. No parameters. Only the lower triangle of a has any effect. From the first pivot that
   * is not positive and finite on, the diagonal is NaN.
   *
   * Here and in the next two, the floats are all float32 or all float64. A backend may decline an N
   * above TENON_MATRIX_BLOCK, and is then sent products, and nodes whose N is no larger. */
  TENON_NODE_CHOLESKY = 32,

  /* (a[B, N, N], b[B, N, K]) -> (x[B, N, K]), for which a x = b. Only one triangle of a has any
   * effect. A zero on its diagonal is divided by like any other number. */
  TENON_NODE_SOLVE_TRIANGULAR = 33,

  /* (a[B, M, N]) -> (factors[B, M, N], int64 rows[B, M]), where M is at least N: LU with partial
   * pivoting. No parameters. `factors` holds U, and below the diagonal L, whose own diagonal is
   * ones. Row i of L U is row rows[i] of a. Each pivot is the first of the largest magnitude in its
   * column, where NaN wins. Below a pivot of zero, L is zero. */
  TENON_NODE_LU = 34,

  /* (bool predicate[]) -> (): a loop or a branch, which the device decides. It comes only in
   * executables that are not transient. It runs after all earlier nodes of its list and before all
   * later ones, so it has no dependencies and is none. A loop's body writes the predicate. A loop
   * must end once an index has been out of range, as its predicate may then never change.
   *
   * A query shows no body. A backend that accepts it may still refuse to make or update the
   * executable, with TENON_ERROR_UNSUPPORTED. Either way the core then launches the bodies apart,
   * and reads the predicates itself. */
  TENON_NODE_CONDITIONAL = 35
};

typedef struct tenon_elementwise_params {
  const tenon_instruction* instructions;
  int32_t instruction_count;
} tenon_elementwise_params;

typedef int32_t tenon_combiner;
enum {
  TENON_COMBINE_SUM = 0, /* Sums and products never see bools. */
  TENON_COMBINE_PRODUCT = 1,
  TENON_COMBINE_MAX = 2, /* NaN wins, here and in the next three. */
  TENON_COMBINE_MIN = 3,
  TENON_COMBINE_ARGMAX = 4, /* Reduce only: the first best position along one dimension. */
  TENON_COMBINE_ARGMIN = 5,
  TENON_COMBINE_MEAN = 6,  /* Reduce only, floats only. */
  TENON_COMBINE_ASSIGN = 7 /* Scatter only. */
};

/* y has the type of x, but is int64 for positions. Floats accumulate in float32 or wider, with an
 * error that grows far more slowly than the count. */
typedef struct tenon_reduce_params {
  tenon_combiner combiner;
} tenon_reduce_params;

typedef struct tenon_map_reduce_params {
  tenon_elementwise_params program; /* With one store, whose value is what is reduced. */
  tenon_combiner combiner;
} tenon_map_reduce_params;

/* Inclusive, with a sum, product, maximum or minimum. */
typedef struct tenon_scan_params {
  tenon_combiner combiner;
} tenon_scan_params;

typedef int32_t tenon_activation;
enum {
  TENON_ACTIVATION_NONE = 0,
  TENON_ACTIVATION_RELU = 1,
  TENON_ACTIVATION_CLAMP = 2, /* min(max(x, low), high), keeping NaN. */
  TENON_ACTIVATION_GELU = 3,
  TENON_ACTIVATION_GELU_TANH = 4,
  TENON_ACTIVATION_SILU = 5,
  TENON_ACTIVATION_HARD_SWISH = 6, /* x * min(max(x + 3, 0), 6) / 6 */
  TENON_ACTIVATION_LEAKY_RELU = 7  /* x where it is positive, and otherwise x * low. */
};

/* y = activation(product + bias + residual) */
typedef struct tenon_epilogue {
  tenon_activation activation;
  double low;
  double high;
} tenon_epilogue;

typedef struct tenon_matmul_params {
  tenon_epilogue epilogue;
} tenon_matmul_params;

/* A sliding window, with one entry for each dimension of space. The output's shape says how many
 * positions it takes; a pool's last one may hang over the padding. */
typedef struct tenon_window {
  int64_t size[3];
  int64_t stride[3];
  int64_t dilation[3];
  int64_t pad_before[3];
  int64_t pad_after[3];
} tenon_window;

typedef struct tenon_convolution_params {
  tenon_window window;
  int64_t groups;
  tenon_epilogue epilogue;
} tenon_convolution_params;

typedef struct tenon_quantized_matmul_params {
  tenon_epilogue epilogue;
} tenon_quantized_matmul_params;

typedef struct tenon_quantized_convolution_params {
  tenon_window window;
  int64_t groups;
  tenon_epilogue epilogue;
} tenon_quantized_convolution_params;

typedef struct tenon_block_matmul_params {
  int32_t bits;       /* 4 or 8. */
  int32_t block_size; /* A multiple of 16. */
  /* Whether each row of `a` may be rounded to 8 bits, with a scale for each run of elements that
   * is no longer than a block. */
  int32_t allows_int8;
  tenon_epilogue epilogue;
} tenon_block_matmul_params;

typedef struct tenon_forest_params {
  tenon_combiner combiner; /* Of the leaves that a row reaches: a sum, a maximum or a minimum. */
  int32_t depth;           /* The most splits between a root and a leaf. */
} tenon_forest_params;

typedef int32_t tenon_pool_mode;
enum {
  TENON_POOL_MAX = 0,            /* NaN wins; padding is minus infinity. */
  TENON_POOL_AVERAGE = 1,        /* Divides by the taps inside x. */
  TENON_POOL_AVERAGE_PADDED = 2, /* Divides by the taps inside x and its padding. */
  TENON_POOL_ARGMAX = 3,         /* y is int64: the first maximum's row-major place in space. */
  TENON_POOL_MAX_BYTES = 4       /* Of int8 or uint8; padding is the type's least value. */
};

typedef struct tenon_pool_params {
  tenon_window window;
  tenon_pool_mode mode;
} tenon_pool_params;

typedef struct tenon_softmax_params {
  int32_t logarithm;
} tenon_softmax_params;

/* y = c / sqrt(mean(c * c) + epsilon) * weight + bias, where c is x, less its mean if `center`. */
typedef struct tenon_normalize_params {
  double epsilon;
  int32_t center;
} tenon_normalize_params;

/* y = activation((normalised * weight + bias) * scale + shift) */
typedef struct tenon_group_normalize_params {
  double epsilon;
  int64_t groups;
  tenon_epilogue epilogue;
} tenon_group_normalize_params;

/* Which rows of attention give zeros instead of NaN. */
typedef int32_t tenon_zero_rows;
enum {
  TENON_ZERO_NO_ROWS = 0,
  TENON_ZERO_MASKED_ROWS = 1, /* Those that see no key, or only scores of minus infinity. */
  TENON_ZERO_NAN_ROWS = 2     /* Those whose softmax is NaN for any reason. */
};

typedef struct tenon_attention_params {
  double scale;
  int32_t causal; /* Row l sees the keys 0 to l or, with key_counts, 0 to count - L + l. */
  tenon_zero_rows zero_rows;
} tenon_attention_params;

typedef struct tenon_gather_params {
  int32_t axis;
} tenon_gather_params;

typedef struct tenon_scatter_params {
  int32_t axis;
  tenon_combiner combiner;
} tenon_scatter_params;

typedef struct tenon_append_params {
  int32_t axis;
} tenon_append_params;

typedef struct tenon_sort_params {
  int32_t descending;
} tenon_sort_params;

typedef struct tenon_top_k_params {
  int32_t descending;
} tenon_top_k_params;

typedef struct tenon_compact_params {
  int32_t filler; /* For the positions that are left over, if fewer than K are true. */
} tenon_compact_params;

typedef struct tenon_suppress_params {
  double max_overlap; /* The intersection over union above which a box is dropped. */
} tenon_suppress_params;

typedef struct tenon_fft_params {
  int32_t inverse; /* The inverse transform divides by the length. */
} tenon_fft_params;

typedef struct tenon_weighted_gather_params {
  tenon_combiner combiner; /* Of the weighted taps: a sum or a maximum. */
} tenon_weighted_gather_params;

typedef int32_t tenon_cell;
enum {
  TENON_CELL_TANH = 0,
  TENON_CELL_RELU = 1,
  TENON_CELL_LSTM = 2,
  TENON_CELL_GRU = 3,            /* The reset gate scales the product plus candidate_bias. */
  TENON_CELL_GRU_RESET_FIRST = 4 /* It scales the state, before that product. */
};

typedef struct tenon_recurrent_params {
  tenon_cell cell;
  int32_t last_is_reversed; /* Whether the last direction takes the steps from last to first. */
} tenon_recurrent_params;

typedef struct tenon_solve_triangular_params {
  int32_t upper;         /* Which triangle of a is used. */
  int32_t unit_diagonal; /* Whether the diagonal counts as ones, whatever it holds. */
} tenon_solve_triangular_params;

typedef int32_t tenon_distribution;
enum { TENON_RANDOM_UNIFORM = 0, TENON_RANDOM_NORMAL = 1, TENON_RANDOM_BITS = 2 };

/* The uint64 state is {seed, draws}. A node takes the number `draws` and increments it, in one
 * atomic step. Block i of its output comes from Philox4x32-10 with the key `seed` and the counter
 * {i, draws}, low words first. Of a block's words w0 to w3:
 *   uint64 bits:     two values, w0 + 2^32 w1 and w2 + 2^32 w3;
 *   uniform float64: those two, each as (bits >> 11) / 2^53;
 *   uniform float32: four values, each (w >> 8) / 2^24;
 *   normal:          each uniform pair (u, v) becomes r cos(2 pi v) and r sin(2 pi v),
 *                    where r = sqrt(-2 log(1 - u)). */
typedef struct tenon_random_params {
  tenon_distribution distribution;
} tenon_random_params;

typedef struct tenon_transfer_params {
  int32_t to_host;
} tenon_transfer_params;

/* Results are shared between nodes, so the bytes must follow from the format and the view alone. */
typedef struct tenon_pack_params {
  uint64_t format;
} tenon_pack_params;

struct tenon_node;

/* The backend calls `enqueue` with its device current and the native handle of the stream that the
 * work belongs on: at every launch, or once while it records an executable. */
typedef struct tenon_custom_params {
  tenon_status (*enqueue)(void* context, const struct tenon_node* node, void* native_stream,
                          tenon_message* error);
  void* context;
  uint64_t workspace_bytes;
} tenon_custom_params;

typedef int32_t tenon_conditional_mode;
enum { TENON_WHILE_TRUE = 0, TENON_IF_TRUE = 1, TENON_IF_FALSE = 2 };

typedef struct tenon_conditional_params {
  const struct tenon_node* const* body; /* A list of its own, which its dependencies count in. */
  int32_t body_count;
  tenon_conditional_mode mode; /* When the body runs. */
} tenon_conditional_params;

enum { TENON_NODE_ALLOW_TF32 = 1 }; /* Float32 factors may be rounded to 10 bits of fraction. */

/* A node, and all that it points to but its operands' data, lives only for the call it is in. */
typedef struct tenon_node {
  uint32_t size;
  tenon_node_kind kind;
  const char* label; /* For error messages and profiles. */
  uint64_t flags;    /* Permissions, which a backend may ignore. */
  const tenon_operand* inputs;
  const tenon_operand* outputs;
  int32_t input_count;
  int32_t output_count;
  union {
    const tenon_elementwise_params* elementwise;
    const tenon_reduce_params* reduce;
    const tenon_scan_params* scan;
    const tenon_matmul_params* matmul;
    const tenon_convolution_params* convolution;
    const tenon_pool_params* pool;
    const tenon_softmax_params* softmax;
    const tenon_normalize_params* normalize;
    const tenon_attention_params* attention;
    const tenon_gather_params* gather;
    const tenon_scatter_params* scatter;
    const tenon_sort_params* sort;
    const tenon_random_params* random;
    const tenon_transfer_params* transfer;
    const tenon_pack_params* pack;
    const tenon_custom_params* custom;
    const tenon_append_params* append;
    const tenon_quantized_matmul_params* quantized_matmul;
    const tenon_quantized_convolution_params* quantized_convolution;
    const tenon_block_matmul_params* block_matmul;
    const tenon_forest_params* forest;
    const tenon_map_reduce_params* map_reduce;
    const tenon_group_normalize_params* group_normalize;
    const tenon_fft_params* fft;
    const tenon_top_k_params* top_k;
    const tenon_compact_params* compact;
    const tenon_suppress_params* suppress;
    const tenon_weighted_gather_params* weighted_gather;
    const tenon_recurrent_params* recurrent;
    const tenon_solve_triangular_params* solve_triangular;
    const tenon_conditional_params* conditional;
  } params;

  /* The scratch memory that the query asked for, aligned like an allocation. It holds rubbish. */
  void* workspace;
  uint64_t workspace_bytes;

  /* In an executable: the positions of the earlier nodes that must finish first, because of the
   * data or because memory is reused. Running the nodes in order always satisfies them. */
  const int32_t* dependencies;
  int32_t dependency_count;
} tenon_node;

#endif /* TENON_PLUGIN_NODE_H */
