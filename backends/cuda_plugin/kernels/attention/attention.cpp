// Chooses the attention kernel for a node, and fills in its parameters.
#include "backends/cuda_plugin/kernels/attention/attention.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numbers>

#include "backends/cuda_plugin/kernels/attention/decode.hpp"
#include "backends/cuda_plugin/kernels/attention/packed_mask.hpp"
#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

constexpr int kLeastHeadDim = 32;
constexpr int kMostHeadDim = 256;
constexpr double kLeastLateScale = 1e-6;
constexpr std::int64_t kMostRows = std::int64_t{1} << 30;

std::int64_t head_dim_of(const tenon_node& node) {
  return std::max(node.inputs[0].shape[3], node.inputs[2].shape[3]);
}

std::int64_t block_count(const tenon_operand& q, const AttentionShape& shape) {
  return q.shape[0] * q.shape[1] * divide_up(q.shape[2], shape.queries());
}

KeyCounts key_counts_of(const tenon_node& node) {
  const tenon_operand& counts = node.inputs[backend::kKeyCounts];
  return {static_cast<const std::int64_t*>(elements_of(counts).data), stride_of(counts, 0)};
}

bool has_aligned_factors(const tenon_node& node) {
  return std::all_of(node.inputs, node.inputs + 3, [](const tenon_operand& operand) {
    return heads_of(operand, elements_per_chunk(operand)).is_aligned;
  });
}

// Whether the scale can wait until the scores are exponentiated.
bool scales_late(const tenon_node& node) {
  const double scale = node.params.attention->scale;
  return !is_present(node.inputs[backend::kMask]) && scale >= kLeastLateScale && scale <= 1;
}

Kernel kernel_for(const tenon_node& node, const AttentionShape& shape) {
  return attention_kernel(node.inputs[0].dtype, shape.head_dim, shape.split,
                          !scales_late(node) || is_present(node.inputs[backend::kKeyCounts]));
}

// Whether blocks of 64 queries would leave much of the GPU idle. Smaller ones each read all the
// keys, which pays for longer in float32, and less long for wide heads.
bool is_little_work(const GpuInfo& gpu, const tenon_node& node, const AttentionShape& by_queries) {
  const tenon_operand& q = node.inputs[backend::kQuery];
  if (q.shape[2] <= kQueriesPerWarp) return true;
  const bool has_many_keys = node.inputs[backend::kKey].shape[2] >= 4 * kKeysPerTile;
  const bool is_float32 = by_queries.element_bytes == 4;
  double share = 0.5;  // Of the multiprocessors.
  if (has_many_keys && is_float32 && by_queries.head_dim <= 64) share = 1.5;
  if (has_many_keys && !is_float32 && by_queries.head_dim > 64) share = 0.25;
  return block_count(q, by_queries) <= share * gpu.multiprocessors;
}

// Where the blocks of a head differ in length, several heads go in step, so that the long blocks
// start first and short ones fill the end. Their keys and values must stay in L2 together.
int count_interleaved_heads(const tenon_node& node) {
  constexpr std::int64_t kCachedBytes = 16 << 20;
  constexpr std::int64_t kMostHeads = 256;
  const tenon_operand& q = node.inputs[backend::kQuery];
  const tenon_operand& k = node.inputs[backend::kKey];
  const std::int64_t head_bytes = 2 * k.shape[2] * head_dim_of(node) * size_of(k.dtype);
  const std::int64_t cached = kCachedBytes / head_bytes * (q.shape[1] / k.shape[1]);
  std::int64_t count = std::clamp<std::int64_t>(cached, 1, kMostHeads);
  while (q.shape[0] * q.shape[1] % count != 0) {
    --count;
  }
  return static_cast<int>(count);
}

AttentionShape choose_shape(const GpuInfo& gpu, const tenon_node& node) {
  const tenon_operand& q = node.inputs[0];
  const int head_dim = std::bit_ceil<unsigned>(std::max<int>(head_dim_of(node), kLeastHeadDim));
  const AttentionShape by_queries{size_of(q.dtype), head_dim, WorkSplit::kQueries};
  const AttentionShape by_keys{by_queries.element_bytes, head_dim, WorkSplit::kKeys};
  const bool can_split_keys =
      by_keys.shared_bytes() <= gpu.shared_bytes && kernel_for(node, by_keys) != nullptr;
  if (can_split_keys && is_little_work(gpu, node, by_queries)) return by_keys;
  const AttentionShape with_wgmma{by_queries.element_bytes, head_dim, WorkSplit::kWgmma};
  // Its blocks have twice the queries, which only pays once the others would share multiprocessors.
  const bool is_much_work = q.shape[2] > by_queries.queries() &&
                            (block_count(q, by_queries) > gpu.multiprocessors || head_dim > 128);
  const bool suits_wgmma = gpu.has_wgmma && is_much_work && has_aligned_factors(node) &&
                           kernel_for(node, with_wgmma) != nullptr;
  return suits_wgmma ? with_wgmma : by_queries;
}

// The summary of a packed mask would take in the rubbish past a cache's count. Padding to whole
// tiles must not make many small masks take memory out of proportion.
bool can_pack_mask(const tenon_node& node) {
  constexpr std::uint64_t kNegligibleBytes = 16 << 20;
  constexpr int kMostGrowth = 4;
  const tenon_operand& q = node.inputs[backend::kQuery];
  const tenon_operand& mask = node.inputs[backend::kMask];
  if (!is_present(mask) || is_present(node.inputs[backend::kKeyCounts]) || q.shape[2] == 1 ||
      stride_of(mask, 3) == 0 || element_count(q, 0, 3) > kMostRows) {
    return false;
  }
  const std::uint64_t given = element_count(View(mask).drop_repeats(3)) + element_count(q);
  return packed_mask_bytes(mask) <= std::max(kMostGrowth * given * sizeof(float), kNegligibleBytes);
}

