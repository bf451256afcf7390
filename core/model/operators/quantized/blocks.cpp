// ONNX Runtime's operators on weights of 2 to 8 bits, which have a scale for each block.
#include <algorithm>
#include <bit>
#include <climits>
#include <numeric>

#include "core/model/operators/quantized/parameters.hpp"
#include "core/model/operators/quantized/tables.hpp"
#include "core/ops/block_matmul.hpp"
#include "core/ops/matmul.hpp"

namespace tenon::core::onnx {
namespace {

constexpr int kNibble = 4;

int block_size_of(const Attributes& attributes, std::optional<int64_t> fallback = {}) {
  const int64_t size = positive(attributes, "block_size", fallback);
  if (size < kBlockSizeUnit || !std::has_single_bit<std::uint64_t>(size)) {
    refuse("'block_size' must be a power of two from ", kBlockSizeUnit, " on, not ", size);
  }
  return static_cast<int>(size);
}

void require_bytes(std::string_view role, const Tensor& x, const Shape& shape) {
  if (x.defined() && x.dtype != TENON_UINT8) refuse(role, " must be uint8, not ", x);
  require_shape(role, x, shape);
}

// A weight of [depth, columns], stored by columns.
struct BlockFormat {
  explicit BlockFormat(const Attributes& attributes)
      : depth(positive(attributes, "K")),
        columns(positive(attributes, "N")),
        bits(static_cast<int>(attributes.integer("bits", kNibble))),
        block_size(block_size_of(attributes)),
        blocks(ceil_div(depth, block_size).fixed()) {}

  Size bytes_for(Size codes) const { return ceil_div(codes, CHAR_BIT / bits); }

