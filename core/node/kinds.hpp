// The kinds of node: the type of each one's parameters, and what the core may assume about it.
// <tenon/plugin/node.h> says what each kind computes. Each one's derivative is a row in
// core/autodiff/rules.cpp, so that only programs that differentiate link it.
#pragma once

#include <tenon/plugin/node.h>

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <variant>
#include <vector>

namespace tenon::core {

// Most kinds keep their parameters in the ABI's own struct. These are the exceptions.

// An elementwise program with one output, and so one store, at its end. Copies are programs too.
using ElementwiseProgram = std::vector<tenon_instruction>;

// A reduction of the values that a program stores.
struct MapReduce {
  ElementwiseProgram program;
  tenon_combiner combiner;
};

// All that a resampling needs is in its tables, which are inputs.
struct Resample {};

// Factorisations, which have no parameters.
struct Cholesky {};
struct Lu {};

// (draws, concentrations) -> (draws), in float64. A copy of the logarithms of gamma draws, which
// gives them their derivative. It has no kind in the ABI, so every backend declines it.
struct LogGammaDraw {};

// Moves a flat tensor between the host and the node's device.
struct Transfer {
  tenon_transfer_params direction;
  bool blocking = true;  // Whether an eager launch waits for it.
};

// A call of an extension's function.
struct Custom {
  tenon_custom_params call;
  std::shared_ptr<const void> context_owner;
};

// What becomes of a float32 node in a model that asks for float16 or bfloat16.
enum class LowPrecision {
  never,      // All of its operands stay float32.
  tolerated,  // Each operand may be of any floating type, so the neighbouring nodes decide.
  follows,    // As `preferred`, but only if a neighbour has given one of its operands 16 bits.
  preferred,  // Its factors are converted to 16 bits, and so is its result where that is safe.
};

struct KindTraits {
  const char* name;  // In errors, plans and profiles.
  tenon_node_kind abi_kind;

  // The output whose old values the node reads or keeps, though it is not among the inputs.
  std::optional<std::size_t> updated_output = std::nullopt;
  // How many leading inputs may be the very same view as an output. No other may overlap one.
  std::size_t overwritable_inputs = 0;
  bool needs_contiguous_operands = false;
  // A node is skipped if its first output is empty or, with this set, if its first input is.
  bool iterates_over_input = false;
  // Whether constant inputs always give the same outputs, so that it can be constant-folded.
  bool is_foldable = true;

  LowPrecision low_precision = LowPrecision::never;
  // How many leading inputs take the 16-bit type. The rest, biases and masks, keep their range.
  std::size_t factor_count = 0;
};

// A row of the table: the traits of the nodes whose parameters have this type.
template <class KindParams>
struct KindRow {
  KindTraits traits;
};

template <class KindParams>
constexpr KindRow<KindParams> kind_row(const KindTraits& traits) {
  return {traits};
}

// Makes the variant and the array from one list, so that the variant's index finds its traits.
template <class... KindParams>
struct KindTable {
  using Params = std::variant<KindParams...>;

  constexpr explicit KindTable(const KindRow<KindParams>&... rows) : traits{rows.traits...} {}