// Skipping hidden keys takes a pass over the keys and values first. That pays if they are many, and
// if blocks queue for the multiprocessors, since otherwise the longest block decides the time.
bool skips_hidden_keys(const GpuInfo& gpu, const tenon_node& node, const AttentionShape& shape) {
  const tenon_operand& q = node.inputs[backend::kQuery];
  const tenon_operand& k = node.inputs[backend::kKey];
  const int chunk = elements_per_chunk(q);
  const std::int64_t least_keys = (shape.element_bytes == 2 ? 6 : 3) * kKeysPerTile;
  const bool pays = k.shape[2] >= least_keys && block_count(q, shape) > gpu.multiprocessors;
  return pays && node.params.attention->causal == 0 && has_aligned_factors(node) &&
         k.shape[3] % chunk == 0 && node.inputs[backend::kValue].shape[3] % chunk == 0 &&
         element_count(k, 0, 3) <= kMostRows;
}

}  // namespace

Heads heads_of(const tenon_operand& operand, int alignment) {
  if (!is_present(operand)) return {};
  Heads heads{elements_of(operand),
              has_aligned_runs(operand, 3, alignment) &&
                  is_aligned(operand.data, alignment * size_of(operand.dtype)),
              static_cast<int>(operand.shape[3])};
  for (int d = 0; d < operand.rank; ++d) {
    heads.strides[d] = stride_of(operand, d);
  }
  return heads;
}

bool query_attention(const GpuInfo& gpu, const tenon_node& node, tenon_needs& needs) {
  const tenon_operand& q = node.inputs[0];
  const tenon_zero_rows zero_rows = node.params.attention->zero_rows;
  if (head_dim_of(node) > kMostHeadDim ||
      std::max(q.shape[2], node.inputs[1].shape[2]) > kMostRows || zero_rows < TENON_ZERO_NO_ROWS ||
      zero_rows > TENON_ZERO_NAN_ROWS) {
    return false;
  }
  for (int i = 0; i < 3; ++i) {
    backend::want_unit_inner_stride(node.inputs[i], needs.inputs[i]);
  }
  const AttentionShape shape = choose_shape(gpu, node);
  if (kernel_for(node, shape) == nullptr || shape.shared_bytes() > gpu.shared_bytes) return false;
  const tenon_operand& mask = node.inputs[backend::kMask];
  tenon_operand_needs& mask_needs = needs.inputs[backend::kMask];
  if (mask.dtype != q.dtype) backend::want_dtype(mask, mask_needs, TENON_FLOAT32);
  const auto decode = choose_decode_shape(gpu, node, shape.head_dim);
  if (decode) needs.workspace_bytes = decode_workspace_bytes(node, *decode);
  if (!decode && can_pack_mask(node)) {
    mask_needs.packed_format = kPackedMaskFormat;
    mask_needs.packed_bytes = packed_mask_bytes(mask);
    needs.workspace_bytes = kMostMagnitudeParts * sizeof(Magnitudes);
  } else if (stride_of(mask, 3) != 0) {
    backend::want_unit_inner_stride(mask, mask_needs);
  }
  return true;
}

void emit_attention(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  const tenon_attention_params& attention = *node.params.attention;
  const tenon_operand& q = node.inputs[0];
  const tenon_operand& k = node.inputs[1];
  const AttentionShape shape = choose_shape(gpu, node);
  const tenon_operand& mask = node.inputs[3];
  const bool is_late = scales_late(node);
  const bool skips_keys = mask.packed_format != 0 && skips_hidden_keys(gpu, node, shape);
  const int chunk = elements_per_chunk(q);
  AttentionParams params{
      heads_of(q, chunk),
      heads_of(k, chunk),
      heads_of(node.inputs[2], chunk),
      heads_of(mask, 1),
      heads_of(node.outputs[0], chunk),
      key_counts_of(node),
      static_cast<int>(q.shape[2]),
      static_cast<int>(k.shape[2]),
      FastDivmod<int>(divide_up(q.shape[2], shape.queries())),
      FastDivmod<int>(q.shape[1]),
      FastDivmod<int>(q.shape[1] / k.shape[1]),
      FastDivmod<int>(skips_keys || attention.causal != 0 ? count_interleaved_heads(node) : 1),
      stride_of(mask, 3) == 0 ? 0 : static_cast<int>(k.shape[2] - 1),
      static_cast<float>(is_late ? 1 : attention.scale),
      static_cast<float>((is_late ? attention.scale : 1) * std::numbers::log2e),
      attention.causal != 0,
      attention.zero_rows,
      commands.reverses_row_order(),
      static_cast<int>(q.shape[0])};
  const auto decode = choose_decode_shape(gpu, node, shape.head_dim);
  if (decode && has_aligned_factors(node))
    return add_decode_attention(node, *decode, params, commands);
  if (mask.packed_format != 0) {
    params.mask = {};
    params.packed_mask = packed_mask_at(mask, mask.data);
    if (skips_keys) add_magnitudes(node, params, commands);
  }
  Launch launch{kernel_for(node, shape), block_count(q, shape), shape.threads(),
                shape.shared_bytes()};
  if (launch.blocks <= gpu.multiprocessors) limit_to_one_block_per_sm(gpu, launch);
  commands.add(launch, params);
}

}  // namespace tenon::cuda