  int64_t depth;
  int64_t columns;
  int bits;
  int block_size;
  int64_t blocks;
};

Tensor left_factor(const Call& call, const BlockFormat& format) {
  Tensor x = require_floats(with_least_rank(call, 0, 1));
  if (x.size(-1) != format.depth) refuse("'K' is ", format.depth, ", but the input is ", x);
  return x;
}

// For the few weights that no kernel takes. They are held as floats.
Tensor multiply_by_reals(const Tensor& x, const Tensor& by_columns, const Tensor& bias) {
  return linear(x, to(by_columns, x.dtype), bias);
}

enum NBitsInput { kCodes = 1, kScales, kZeroPoints, kGroups, kNBitsBias };

void check_nbits(const Attributes& attributes, std::span<const Tensor> inputs, int) {
  const BlockFormat format(attributes);
  const Shape by_blocks{format.columns, format.blocks};
  require_bytes("the weight", input_at(inputs, kCodes),
                by_blocks + Shape{format.bytes_for(format.block_size)});
  require_shape("the scales", input_at(inputs, kScales), by_blocks);
  const Tensor zeros = input_at(inputs, kZeroPoints);
  if (zeros.defined() && is_floating(zeros.dtype)) {
    require_shape("the zero points", zeros, by_blocks);
  } else {
    require_bytes("the zero points", zeros, {format.columns, format.bytes_for(format.blocks)});
  }
  const Tensor groups = input_at(inputs, kGroups);
  if (groups.defined() && groups.numel() != format.blocks * format.block_size) {
    require_count("g_idx", groups, format.depth);
  }
  require_count("the bias", input_at(inputs, kNBitsBias), format.columns);
}

BlockWeights nbits_weights(const Call& call, const BlockFormat& format) {
  const Shape by_blocks{format.columns, format.blocks};
  BlockWeights weights{
      .codes = reshape(call[kCodes], by_blocks + Shape{format.bytes_for(format.block_size)}),
      .scales = reshape(call[kScales], by_blocks),
      .bits = format.bits,
      .block_size = format.block_size};
  if (const Tensor zeros = call.optional(kZeroPoints); zeros.defined()) {
    const Tensor rows = reshape(zeros, {format.columns, zeros.numel() / format.columns});
    const Tensor unpacked = is_floating(rows.dtype) ? rows : unpack_codes(rows, format.bits);
    weights.zeros = to(narrow(unpacked, 1, 0, format.blocks), weights.scales.dtype);
  }
  if (format.bits >= kNibble) return weights;

  if (!weights.zeros.defined()) {
    weights.zeros = full(by_blocks, 1 << (format.bits - 1), weights.scales.dtype, call.device());
  }
  weights.codes = pack_codes(unpack_codes(weights.codes, format.bits), kNibble);
  weights.bits = kNibble;
  return weights;
}

// The order of the depth in which each group is one block, if the groups have the sizes for that.
std::optional<std::vector<int64_t>> order_by_groups(std::span<const int64_t> groups,
                                                    int block_size) {
  std::vector<int64_t> order(groups.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t k) { return groups[k]; });
  for (int64_t k = 0; k < std::ssize(order); ++k) {
    if (groups[order[k]] != k / block_size) return std::nullopt;
  }
  return order;
}

// g_idx names the scale and zero point of each position along the depth, as GPTQ's reordering
// needs.
Tensor multiply_by_groups(const Call& call, const BlockFormat& format, const Tensor& x,
                          BlockWeights weights, const Tensor& bias, bool allows_int8) {
  std::vector<int64_t> groups = call.integers(kGroups);
  groups.resize(format.depth);
  if (!std::ranges::all_of(groups, [&](int64_t g) { return g >= 0 && g < format.blocks; })) {
    refuse("g_idx must name blocks from 0 to ", format.blocks - 1);
  }
  const Tensor codes = flatten(unpack_codes(weights.codes, weights.bits), 1);
  if (auto order = order_by_groups(groups, format.block_size)) {
    const Tensor reordered = index_select(x, -1, call.constant(*order));
    order->resize(format.blocks * format.block_size);
    const Tensor packed = pack_codes(index_select(codes, 1, call.constant(*order)), weights.bits);
    weights.codes = reshape(packed, weights.codes.shape);
    return block_matmul(reordered, weights, bias, allows_int8);
  }
  const Tensor blocks = call.constant(groups);
  const Tensor zeros = weights.zeros.defined()
                           ? index_select(weights.zeros, 1, blocks)
                           : full({}, 1 << (weights.bits - 1), TENON_FLOAT32, call.device());
  const Tensor scales = index_select(weights.scales, 1, blocks);
  return multiply_by_reals(x, dequantize({narrow(codes, 1, 0, format.depth), scales, zeros}), bias);
}

Results run_matmul_nbits(const Call& call) {
  constexpr int64_t kInt8AccuracyLevel = 4;
  check_nbits(call.attributes(), call.shapes_only(), 0);
  const BlockFormat format(call.attributes());
  const Tensor x = left_factor(call, format);
  const BlockWeights weights = nbits_weights(call, format);
  const Tensor bias = call.has(kNBitsBias) ? flatten(call[kNBitsBias]) : Tensor();
  const bool allows_int8 = call.attributes().integer("accuracy_level", 0) == kInt8AccuracyLevel;
  if (call.has(kGroups)) return multiply_by_groups(call, format, x, weights, bias, allows_int8);
  return block_matmul(x, weights, bias, allows_int8);
}

// What the codes of bitsandbytes stand for: its 4-bit floats, and quantiles of the normal
// distribution.
constexpr double kFp4Levels[] = {0.0,  1.0 / 192,  2.0 / 3,  1.0,  1.0 / 3,  0.5,  1.0 / 6,  0.25,
                                 -0.0, -1.0 / 192, -2.0 / 3, -1.0, -1.0 / 3, -0.5, -1.0 / 6, -0.25};
constexpr double kNf4Levels[] = {-1.0,
                                 -0.6961928009986877,
                                 -0.5250730514526367,
                                 -0.39491748809814453,
                                 -0.28444138169288635,
                                 -0.18477343022823334,
                                 -0.09105003625154495,
                                 0.0,
                                 0.07958029955625534,
                                 0.16093020141124725,
                                 0.24611230194568634,
                                 0.33791524171829224,
                                 0.44070982933044434,
                                 0.5626170039176941,
                                 0.7229568362236023,
                                 1.0};

void check_bnb4(const Attributes& attributes, std::span<const Tensor> inputs, int) {
  const BlockFormat format(attributes);
  const Size count = format.columns * format.depth;
  require_bytes("the weight", input_at(inputs, kCodes), {format.bytes_for(count)});
  require_count("absmax", input_at(inputs, kScales), ceil_div(count, format.block_size));
}

// Its blocks run on from one column into the next, and a byte's high half comes first.
Results run_matmul_bnb4(const Call& call) {
  check_bnb4(call.attributes(), call.shapes_only(), 0);
  const BlockFormat format(call.attributes());
  const Tensor x = left_factor(call, format);
  const bool is_nf4 = call.attributes().integer("quant_type") == 1;
  const Tensor levels = call.constant(is_nf4 ? kNf4Levels : kFp4Levels, TENON_FLOAT32);
  const Tensor pairs = unpack_codes(unsqueeze(flatten(call[kCodes]), 1), kNibble);
  const Tensor codes = narrow(flatten(flip(pairs, {1})), 0, 0, format.columns * format.depth);
  const Tensor scales = flatten(call[kScales]);

  // The longest runs that lie within both one column and one block.
  const int run = static_cast<int>(std::gcd(format.depth, format.block_size));
  if (run % kBlockSizeUnit != 0) {
    const Tensor values = index_select(levels, 0, to(codes, TENON_INT32));
    const Tensor reals = dequantize_blocks({{values, scales}, 0, format.block_size});
    return multiply_by_reals(x, view(reals, {format.columns, format.depth}), {});
  }
  const Shape by_runs{format.columns, format.depth / run};
  const Tensor runs = iota(by_runs.product(), call.device());
  const Tensor blocks = apply(TENON_FN_TRUNC_DIVIDE, {runs, format.block_size / run});
  const BlockWeights weights{.codes = pack_codes(view(codes, by_runs + Shape{run}), kNibble),
                             .scales = view(index_select(scales, 0, blocks), by_runs),
                             .levels = levels,
                             .bits = kNibble,
                             .block_size = run};
  return block_matmul(x, weights, {}, /*allows_int8=*/false);
}

enum TableInput { kTable, kIndices, kTableScales, kTableZeros };

// The layout of GatherBlockQuantized's table, which holds ONNX's narrow integers or else codes
// that share the bytes of its last dimension.
struct TableFormat {
  TableFormat(const Attributes& attributes, const Tensor& table, int packed_bits)
      : code_bits(packed_bits > 0 ? CHAR_BIT
                                  : static_cast<int>(attributes.integer("bits", kNibble))),
        gather_dim(wrap_dim("gather_axis", attributes.integer("gather_axis", 0), table.rank())),
        block_dim(wrap_dim("quantize_axis", attributes.integer("quantize_axis", 1), table.rank())),
        block_size(block_size_of(attributes, 128)),
        scale_shape(table.shape) {
    if (table.rank() < 1 || (packed_bits == 0 && table.dtype != TENON_UINT8)) {
      refuse("the table must hold uint8 or 4-bit integers, not ", table);
    }
    if (code_bits < CHAR_BIT && gather_dim == table.rank() - 1) {
      refuse("'gather_axis' cannot be the last, along which codes share bytes");
    }
    scale_shape.back() *= CHAR_BIT / code_bits;
    scale_shape[block_dim] = ceil_div(scale_shape[block_dim], block_size);
  }

