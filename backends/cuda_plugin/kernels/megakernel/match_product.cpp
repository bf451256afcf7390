// Matches a product phase: perhaps a normalisation, a product of one row, and perhaps a second
// product of that row and the multiplication of the two.
#include <bit>
#include <climits>
#include <utility>

#include "backends/cuda_plugin/kernels/gemm/operands.hpp"
#include "backends/cuda_plugin/kernels/megakernel/ledger.hpp"
#include "backends/cuda_plugin/kernels/program_forms.hpp"
#include "backends/cuda_plugin/kernels/quantized/blocks.hpp"

namespace tenon::cuda::mega {
namespace {

// A matmul's first inputs are those of a block matmul too.
using Input = BlockInput;

bool is_row_product(const tenon_node& node) {
  if (node.kind != TENON_NODE_MATMUL && node.kind != TENON_NODE_BLOCK_MATMUL) return false;
  const tenon_operand& y = node.outputs[0];
  return element_count(y, 0, y.rank - 1) == 1;
}

tenon_activation activation_of(const tenon_node& node) {
  return node.kind == TENON_NODE_MATMUL ? node.params.matmul->epilogue.activation
                                        : node.params.block_matmul->epilogue.activation;
}

bool are_same_vector(const tenon_operand& a, const tenon_operand& b) {
  const std::int64_t count = element_count(a);
  return are_same(as_rows(a, a.dtype, 1, count), as_rows(b, a.dtype, 1, count));
}

// Whether the nodes begin with two products of one row, and the multiplication of their results.
bool is_gated(Nodes nodes) {
  if (nodes.size() < 3 || !is_row_product(*nodes[1]) || !is_multiplication(*nodes[2])) return false;
  const auto multiplies = [&](int input, int product) {
    return are_same_vector(nodes[2]->inputs[input], nodes[product]->outputs[0]);
  };
  return are_same_vector(nodes[0]->inputs[Input::kA], nodes[1]->inputs[Input::kA]) &&
         ((multiplies(0, 0) && multiplies(1, 1)) || (multiplies(0, 1) && multiplies(1, 0)));
}

// The format of a product's weights, which those of a gated phase share.
struct WeightFormat {
  std::int64_t pitch;
  int bits, block_size, blocks_per_strip;
  int scale_bytes, zero_bytes;

  bool operator==(const WeightFormat&) const = default;
};

class ProductMatcher {
 public:
  explicit ProductMatcher(Ledger& ledger) : ledger_(ledger), dtype_(ledger.dtype()) {}

  Match match(std::size_t first) {
    const bool normalizes = node(first).kind == TENON_NODE_NORMALIZE;
    const std::size_t position = first + (normalizes ? 1 : 0);
    const tenon_operand& a = node(position).inputs[Input::kA];
    const std::int64_t k = element_count(a);
    const std::int64_t n = element_count(node(position).outputs[0]);
    if (!ledger_.require(k % kSliceDepth == 0 && k <= kLongestK && n <= INT_MAX / 2)) return {};
    product_.k = static_cast<int>(k);
    product_.n = static_cast<int>(n);

    product_.x = read_quads(node(first).inputs[0], first);
    if (normalizes) take_norm(first, a);
    const bool has_gate = is_gated(ledger_.nodes().subspan(position));
    if (has_gate) {
      take_gate(position);
    } else {
      take_matrix(position);
      product_.residual = ledger_.read(node(position).inputs[Input::kResidual], position);
    }
    if (!ledger_.has_match()) return {};
    product_.stage_depth = stage_rounds() * kRoundDepth;
    return {{.tasks = divide_up(product_.n, kTileColumns), .product = product_},
            position + (has_gate ? 3 : 1)};
  }

 private:
  const tenon_node& node(std::size_t position) const { return *ledger_.nodes()[position]; }

  Vector read_quads(const tenon_operand& operand, std::size_t reader) {
    const Vector vector = ledger_.read(operand, reader);
    ledger_.require(!vector.exists() || vector.address() % (kQuad * vector.element_bytes()) == 0);
    return vector;
  }

  void take_norm(std::size_t position, const tenon_operand& a) {
    const tenon_node& norm = node(position);
    const tenon_operand& y = norm.outputs[0];
    ledger_.require(are_same_vector(y, a) && y.shape[y.rank - 1] == product_.k &&
                    product_.k <= kLongestNormalizedK);
    product_.norm = norm.params.normalize->center != 0 ? Norm::kLayer : Norm::kRms;
    product_.epsilon = static_cast<float>(norm.params.normalize->epsilon);
    product_.norm_weight = read_quads(norm.inputs[1], position);
    product_.norm_bias = read_quads(norm.inputs[2], position);
    ledger_.require(!product_.norm_weight.is_mailbox() && !product_.norm_bias.is_mailbox());
  }

