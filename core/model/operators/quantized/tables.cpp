#include "core/model/operators/quantized/tables.hpp"

#include <climits>

#include "core/model/operators/quantized/parameters.hpp"

namespace tenon::core::onnx {
namespace {

// Narrow integers that are held as bytes are packed again, so that the table on the device is as
// small as in the file.
Tensor select_values(const Tensor& table, Packing packing, int dim, const Tensor& positions) {
  const int bits = packing.bits;
  if (packing.is_packed) return unpack_codes(index_select(table, dim, positions), bits);
  if (bits >= CHAR_BIT || dim == table.rank() - 1) return index_select(table, dim, positions);
  const Tensor bytes = pack_codes(as_unsigned(table, bits), bits);
  const Tensor codes =
      narrow(select_values(bytes, {bits, true}, dim, positions), -1, 0, table.size(-1));
  return is_unsigned(table.dtype) ? codes : to(codes, TENON_FLOAT32) - (1 << (bits - 1));
}

// The block that each position lies in. One that is out of range is caught by the values' gather.
Tensor blocks_of(const Tensor& positions, Size length, int64_t block_size) {
  const Tensor count = as_tensor(length, positions.device());
  return map("block", {positions, count}, TENON_INT64, [&](Expressions in) {
    const Expression position = choose(in[0] < 0, in[0] + in[1], in[0]);
    return min(max(position, 0), in[1] - 1) / position.constant(block_size);
  });
}

}  // namespace

Tensor look_up_quantized(const BlockQuantized& table, Packing packing, int dim,
                         const Tensor& indices) {
  const Shape& shape = table.values.shape;
  const Tensor positions = flatten(indices);
  const bool crosses_blocks = dim == table.axis && table.block_size > 1;
  const Tensor blocks =
      crosses_blocks ? blocks_of(positions, shape[dim], table.block_size) : positions;
  const auto select_parameter = [&](const Tensor& parameter) {
    const bool varies = parameter.defined() && parameter.shape[dim] != 1;
    return varies ? index_select(parameter, dim, blocks) : parameter;
  };
  const BlockQuantized rows{{select_values(table.values, packing, dim, positions),
                             select_parameter(table.scale), select_parameter(table.zero_point)},
                            table.axis,
                            crosses_blocks ? 1 : table.block_size};
  const Tensor reals = dequantize_blocks(rows);
  return reshape(reals, shape.slice(0, dim) + indices.shape + reals.shape.slice(dim + 1));
}

}  // namespace tenon::core::onnx