  std::array<KindTraits, sizeof...(KindParams)> traits;
};

// clang-format off
inline constexpr KindTable kKinds{
    // A program that only copies reaches the backend as TENON_NODE_COPY.
    kind_row<ElementwiseProgram>({
        .name = "elementwise", .abi_kind = TENON_NODE_ELEMENTWISE,
        .overwritable_inputs = TENON_MAX_OPERANDS, .low_precision = LowPrecision::tolerated}),
    kind_row<tenon_reduce_params>({
        .name = "reduce", .abi_kind = TENON_NODE_REDUCE}),
    kind_row<MapReduce>({
        .name = "map_reduce", .abi_kind = TENON_NODE_MAP_REDUCE,
        .low_precision = LowPrecision::tolerated}),
    kind_row<tenon_scan_params>({
        .name = "scan", .abi_kind = TENON_NODE_SCAN}),
    kind_row<tenon_matmul_params>({
        .name = "matmul", .abi_kind = TENON_NODE_MATMUL,
        .low_precision = LowPrecision::preferred, .factor_count = 2}),
    kind_row<tenon_convolution_params>({
        .name = "convolution", .abi_kind = TENON_NODE_CONVOLUTION,
        .low_precision = LowPrecision::preferred, .factor_count = 2}),
    kind_row<tenon_quantized_matmul_params>({
        .name = "quantized_matmul", .abi_kind = TENON_NODE_QUANTIZED_MATMUL}),
    kind_row<tenon_quantized_convolution_params>({
        .name = "quantized_convolution", .abi_kind = TENON_NODE_QUANTIZED_CONVOLUTION}),
    kind_row<tenon_block_matmul_params>({
        .name = "block_matmul", .abi_kind = TENON_NODE_BLOCK_MATMUL,
        .low_precision = LowPrecision::preferred, .factor_count = 1}),
    kind_row<tenon_forest_params>({
        .name = "forest", .abi_kind = TENON_NODE_FOREST}),
    kind_row<tenon_pool_params>({
        .name = "pool", .abi_kind = TENON_NODE_POOL,
        .low_precision = LowPrecision::follows, .factor_count = 1}),
    kind_row<tenon_softmax_params>({
        .name = "softmax", .abi_kind = TENON_NODE_SOFTMAX}),
    kind_row<tenon_normalize_params>({
        .name = "normalize", .abi_kind = TENON_NODE_NORMALIZE,
        .overwritable_inputs = 1, .low_precision = LowPrecision::tolerated}),
    kind_row<tenon_group_normalize_params>({
        .name = "group_normalize", .abi_kind = TENON_NODE_GROUP_NORMALIZE,
        .low_precision = LowPrecision::tolerated}),
    kind_row<tenon_recurrent_params>({
        .name = "recurrent", .abi_kind = TENON_NODE_RECURRENT,
        .low_precision = LowPrecision::preferred, .factor_count = 1}),
    kind_row<Resample>({
        .name = "resample", .abi_kind = TENON_NODE_RESAMPLE,
        .low_precision = LowPrecision::follows, .factor_count = 1}),
    kind_row<tenon_weighted_gather_params>({
        .name = "weighted_gather", .abi_kind = TENON_NODE_WEIGHTED_GATHER,
        .low_precision = LowPrecision::follows, .factor_count = 1}),
    kind_row<tenon_fft_params>({
        .name = "fft", .abi_kind = TENON_NODE_FFT}),
    kind_row<Cholesky>({
        .name = "cholesky", .abi_kind = TENON_NODE_CHOLESKY}),
    kind_row<tenon_solve_triangular_params>({
        .name = "solve_triangular", .abi_kind = TENON_NODE_SOLVE_TRIANGULAR}),
    kind_row<Lu>({
        .name = "lu", .abi_kind = TENON_NODE_LU}),
    kind_row<tenon_attention_params>({
        .name = "attention", .abi_kind = TENON_NODE_ATTENTION,
        .low_precision = LowPrecision::preferred, .factor_count = 3}),
    kind_row<tenon_gather_params>({
        .name = "gather", .abi_kind = TENON_NODE_GATHER,
        .low_precision = LowPrecision::follows, .factor_count = 1}),
    kind_row<tenon_scatter_params>({
        .name = "scatter", .abi_kind = TENON_NODE_SCATTER,
        .updated_output = 0, .iterates_over_input = true}),
    kind_row<tenon_append_params>({
        .name = "append", .abi_kind = TENON_NODE_APPEND,
        .updated_output = 0, .iterates_over_input = true}),
    kind_row<tenon_sort_params>({
        .name = "sort", .abi_kind = TENON_NODE_SORT}),
    kind_row<tenon_top_k_params>({
        .name = "top_k", .abi_kind = TENON_NODE_TOP_K}),
    kind_row<tenon_compact_params>({
        .name = "compact", .abi_kind = TENON_NODE_COMPACT}),
    kind_row<tenon_suppress_params>({
        .name = "suppress", .abi_kind = TENON_NODE_SUPPRESS}),
    kind_row<tenon_random_params>({
        .name = "random", .abi_kind = TENON_NODE_RANDOM,
        .updated_output = 1, .needs_contiguous_operands = true, .is_foldable = false}),
    kind_row<LogGammaDraw>({
        .name = "log_gamma_draw", .abi_kind = 0}),
    kind_row<Transfer>({
        .name = "transfer", .abi_kind = TENON_NODE_TRANSFER,
        .needs_contiguous_operands = true}),
    kind_row<tenon_pack_params>({
        .name = "pack", .abi_kind = TENON_NODE_PACK}),
    kind_row<Custom>({
        .name = "custom", .abi_kind = TENON_NODE_CUSTOM,
        .needs_contiguous_operands = true, .is_foldable = false}),
};
// clang-format on

// A node's parameters, whose type is its kind.
using Params = decltype(kKinds)::Params;

// The fields that decide a node's result, for parameters that cannot be hashed as bytes: those
// with padding, floats or members of the core's own. Structured bindings make a forgotten
// field an error at compile time.

inline auto fields_of(const tenon_epilogue& epilogue) {
  const auto& [activation, low, high] = epilogue;
  return std::tie(activation, low, high);
}
inline auto fields_of(const tenon_matmul_params& params) {
  const auto& [epilogue] = params;
  return std::tie(epilogue);
}
inline auto fields_of(const tenon_convolution_params& params) {
  const auto& [window, groups, epilogue] = params;
  return std::tie(window, groups, epilogue);
}
inline auto fields_of(const tenon_quantized_matmul_params& params) {
  const auto& [epilogue] = params;
  return std::tie(epilogue);
}
inline auto fields_of(const tenon_quantized_convolution_params& params) {
  const auto& [window, groups, epilogue] = params;
  return std::tie(window, groups, epilogue);
}
inline auto fields_of(const tenon_block_matmul_params& params) {
  const auto& [bits, block_size, allows_int8, epilogue] = params;
  return std::tie(bits, block_size, allows_int8, epilogue);
}
inline auto fields_of(const tenon_pool_params& params) {
  const auto& [window, mode] = params;
  return std::tie(window, mode);
}
inline auto fields_of(const tenon_normalize_params& params) {
  const auto& [epsilon, center] = params;
  return std::tie(epsilon, center);
}
inline auto fields_of(const tenon_group_normalize_params& params) {
  const auto& [epsilon, groups, epilogue] = params;
  return std::tie(epsilon, groups, epilogue);
}
inline auto fields_of(const tenon_suppress_params& params) {
  const auto& [max_overlap] = params;
  return std::tie(max_overlap);
}
inline auto fields_of(const MapReduce& params) {
  const auto& [program, combiner] = params;
  return std::tie(program, combiner);
}
inline auto fields_of(const tenon_attention_params& params) {
  const auto& [scale, causal, zero_rows] = params;
  return std::tie(scale, causal, zero_rows);
}
template <class NoParams>
requires std::is_empty_v<NoParams>
auto fields_of(const NoParams& /*params*/) {
  return std::tie();
}
inline auto fields_of(const Transfer& transfer) {
  return std::tie(transfer.direction);
}
// The context counts by its address, which names it only for as long as the node lives.
inline auto fields_of(const Custom& custom) {
  return std::tie(custom.call);
}

}  // namespace tenon::core
