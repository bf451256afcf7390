// The plugin ABI as plugins were built against it. Add to these figures; never change one.
#include <gtest/gtest.h>
#include <tenon/plugin.h>

#include <cstddef>
#include <vector>

namespace {

using Numbers = std::vector<std::size_t>;

template <class Struct, class... Fields>
Numbers offsets(Fields Struct::*... fields) {
  const Struct sample{};
  const auto address = [](const auto& part) { return reinterpret_cast<std::size_t>(&part); };
  return {address(sample.*fields) - address(sample)...};
}

Numbers range(std::size_t first, std::size_t last, std::size_t step = 1) {
  Numbers numbers;
  for (std::size_t number = first; number <= last; number += step) {
    numbers.push_back(number);
  }
  return numbers;
}

TEST(Abi, Instruction) {
  using S = tenon_instruction;
  EXPECT_EQ(
      offsets(&S::opcode, &S::type, &S::argument_count, &S::arguments, &S::operand, &S::constant),
      (Numbers{0, 1, 2, 3, 6, 8}));
  EXPECT_EQ(sizeof(S), 16U);
}

TEST(Abi, Operand) {
  using S = tenon_operand;
  EXPECT_EQ(
      offsets(&S::data, &S::shape, &S::strides, &S::rank, &S::dtype, &S::flags, &S::packed_format),
      (Numbers{0, 8, 16, 24, 28, 32, 40}));
  EXPECT_EQ(sizeof(S), 48U);
}

TEST(Abi, ElementwiseParams) {
  using S = tenon_elementwise_params;
  EXPECT_EQ(offsets(&S::instructions, &S::instruction_count), (Numbers{0, 8}));
  EXPECT_EQ(sizeof(S), 16U);
}

TEST(Abi, Epilogue) {
  using S = tenon_epilogue;
  EXPECT_EQ(offsets(&S::activation, &S::low, &S::high), (Numbers{0, 8, 16}));
  EXPECT_EQ(sizeof(S), 24U);
}

TEST(Abi, Window) {
  using S = tenon_window;
  EXPECT_EQ(offsets(&S::size, &S::stride, &S::dilation, &S::pad_before, &S::pad_after),
            (Numbers{0, 24, 48, 72, 96}));
  EXPECT_EQ(sizeof(S), 120U);
}

TEST(Abi, ConvolutionParams) {
  using S = tenon_convolution_params;
  EXPECT_EQ(offsets(&S::window, &S::groups, &S::epilogue), (Numbers{0, 120, 128}));
  EXPECT_EQ(sizeof(S), 152U);
}

TEST(Abi, PoolParams) {
  using S = tenon_pool_params;
  EXPECT_EQ(offsets(&S::window, &S::mode), (Numbers{0, 120}));
  EXPECT_EQ(sizeof(S), 128U);
}

TEST(Abi, NormalizeParams) {
  using S = tenon_normalize_params;
  EXPECT_EQ(offsets(&S::epsilon, &S::center), (Numbers{0, 8}));
  EXPECT_EQ(sizeof(S), 16U);
}

TEST(Abi, AttentionParams) {
  using S = tenon_attention_params;
  EXPECT_EQ(offsets(&S::scale, &S::causal, &S::zero_rows), (Numbers{0, 8, 12}));
  EXPECT_EQ(sizeof(S), 16U);
}

TEST(Abi, ScatterParams) {
  using S = tenon_scatter_params;
  EXPECT_EQ(offsets(&S::axis, &S::combiner), (Numbers{0, 4}));
  EXPECT_EQ(sizeof(S), 8U);
}

TEST(Abi, CustomParams) {
  using S = tenon_custom_params;
  EXPECT_EQ(offsets(&S::enqueue, &S::context, &S::workspace_bytes), (Numbers{0, 8, 16}));
  EXPECT_EQ(sizeof(S), 24U);
}

TEST(Abi, ConditionalParams) {
  using S = tenon_conditional_params;
  EXPECT_EQ(offsets(&S::body, &S::body_count, &S::mode), (Numbers{0, 8, 12}));
  EXPECT_EQ(sizeof(S), 16U);
}

TEST(Abi, Node) {
  using S = tenon_node;
  EXPECT_EQ(offsets(&S::size, &S::kind, &S::label, &S::flags, &S::inputs, &S::outputs,
                    &S::input_count, &S::output_count, &S::params, &S::workspace,
                    &S::workspace_bytes, &S::dependencies, &S::dependency_count),
            (Numbers{0, 4, 8, 16, 24, 32, 40, 44, 48, 56, 64, 72, 80}));
}

TEST(Abi, Host) {
  using S = tenon_host;
  EXPECT_EQ(offsets(&S::size, &S::abi_version, &S::context, &S::log), (Numbers{0, 4, 8, 16}));
}

TEST(Abi, DeviceProperties) {
  using S = tenon_device_properties;
  EXPECT_EQ(offsets(&S::size, &S::dlpack_device_type, &S::memory_bytes, &S::description),
            (Numbers{0, 4, 8, 16}));
}

TEST(Abi, OperandNeeds) {
  using S = tenon_operand_needs;
  EXPECT_EQ(offsets(&S::dtype, &S::strides, &S::packed_format, &S::packed_bytes),
            (Numbers{0, 8, 72, 80}));
  EXPECT_EQ(sizeof(S), 88U);
}

TEST(Abi, Needs) {
  using S = tenon_needs;
  EXPECT_EQ(offsets(&S::size, &S::inputs, &S::outputs, &S::workspace_bytes),
            (Numbers{0, 8, 16, 24}));
}

TEST(Abi, Backend) {
  using S = tenon_backend;
  EXPECT_EQ(
      offsets(&S::size, &S::abi_version, &S::name, &S::description, &S::priority, &S::instance),
      (Numbers{0, 4, 8, 16, 24, 32}));
  EXPECT_EQ(
      offsets(&S::start, &S::device_open, &S::allocate, &S::deallocate, &S::query, &S::launch,
              &S::stream_create, &S::stream_borrow, &S::stream_destroy, &S::stream_native,
              &S::stream_synchronize, &S::stream_wait, &S::event_record, &S::event_destroy,
              &S::event_query, &S::event_synchronize, &S::event_elapsed, &S::executable_create,
              &S::executable_update, &S::executable_launch, &S::executable_destroy,
              &S::pinned_allocate, &S::pinned_deallocate, &S::memory_reserved, &S::memory_trim,
              &S::set_thread_count, &S::thread_count, &S::range_push, &S::range_pop),
      range(40, 264, 8));
}

TEST(Abi, StructsOfOneField) {
  EXPECT_EQ(sizeof(tenon_reduce_params), 4U);
  EXPECT_EQ(sizeof(tenon_scan_params), 4U);
  EXPECT_EQ(sizeof(tenon_matmul_params), 24U);
  EXPECT_EQ(sizeof(tenon_softmax_params), 4U);
  EXPECT_EQ(sizeof(tenon_gather_params), 4U);
  EXPECT_EQ(sizeof(tenon_append_params), 4U);
  EXPECT_EQ(sizeof(tenon_sort_params), 4U);
  EXPECT_EQ(sizeof(tenon_random_params), 4U);
  EXPECT_EQ(sizeof(tenon_transfer_params), 4U);
  EXPECT_EQ(sizeof(tenon_pack_params), 8U);
  EXPECT_EQ(sizeof(tenon_message), 1024U);
}

TEST(Abi, Enumerators) {
  EXPECT_EQ((Numbers{TENON_OK, TENON_ERROR_INVALID_ARGUMENT, TENON_ERROR_OUT_OF_RANGE,
                     TENON_ERROR_OUT_OF_MEMORY, TENON_ERROR_UNSUPPORTED, TENON_ERROR_UNAVAILABLE,
                     TENON_ERROR_DEVICE, TENON_ERROR_CAPTURE, TENON_ERROR_IO, TENON_ERROR_FORMAT,
                     TENON_ERROR_INTERNAL}),
            range(0, 10));
  EXPECT_EQ((Numbers{TENON_DTYPE_NONE, TENON_BOOL, TENON_INT8, TENON_INT16, TENON_INT32,
                     TENON_INT64, TENON_UINT8, TENON_UINT16, TENON_UINT32, TENON_UINT64,
                     TENON_FLOAT16, TENON_BFLOAT16, TENON_FLOAT32, TENON_FLOAT64}),
            range(0, 13));
  EXPECT_EQ((Numbers{TENON_LOG_TRACE, TENON_LOG_DEBUG, TENON_LOG_INFO, TENON_LOG_WARNING,
                     TENON_LOG_ERROR, TENON_LOG_OFF}),
            range(0, 5));
  EXPECT_EQ((Numbers{TENON_OP_LOAD, TENON_OP_STORE, TENON_OP_CONSTANT, TENON_OP_CAST,
                     TENON_OP_NARROW, TENON_OP_SELECT}),
            range(0, 5));
  EXPECT_EQ((Numbers{TENON_OP_EQUAL, TENON_OP_NOT_EQUAL, TENON_OP_LESS, TENON_OP_LESS_EQUAL}),
            range(16, 19));
  EXPECT_EQ((Numbers{TENON_OP_NEG, TENON_OP_ABS, TENON_OP_SIGN, TENON_OP_RELU, TENON_OP_ADD,
                     TENON_OP_SUB, TENON_OP_MUL, TENON_OP_DIV, TENON_OP_FMOD, TENON_OP_POW,
                     TENON_OP_MIN, TENON_OP_MAX}),
            range(32, 43));
  EXPECT_EQ((Numbers{TENON_OP_NOT, TENON_OP_AND, TENON_OP_OR, TENON_OP_XOR, TENON_OP_SHIFT_LEFT,
                     TENON_OP_SHIFT_RIGHT}),
            range(64, 69));
  EXPECT_EQ((Numbers{TENON_OP_FLOOR,   TENON_OP_CEIL,      TENON_OP_ROUND,    TENON_OP_TRUNC,
                     TENON_OP_SQRT,    TENON_OP_RSQRT,     TENON_OP_EXP,      TENON_OP_EXPM1,
                     TENON_OP_LOG,     TENON_OP_LOG1P,     TENON_OP_SIN,      TENON_OP_COS,
                     TENON_OP_TAN,     TENON_OP_ASIN,      TENON_OP_ACOS,     TENON_OP_ATAN,
                     TENON_OP_SINH,    TENON_OP_COSH,      TENON_OP_TANH,     TENON_OP_ASINH,
                     TENON_OP_ACOSH,   TENON_OP_ATANH,     TENON_OP_ERF,      TENON_OP_LGAMMA,
                     TENON_OP_DIGAMMA, TENON_OP_SIGMOID,   TENON_OP_SOFTPLUS, TENON_OP_SILU,
                     TENON_OP_GELU,    TENON_OP_GELU_TANH, TENON_OP_ATAN2}),
            range(96, 126));
  EXPECT_EQ((Numbers{TENON_NODE_COPY,
                     TENON_NODE_ELEMENTWISE,
                     TENON_NODE_REDUCE,
                     TENON_NODE_SCAN,
                     TENON_NODE_MATMUL,
                     TENON_NODE_CONVOLUTION,
                     TENON_NODE_POOL,
                     TENON_NODE_SOFTMAX,
                     TENON_NODE_NORMALIZE,
                     TENON_NODE_ATTENTION,
                     TENON_NODE_GATHER,
                     TENON_NODE_SCATTER,
                     TENON_NODE_SORT,
                     TENON_NODE_RANDOM,
                     TENON_NODE_TRANSFER,
                     TENON_NODE_PACK,
                     TENON_NODE_CUSTOM,
                     TENON_NODE_APPEND,
                     TENON_NODE_QUANTIZED_MATMUL,
                     TENON_NODE_QUANTIZED_CONVOLUTION,
                     TENON_NODE_BLOCK_MATMUL,
                     TENON_NODE_FOREST,
                     TENON_NODE_MAP_REDUCE,
                     TENON_NODE_GROUP_NORMALIZE,
                     TENON_NODE_FFT,
                     TENON_NODE_TOP_K,
                     TENON_NODE_COMPACT,
                     TENON_NODE_SUPPRESS,
                     TENON_NODE_RESAMPLE,
                     TENON_NODE_WEIGHTED_GATHER,
                     TENON_NODE_RECURRENT,
                     TENON_NODE_CHOLESKY,
                     TENON_NODE_SOLVE_TRIANGULAR,
                     TENON_NODE_LU,
                     TENON_NODE_CONDITIONAL}),
            range(1, 35));
  EXPECT_EQ((Numbers{TENON_WHILE_TRUE, TENON_IF_TRUE, TENON_IF_FALSE}), range(0, 2));
  EXPECT_EQ((Numbers{TENON_COMBINE_SUM, TENON_COMBINE_PRODUCT, TENON_COMBINE_MAX, TENON_COMBINE_MIN,
                     TENON_COMBINE_ARGMAX, TENON_COMBINE_ARGMIN, TENON_COMBINE_MEAN,
                     TENON_COMBINE_ASSIGN}),
            range(0, 7));
  EXPECT_EQ((Numbers{TENON_ACTIVATION_NONE, TENON_ACTIVATION_RELU, TENON_ACTIVATION_CLAMP,
                     TENON_ACTIVATION_GELU, TENON_ACTIVATION_GELU_TANH, TENON_ACTIVATION_SILU,
                     TENON_ACTIVATION_HARD_SWISH, TENON_ACTIVATION_LEAKY_RELU}),
            range(0, 7));
  EXPECT_EQ((Numbers{TENON_POOL_MAX, TENON_POOL_AVERAGE, TENON_POOL_AVERAGE_PADDED,
                     TENON_POOL_ARGMAX, TENON_POOL_MAX_BYTES}),
            range(0, 4));
  EXPECT_EQ((Numbers{TENON_CELL_TANH, TENON_CELL_RELU, TENON_CELL_LSTM, TENON_CELL_GRU,
                     TENON_CELL_GRU_RESET_FIRST}),
            range(0, 4));
  EXPECT_EQ((Numbers{TENON_ZERO_NO_ROWS, TENON_ZERO_MASKED_ROWS, TENON_ZERO_NAN_ROWS}),
            range(0, 2));
  EXPECT_EQ((Numbers{TENON_RANDOM_UNIFORM, TENON_RANDOM_NORMAL, TENON_RANDOM_BITS}), range(0, 2));
}

TEST(Abi, LimitsAndFlags) {
  EXPECT_EQ(TENON_MAX_RANK, 8);
  EXPECT_EQ(TENON_MAX_INSTRUCTIONS, 64);
  EXPECT_EQ(TENON_MAX_OPERANDS, 12);
  EXPECT_EQ(TENON_OPERAND_CONSTANT, 1);
  EXPECT_EQ(TENON_OPERAND_LAST_USE, 2);
  EXPECT_EQ(TENON_NODE_ALLOW_TF32, 1);
  EXPECT_EQ(TENON_EXECUTABLE_TRANSIENT, 1);
  EXPECT_EQ(TENON_PLUGIN_ABI_VERSION, 2);
}

}  // namespace