  // The product with the activation becomes the first matrix.
  void take_gate(std::size_t first) {
    std::pair order(first, first + 1);
    if (activation_of(node(first)) == TENON_ACTIVATION_NONE) std::swap(order.first, order.second);
    for (const std::size_t position : {order.first, order.second}) {
      take_matrix(position);
      ledger_.require(node(position).outputs[0].dtype == dtype_ &&
                      !is_present(node(position).inputs[Input::kResidual]));
    }
    ledger_.require(activation_of(node(order.second)) == TENON_ACTIVATION_NONE);
  }

  void take_matrix(std::size_t position) {
    const tenon_node& product = node(position);
    Matrix& matrix = product_.matrices[product_.matrix_count++];
    ledger_.require(backend::is_constant(product.inputs[Input::kCodes]));
    const WeightFormat format = product.kind == TENON_NODE_MATMUL ? take_columns(product, matrix)
                                                                  : take_blocks(product, matrix);
    matrix.bias = ledger_.read(product.inputs[Input::kBias], position);
    if (product_.matrix_count > 1) {
      ledger_.require(format == format_);
      return;
    }
    // A phase has no room for the parameters of an activation.
    const tenon_activation activation = activation_of(product);
    ledger_.require(activation != TENON_ACTIVATION_CLAMP &&
                    activation != TENON_ACTIVATION_LEAKY_RELU && format.pitch <= INT_MAX);
    format_ = format;
    product_.activation = activation;
    product_.pitch = static_cast<int>(format.pitch);
    product_.bits = format.bits;
    product_.block_shift = std::countr_zero(static_cast<unsigned>(format.block_size));
    product_.blocks_per_strip = format.blocks_per_strip;
  }

  WeightFormat take_columns(const tenon_node& product, Matrix& matrix) {
    const View b = unpacked(product.inputs[1]);
    ledger_.require(has_aligned_runs(b, -2, elements_per_chunk(b)) &&
                    is_aligned(b.data, kChunkBytes));
    matrix.data = static_cast<const char*>(b.data);
    return {.pitch = stride_of(b, -1) * size_of(dtype_), .bits = 16, .block_size = kSliceDepth};
  }

  WeightFormat take_blocks(const tenon_node& product, Matrix& matrix) {
    const int block_size = product.params.block_matmul->block_size;
    ledger_.require(std::has_single_bit(static_cast<unsigned>(block_size)) &&
                    block_size >= kSliceDepth && block_size <= kRoundDepth &&
                    !is_present(product.inputs[Input::kLevels]));
    const BlockWeights weights = block_weights_of(product);
    matrix.data = weights.codes;
    matrix.scales = take_block_values(product.inputs[Input::kScales]);
    matrix.zeros = take_block_values(product.inputs[Input::kZeros]);
    ledger_.require(!matrix.zeros.exists() || weights.zeros.dtype == weights.scales.dtype);
    return {weights.strip_bytes,
            weights.bits,
            block_size,
            weights.blocks,
            matrix.scales.element_bytes(),
            matrix.zeros.element_bytes()};
  }

  Vector take_block_values(const tenon_operand& values) {
    if (!is_present(values)) return {};
    ledger_.require(backend::is_constant(values));
    return ledger_.vector_at(values.data, values.dtype);
  }

  int stage_rounds() const {
    if (!product_.is_quantized()) return 1;
    return kStageBytes / product_.quantized_bytes(product_.matrices[0], kRoundDepth);
  }

  Ledger& ledger_;
  tenon_dtype dtype_;
  Product product_{};
  WeightFormat format_{};
};

}  // namespace

std::optional<tenon_dtype> type_of_first_product(Nodes nodes) {
  const std::size_t position = nodes[0]->kind == TENON_NODE_NORMALIZE ? 1 : 0;
  if (position == nodes.size() || !is_row_product(*nodes[position])) return std::nullopt;
  const tenon_dtype dtype = nodes[position]->inputs[Input::kA].dtype;
  if (dtype != TENON_FLOAT16 && dtype != TENON_BFLOAT16) return std::nullopt;
  return dtype;
}

Match match_product(Ledger& ledger, std::size_t first) {
  if (!ledger.require(type_of_first_product(ledger.nodes().subspan(first)) == ledger.dtype()))
    return {};
  return ProductMatcher(ledger).match(first);
}

}  // namespace tenon::cuda::mega
