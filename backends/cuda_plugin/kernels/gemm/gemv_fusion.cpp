// Finds the nodes of a graph that can share one tensor-core GEMV: a product, an RMS normalisation
// just before it, and just after it a second product of the same rows and the multiplication of the
// two results.
#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/fusion.hpp"
#include "backends/cuda_plugin/kernels/gemm/mma_gemv.hpp"
#include "backends/cuda_plugin/kernels/gemm/operands.hpp"
#include "backends/cuda_plugin/kernels/program_forms.hpp"

namespace tenon::cuda {
namespace {

bool are_aligned(const std::optional<PitchedRows>& rows) {
  return rows && is_aligned(rows->data, kChunkBytes) && rows->pitch % kChunkBytes == 0;
}

// One launch of the GEMV, which takes in its neighbours one at a time.
class FusedGemv {
 public:
  FusedGemv(const tenon_node& product, const MmaGemvParams& params)
      : params_(params), dtype_(product.inputs[0].dtype), x_(product.inputs[0]) {
    note_product(product);
  }

  // Takes in the normalisation whose result is x. If this or add_gate returns false, the object
  // must not be used again.
  bool add_norm(const GpuInfo& gpu, const tenon_node& norm) {
    const tenon_operand& x = norm.inputs[0];
    const tenon_operand& weight = norm.inputs[1];
    if (norm.params.normalize->center != 0 || is_present(norm.inputs[2])) return false;
    if (x.shape[x.rank - 1] != params_.k || params_.k % elements_per_chunk(x) != 0) return false;
    const std::optional<PitchedRows> source = rows(x, params_.k);
    if (!are_aligned(source) || !are_same(rows(norm.outputs[0], params_.k), params_.x))
      return false;
    if (is_present(weight) && !add_norm_weight(gpu, weight)) return false;

    accesses_.read(x);
    if (accesses_.race() || accesses_.touch(x_)) return false;
    params_.norm = {.y = params_.x,
                    .weight = elements_of(weight),
                    .epsilon = static_cast<float>(norm.params.normalize->epsilon),
                    .inverse_length = 1 / static_cast<float>(params_.k)};
    params_.x = *source;
    return true;
  }

  // Takes in a second product of x, and the multiplication of its result with the first's.
  bool add_gate(const GpuInfo& gpu, const tenon_node& first, const tenon_node& second,
                const tenon_node& multiplication) {
    if (second.kind != TENON_NODE_MATMUL || !is_multiplication(multiplication)) return false;
    const std::optional<MmaGemvParams> other = describe_mma_gemv(gpu, second);
    if (!other || other->n != params_.n || other->k != params_.k) return false;
    if (!are_same(rows(first.inputs[0], params_.k), rows(second.inputs[0], params_.k)))
      return false;

    const auto multiplies = [&](int input, const tenon_node& product) {
      return are_same(rows(multiplication.inputs[input], params_.n),
                      rows(product.outputs[0], params_.n));
    };
    const bool multiplies_both = (multiplies(0, first) && multiplies(1, second)) ||
                                 (multiplies(0, second) && multiplies(1, first));
    const std::optional<PitchedRows> gated = rows(multiplication.outputs[0], params_.n);
    if (!multiplies_both || !gated) return false;

    params_.halves[1] = other->halves[1];
    params_.has_constant_weights = params_.has_constant_weights && other->has_constant_weights;
    params_.gated = *gated;
    note_product(second);
    if (accesses_.touch(x_)) return false;
    accesses_.write(multiplication.outputs[0]);
    const Extent result(multiplication.outputs[0]);
    return !accesses_.race() && (!result.overlaps(x_) || overwrite_normalized(result));
  }

  void add_to(const GpuInfo& gpu, CommandList& commands) const {
    add_mma_gemv(gpu, params_, dtype_, commands);
  }

 private:
  std::optional<PitchedRows> rows(const tenon_operand& operand, std::int64_t columns) const {
    return as_rows(operand, dtype_, params_.shape.rows, columns);
  }

  // The weight stays float32 in a float32 model that runs at a lower precision.
  bool add_norm_weight(const GpuInfo& gpu, const tenon_operand& weight) {
    if (weight.dtype != dtype_ && weight.dtype != TENON_FLOAT32) return false;
    params_.shape.norm_weight_bytes = params_.k * size_of(weight.dtype);
    return backend::is_constant(weight) &&
           are_aligned(as_rows(weight, weight.dtype, 1, params_.k)) &&
           fits_shared_memory(gpu, params_.shape);
  }

  void note_product(const tenon_node& product) {
    for (const tenon_operand& input : std::span(product.inputs + 1, product.input_count - 1)) {
      accesses_.read(unpacked(input));
    }
    accesses_.write(product.outputs[0]);
  }

  // A normalised x is never read from memory, so the gated product may take its place there. The
  // product must fill whole chunks, since the rest of x is stored in chunks.
  bool overwrite_normalized(const Extent& result) {
    const std::int64_t bytes = std::int64_t{params_.shape.rows} * params_.n * size_of(dtype_);
    params_.norm.overwritten_begin = result.begin;
    params_.norm.overwritten_end = result.end;
    return params_.norm.y.data != nullptr && result.end - result.begin == bytes &&
           is_aligned(result.begin, kChunkBytes) && is_aligned(result.end, kChunkBytes);
  }

  MmaGemvParams params_;
  tenon_dtype dtype_;
  Extent x_;  // The products' first input, which is not among the accesses.
  Accesses accesses_;
};

}  // namespace

std::size_t emit_fused_gemv(const GpuInfo& gpu, Nodes nodes, CommandList& commands) {
  const bool normalizes = nodes[0]->kind == TENON_NODE_NORMALIZE;
  const Nodes rest = nodes.subspan(normalizes ? 1 : 0);
  if (rest.empty() || rest[0]->kind != TENON_NODE_MATMUL) return 0;
  const std::optional<MmaGemvParams> params = describe_mma_gemv(gpu, *rest[0]);
  if (!params) return 0;

  FusedGemv gemv(*rest[0], *params);
  if (normalizes && !gemv.add_norm(gpu, *nodes[0])) return 0;
  const std::size_t taken = normalizes ? 2 : 1;
  if (FusedGemv gated = gemv;
      rest.size() >= 3 && gated.add_gate(gpu, *rest[0], *rest[1], *rest[2])) {
    gated.add_to(gpu, commands);
    return taken + 2;
  }
  gemv.add_to(gpu, commands);
  return taken;
}

}  // namespace tenon::cuda
