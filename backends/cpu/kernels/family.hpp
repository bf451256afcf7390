// How the backend sees the kernel for a kind of node.
//
// A kernel is a class that is made from a node, keeps no pointer into it, and has `run() const`.
// Neither allocates. If it has `workspace_bytes() const`, it is also made from queried nodes.
#pragma once

#include <cstdint>
#include <memory>

#include <tenon/plugin.h>

#include "backends/common/operands.hpp"

namespace tenon::cpu {

// A kernel, made ready to run many times.
class PreparedKernel {
 public:
  virtual ~PreparedKernel() = default;
  virtual void run() const = 0;
};

struct Kernel {
  void (*launch)(const tenon_node& node);
  std::unique_ptr<PreparedKernel> (*prepare)(const tenon_node& node);
  std::uint64_t (*workspace_bytes)(const tenon_node& node);  // Null if it needs none.
};

struct Family {
  // States the types, layouts and packing that the node's kernel wants, or declines it.
  bool (*accept)(const tenon_node& node, tenon_needs& needs);
  // For a node that has all it wants.
  const Kernel& (*choose)(const tenon_node& node);
};

template <class K>
class PreparedAs final : public PreparedKernel {
 public:
  explicit PreparedAs(const tenon_node& node) : kernel_(node) {}
  void run() const override { kernel_.run(); }

 private:
  K kernel_;
};

template <class K>
constexpr Kernel describe_kernel() {
  Kernel kernel{[](const tenon_node& node) { K(node).run(); },
                [](const tenon_node& node) -> std::unique_ptr<PreparedKernel> {
                  return std::make_unique<PreparedAs<K>>(node);
                }};
  if constexpr (requires(const K& made) { made.workspace_bytes(); }) {
    kernel.workspace_bytes = [](const tenon_node& node) { return K(node).workspace_bytes(); };
  }
  return kernel;
}

// Ways for a family to choose. Those with several types go by the first input's.

template <class K>
const Kernel& always(const tenon_node& /*node*/) {
  static constexpr Kernel kKernel = describe_kernel<K>();
  return kKernel;
}

template <template <class> class K>
const Kernel& by_float_type(const tenon_node& node) {
  return node.inputs[0].dtype == TENON_FLOAT64 ? always<K<double>>(node) : always<K<float>>(node);
}

template <template <class> class K>
const Kernel& by_number_type(const tenon_node& node) {
  switch (node.inputs[0].dtype) {
    case TENON_INT64: return always<K<std::int64_t>>(node);
    case TENON_UINT64: return always<K<std::uint64_t>>(node);
    default: return by_float_type<K>(node);
  }
}

template <template <class> class K>
const Kernel& by_element_size(const tenon_node& node) {
  switch (tenon_dtype_size(node.inputs[0].dtype)) {
    case sizeof(std::uint8_t): return always<K<std::uint8_t>>(node);
    case sizeof(std::uint16_t): return always<K<std::uint16_t>>(node);
    case sizeof(std::uint32_t): return always<K<std::uint32_t>>(node);
    default: return always<K<std::uint64_t>>(node);
  }
}

// The type among by_number_type's that holds every value of `dtype`.
inline tenon_dtype number_type(tenon_dtype dtype) {
  return dtype == TENON_BOOL ? TENON_INT64 : backend::widened(dtype);
}

// Asks for every operand in the number type of the first input.
inline void want_one_number_type(const tenon_node& node, tenon_needs& needs) {
  const tenon_dtype dtype = number_type(node.inputs[0].dtype);
  for (int i = 0; i < node.input_count; ++i) {
    backend::want_dtype(node.inputs[i], needs.inputs[i], dtype);
  }
  backend::want_dtype(node.outputs[0], needs.outputs[0], dtype);
}

// Asks for a unit stride along the last dimension of every operand.
inline void want_rows(const tenon_node& node, tenon_needs& needs) {
  for (int i = 0; i < node.input_count; ++i) {
    backend::want_unit_inner_stride(node.inputs[i], needs.inputs[i]);
  }
  backend::want_unit_inner_stride(node.outputs[0], needs.outputs[0]);
}

// Null for an absent operand.
template <class T>
T* data_of(const tenon_operand& operand) {
  return backend::is_present(operand) ? static_cast<T*>(operand.data) : nullptr;
}

// Dimensions count from the end here: -1 is the last. An absent operand has zero strides.
inline std::int64_t size_from_end(const tenon_operand& operand, int dimension) {
  return operand.shape[operand.rank + dimension];
}

inline std::int64_t stride_from_end(const tenon_operand& operand, int dimension) {
  return backend::is_present(operand) ? operand.strides[operand.rank + dimension] : 0;
}

extern const Family kAppend, kAttention, kConvolution, kCopy, kCustom, kElementwise, kForest,
    kGather, kMapReduce, kMatmul, kNormalize, kPack, kPool, kRandom, kReduce, kScan, kScatter,
    kSoftmax, kSort;

extern const Family kGroupNormalize;

// In backends/cpu/selection and backends/cpu/signal.
extern const Family kCompact, kFft, kSuppress;
// In backends/cpu/images, as is kPool.
extern const Family kResample, kWeightedGather;

// In backends/cpu/quantized.
extern const Family kBlockMatmul, kIntegerProduct;

// In backends/cpu/recurrent.
extern const Family kRecurrent;

// In backends/cpu/linalg.
extern const Family kCholesky, kLu, kSolveTriangular;

// Kernels that a family chooses from another file.

// For any elementwise program.
const Kernel& interpreter_kernel(const tenon_node& node);
// For a convolution with one input and one output channel in each group.
const Kernel& depthwise_kernel(const tenon_node& node);
// For a maximum or an average of floats whose channels are last.
const Kernel& pixel_pool_kernel(const tenon_node& node);
// For packing 8-bit weights, and the codes, scales or zeros of block-quantised ones.
const Kernel& integer_pack_kernel(const tenon_node& node);
const Kernel& block_pack_kernel(const tenon_node& node);

}  // namespace tenon::cpu