  int code_bits;
  int gather_dim;
  int block_dim;
  int block_size;
  Shape scale_shape;
};

void check_table(const Attributes& attributes, std::span<const Tensor> inputs, int packed_bits) {
  if (!input_at(inputs, kTable).defined()) return;
  const TableFormat format(attributes, inputs[kTable], packed_bits);
  require_shape("the scales", input_at(inputs, kTableScales), format.scale_shape);
  Shape zero_shape = format.scale_shape;
  zero_shape.back() = ceil_div(zero_shape.back(), CHAR_BIT / format.code_bits);
  require_shape("the zero points", input_at(inputs, kTableZeros), zero_shape);
}

Results run_gather_block_quantized(const Call& call) {
  check_table(call.attributes(), call.shapes_only(), call.packed_bits());
  const TableFormat format(call.attributes(), call[kTable], call.packed_bits());
  const Shape& shape = format.scale_shape;
  BlockQuantized table{
      {call[kTable], reshape(call[kTableScales], shape)}, format.block_dim, format.block_size};
  if (call.has(kTableZeros)) {
    const Shape rows = shape.slice(0, shape.size() - 1);
    const Size row_bytes = ceil_div(shape.back(), CHAR_BIT / format.code_bits);
    const Tensor bytes = reshape(call[kTableZeros], rows + Shape{row_bytes});
    table.zero_point = narrow(unpack_codes(bytes, format.code_bits), -1, 0, shape.back());
  } else if (call.packed_bits() == 0) {
    table.zero_point = full(Shape::filled(shape.size(), 1), 1 << (format.code_bits - 1),
                            TENON_UINT8, call.device());
  }
  const Packing packing{call.packed_bits() > 0 ? call.packed_bits() : format.code_bits,
                        call.packed_bits() == 0};
  return to(look_up_quantized(table, packing, format.gather_dim, call[kIndices]),
            table.scale.dtype);
}

}  // namespace

Operators block_quantized_operators() {
  const Limit known_bits = integer_in("bits", {4, 2, 8});
  return {
      {.name = "com.microsoft.GatherBlockQuantized",
       .run = run_gather_block_quantized,
       .packed = {kTable, kTableZeros},
       .limits = {only_attributes({"bits", "block_size", "gather_axis", "quantize_axis"}),
                  known_bits, no_inputs_from(kTableZeros + 1)},
       .check_sizes = check_table},
      {.name = "com.microsoft.MatMulBnb4",
       .run = run_matmul_bnb4,
       .limits = {only_attributes(
                      {"K", "N", "block_size", "quant_type", "training_mode", "transB"}),
                  integer_in("quant_type", {0, 1}), integer_in("training_mode", {0}),
                  integer_in("transB", {1})},
       .check_sizes = check_bnb4},
      {.name = "com.microsoft.MatMulNBits",
       .run = run_matmul_nbits,
       .limits = {only_attributes(
                      {"K", "N", "accuracy_level", "bits", "block_size", "weight_prepacked"}),
                  known_bits, integer_in("accuracy_level", {0, 1, 2, 3, 4}),
                  integer_in("weight_prepacked", {0}), no_inputs_from(kNBitsBias + 1)},
       .check_sizes = check_nbits},
  };
}

}  // namespace tenon::core::onnx
