#include "tests/fuzz/seed_models.hpp"

#include <tenon/tenon.hpp>

#include <functional>

#include "tests/formats/folder.hpp"
#include "tests/ml/examples.hpp"

namespace tenon::test {
namespace {

// Fields of TensorProto.
enum { kFloatData = 4, kInt64Data = 7 };

// An operand of a node: an input of the model, or a weight.
struct Operand {
  std::function<Message(const std::string& name)> encode;
  bool is_weight;
};

Operand given(const Shape& shape, DType dtype = DType::float32) {
  Names sizes;
  for (const std::int64_t size : shape) {
    sizes.push_back(std::to_string(size));
  }
  return {[=](const std::string& name) { return port(name, dtype, sizes); }, false};
}

Operand stored(const Tensor& values) {
  return {[values = values](const std::string& name) { return weight(name, values); }, true};
}

Operand reals(const std::vector<float>& values) {
  const Message data = field(kFloatData, bytes_of(values));
  const Shape shape{std::ssize(values)};
  return {[=](const std::string& name) { return tensor_header(name, 1, shape) + data; }, true};
}

// Each is a field of its own, which the mutator can change.
Operand integers(const Shape& shape, const Shape& values) {
  Message data;
  for (const std::int64_t value : values) {
    data += field(kInt64Data, value);
  }
  return {[=](const std::string& name) { return tensor_header(name, 7, shape) + data; }, true};
}

Operand list(const Shape& values) {
  return integers({std::ssize(values)}, values);
}

Operand number(std::int64_t value) {
  return integers({}, {value});
}

// The results are counted, not named. A type may follow its domain and a dot.
Message single(const std::string& type, const std::vector<Operand>& operands,
               const Messages& attributes = {}, int results = 1, int opset = 24) {
  GraphSpec graph;
  Names inputs;
  for (const Operand& operand : operands) {
    const std::string& name = inputs.emplace_back(1, static_cast<char>('a' + inputs.size()));
    (operand.is_weight ? graph.weights : graph.inputs).push_back(operand.encode(name));
  }
  Names outputs;
  for (int i = 0; i < results; ++i) {
    graph.outputs.push_back(untyped(outputs.emplace_back(1, static_cast<char>('z' - i))));
  }
  constexpr int kDomain = 7;
  const std::size_t dot = type.rfind('.');
  graph.nodes = {dot == std::string::npos
                     ? node(type, inputs, outputs, attributes)
                     : node(type.substr(dot + 1), inputs, outputs, attributes) +
                           field(kDomain, type.substr(0, dot))};
  return model_file(graph, opset);
}

Message pair(const std::string& name, std::int64_t value) {
  return attribute(name, Shape{value, value});
}

Message axis(int value) {
  return attribute("axis", value);
}

Messages shape_models() {
  const Operand x = given({2, 4});
  const Operand image = given({1, 4, 2, 2});
  return {
      single("Reshape", {x, list({0, -1, 2})}, {attribute("allowzero", 0)}),
      single("Flatten", {image}, {axis(2)}),
      single("Transpose", {x}, {attribute("perm", Shape{1, 0})}),
      single("Squeeze", {image, list({0})}),
      single("Unsqueeze", {x, list({0, -1})}),
      single("Expand", {x, list({3, 1, 1})}),
      single("Tile", {x, list({2, 3})}),
      single("Slice", {x, list({3}), list({0}), list({1}), list({-2})}),
      single("Split", {x, list({1, 3})}, {axis(1)}, 2),
      single("Split", {x}, {axis(1), attribute("num_outputs", 2)}, 2),
      single("Concat", {x, x}, {axis(0)}),
      single("Pad", {x, list({1, 0, 0, -1})}),
      single("Pad", {x, list({1, 2, 0, 1})}, {attribute("mode", "reflect")}),
      single("Pad", {x, list({1, 2, 0, 1})}, {attribute("mode", "wrap")}),
      single("CenterCropPad", {x, list({3, 3})}),
      single("DepthToSpace", {image}, {attribute("blocksize", 2)}),
      single("SpaceToDepth", {image}, {attribute("blocksize", 2)}),
      single("Shape", {image}, {attribute("start", 1), attribute("end", -1)}),
      single("ConstantOfShape", {list({2, 3})}),
      single("Range", {number(1), number(9), number(2)}),
      single("EyeLike", {x}, {attribute("k", 1), attribute("dtype", 1)}),
      single("Trilu", {x, number(1)}, {attribute("upper", 0)}),
      single("RandomNormal", {}, {pair("shape", 2), attribute("dtype", 1)}),
      single("Multinomial", {x}, {attribute("sample_size", 2), attribute("seed", 1.0)}),
      single("Dropout", {x, reals({0.5}), stored(full({}, true))}, {attribute("seed", 1)}, 2),
  };
}

Messages indexing_models() {
  const Operand x = given({2, 4});
  const Operand places = integers({2, 2}, {0, 1, 1, 0});
  const Operand boxes = given({1, 3, 4});
  return {
      single("Gather", {x, places}, {axis(1)}),
      single("GatherElements", {x, places}, {axis(1)}),
      single("GatherND", {x, places}, {attribute("batch_dims", 0)}),
      single("ScatterElements", {x, places, given({2, 2})},
             {axis(1), attribute("reduction", "add")}),
      single("ScatterND", {x, places, given({2})}),
      single("TensorScatter", {boxes, given({1, 1, 4}), list({1})}, {axis(1)}),
      single("OneHot", {places, number(3), reals({0, 1})}, {axis(0)}),
      single("Compress", {x, given({2}, DType::boolean)}, {axis(0)}),
      single("ReverseSequence", {x, list({1, 2, 2, 1})}, {attribute("time_axis", 0)}),
      single("NonZero", {x}),
      single("Unique", {x}, {axis(1)}, 4),
      single("TopK", {x, list({2})}, {axis(1)}, 2),
      single("NonMaxSuppression", {boxes, given({1, 1, 3}), list({2}), reals({0.5})}),
      single("NegativeLogLikelihoodLoss", {x, list({0, 3})}, {attribute("ignore_index", 3)}),
  };
}

Messages arithmetic_models() {
  const Operand x = given({2, 4});
  const Operand bytes = given({2, 2}, DType::uint8);
  const Operand signal = given({1, 8, 1});
  return {
      single("Div", {list({7, -8}), list({2, -1})}),
      single("Mod", {given({2}, DType::int64), list({2, -1})}, {attribute("fmod", 0)}),
      single("Pow", {given({2}, DType::int32), list({2, 3})}),
      single("BitShift", {bytes, bytes}, {attribute("direction", "LEFT")}),
      single("Clip", {x, reals({0}), reals({6})}),
      single("Where", {given({4}, DType::boolean), x, stored(ones({1}))}),
      single("Cast", {reals({1e30F, -1})}, {attribute("to", 6)}),
      single("ReduceMean", {x, list({1})}, {attribute("keepdims", 0)}),
      single("ReduceLogSumExp", {x, list({0, -1})}),
      single("ArgMax", {x}, {axis(1), attribute("select_last_index", 1)}),
      single("CumSum", {x, number(1)}, {attribute("exclusive", 1), attribute("reverse", 1)}),
      single("MatMul", {given({3, 1, 2}), stored(ones({2, 3}))}),
      single("Gemm", {x, x, given({2})}, {attribute("transB", 1), attribute("alpha", 0.5)}),
      single("Einsum", {x, given({4, 3})}, {attribute("equation", "...ij,jk->...ik")}),
      single("Det", {given({2, 2})}),
      single("QuantizeLinear", {x, stored(ones({2, 2}))}, {axis(1), attribute("block_size", 2)}),
      single("DequantizeLinear", {bytes, reals({1, 2})}, {axis(0)}),
      single("MatMulInteger", {bytes, bytes}),
      single("DFT", {signal, number(4), number(1)}, {attribute("onesided", 1)}),
      single("STFT", {signal, number(2), given({4}), number(4)}),
      single("HannWindow", {number(4)}),
      single("MelWeightMatrix", {number(2), number(8), number(16), reals({0}), reals({8})}),
  };
}

Messages layer_models() {
  const Operand image = given({1, 2, 4, 4});
  const Operand filters = given({2, 2, 3, 3});
  const Operand channels = given({2});
  const Operand steps = given({2, 1, 2});
  const Messages window{pair("kernel_shape", 3), pair("strides", 2), pair("dilations", 1),
                        attribute("pads", Shape{1, 0, 1, 1}), attribute("ceil_mode", 1)};
  const Message hidden = attribute("hidden_size", 1);
  return {
      single("Conv", {image, filters, channels}, window),
      single("Conv", {image, stored(ones({2, 1, 2, 2}))},
             {attribute("group", 2), attribute("auto_pad", "SAME_UPPER")}),
      single("ConvTranspose", {image, filters}, {pair("strides", 2), pair("output_padding", 1)}),
      single("ConvTranspose", {image, filters}, {pair("dilations", 1), pair("output_shape", 6)}),
      single("DeformConv", {image, given({1, 2, 1, 1}), given({1, 2, 4, 4})}, {pair("strides", 1)}),
      single("Col2Im", {given({1, 4, 4}), list({3, 3}), list({2, 2})}, {pair("strides", 1)}),
      single("MaxPool", {image}, window, 2),
      single("AveragePool", {image}, window),
      single("LpPool", {image}, window),
      single("MaxUnpool", {given({1, 1, 1}), integers({1, 1, 1}, {1})},
             {attribute("kernel_shape", Shape{2})}),
      single("MaxRoiPool", {image, stored(tensor<float>({0, 1, 0, 5, 9}, {1, 5}))},
             {pair("pooled_shape", 2), attribute("spatial_scale", 0.5)}),
      single("Resize", {image, reals({}), reals({1, 1, 1.5, 0.5})}, {attribute("mode", "cubic")}),
      single(
          "Resize", {image, reals({}), reals({}), list({3, 2})},
          {attribute("mode", "linear"), attribute("antialias", 1), attribute("axes", Shape{2, 3})}),
      single("Resize", {image, reals({}), reals({}), list({1, 2, 3, 5})}),
      single("GridSample", {image, given({1, 1, 2, 2})}, {attribute("padding_mode", "reflection")}),
      single("AffineGrid", {given({1, 2, 3}), list({1, 1, 2, 2})}),
      single("RoiAlign", {image, given({1, 4}), list({0})},
             {attribute("output_height", 2), attribute("sampling_ratio", 2)}),
      single("BatchNormalization", {image, channels, channels, channels, channels}),
      single("GroupNormalization", {image, channels, channels}, {attribute("num_groups", 2)}),
      single("LayerNormalization", {image, given({4})}, {axis(-1)}, 3),
      single("LRN", {image}, {attribute("size", 3)}),
      single("Softmax", {image}, {axis(1)}),
      single("Attention", {image, image, image, given({4, 4})}, {attribute("is_causal", 1)}),
      single("Attention", {steps, steps, steps},
             {attribute("q_num_heads", 2), attribute("kv_num_heads", 2)}),
      single("RotaryEmbedding", {image, given({1, 4, 2}), given({1, 4, 2})},
             {attribute("rotary_embedding_dim", 4)}),
      single("LSTM", {steps, given({1, 4, 2}), given({1, 4, 1}), given({1, 8})}, {hidden}, 3),
      single("GRU", {steps, given({2, 3, 2}), given({2, 3, 1})},
             {hidden, attribute("direction", "bidirectional")}, 2),
  };
}

Messages microsoft_models() {
  const Operand x = given({2, 2, 4});
  const Operand row = given({4});
  const Operand table = given({5, 4});
  const Operand angles = given({5, 1});
  const Operand ids = given({2, 2}, DType::int32);
  const Operand past = given({2, 2, 1, 2});
  const Operand image = given({1, 2, 2, 4});
  const Message heads = attribute("num_heads", 2);
  const Message causal = attribute("unidirectional", 1);
  const std::vector<Operand> grouped{x, x, x, past, past, list({2, 1}), number(3), angles, angles};
  const Message key_heads = attribute("kv_num_heads", 2);
  return {
      single("com.microsoft.Attention",
             {x, given({4, 12}), given({12}), list({3, 2}), given({2, 2, 2, 1, 2})},
             {heads, causal, attribute("qkv_hidden_sizes", Shape{4, 4, 4})}, 2),
      single("com.microsoft.MultiHeadAttention",
             {x, x, x, given({12}), list({3, 2}), given({1, 2, 2, 3}), past, past}, {heads, causal},
             3),
      single("com.microsoft.GroupQueryAttention", grouped,
             {heads, key_heads, attribute("do_rotary", 1), attribute("local_window_size", 2)}, 3),
      single("com.microsoft.GroupQueryAttention", grouped,
             {heads, key_heads, attribute("softcap", 2.0), attribute("smooth_softmax", 1)}, 3),
      single("com.microsoft.RotaryEmbedding", {x, list({1}), angles, angles},
             {heads, attribute("rotary_embedding_dim", 2), attribute("interleaved", 1)}),
      single("com.microsoft.EmbedLayerNormalization",
             {ids, ids, table, table, table, row, row, ids}, {}, 3),
      single("com.microsoft.SkipLayerNormalization", {x, x, row, row, row}, {}, 4),
      single("com.microsoft.SkipSimplifiedLayerNormalization", {x, x, row, row}, {}, 4),
      single("SimplifiedLayerNormalization", {x, row}, {axis(-1)}, 2),
      single("com.microsoft.SkipGroupNorm", {image, row, row, given({1, 4}), row},
             {attribute("groups", 2), attribute("activation", 1)}, 2),
      single("com.microsoft.QAttention",
             {given({2, 2, 4}, DType::uint8), given({4, 12}, DType::int8), given({12}),
              reals({0.5}), given({12})},
             {heads}, 2),
      single("com.microsoft.DynamicQuantizeLSTM",
             {x, given({1, 4, 4}, DType::int8), given({1, 1, 4}, DType::int8), given({1, 8}),
              list({2, 1}), given({1, 2, 1}), given({1, 2, 1}), given({1, 3}), given({1, 4}),
              given({1, 4}, DType::int8), given({1}), given({1}, DType::int8)},
             {}, 3),
      single("com.microsoft.BiasSplitGelu", {x, row}),
      single("com.microsoft.FusedMatMul", {x, x},
             {attribute("transB", 1), attribute("transBatchA", 1)}),
      single("com.microsoft.FusedGemm", {table, table},
             {attribute("transB", 1), attribute("activation", "Selu")}),
      single("com.microsoft.FusedConv", {image, image}, {attribute("activation", "Relu")}),
      single("com.microsoft.NhwcConv", {image, image}, {pair("strides", 1)}),
  };
}

Messages quantized_models() {
  const Operand scale = reals({0.5});
  const Operand zero = stored(ones({}, DType::uint8));
  const Operand image = given({1, 2, 2, 2}, DType::uint8);
  const Operand codes = stored(ones({2, 8}, DType::uint8));
  const Messages sizes{attribute("K", 16), attribute("N", 2), attribute("block_size", 16)};
  Messages with_table = sizes;
  with_table.push_back(attribute("quant_type", 1));

  constexpr int kInt4 = 22;
  constexpr int kRawData = 9;
  const Messages x{port("x", DType::float32, {"batch", "2"})};
  const Messages weights{scale.encode("s"), zero.encode("z"),
                         weight("w", ones({2, 2}, DType::int8)),
                         tensor_header("nibbles", kInt4, {2, 2}) + field(kRawData, "ab")};
  const auto pattern = [&](const Messages& nodes) {
    return model_file({x, {untyped("y")}, nodes, weights}, 21);
  };
  return {
      single(
          "QLinearConv",
          {image, scale, zero, stored(ones({2, 2, 1, 1}, DType::uint8)), scale, zero, scale, zero},
          {pair("strides", 1)}),
      single("com.microsoft.MatMulNBits", {given({1, 16}), codes, reals({1, 2}), reals({7, 8})},
             sizes),
      single("com.microsoft.MatMulBnb4", {given({1, 16}), codes, reals({1, 2})}, with_table),
      single("com.microsoft.GatherBlockQuantized", {codes, list({1}), reals({1, 2})},
             {sizes.back()}),
      single("com.microsoft.QLinearAveragePool", {image, scale, zero, scale, zero},
             {pair("kernel_shape", 2), attribute("channels_last", 1)}),
      pattern({node("QuantizeLinear", {"x", "s", "z"}, {"q"}),
               node("DequantizeLinear", {"q", "s", "z"}, {"a"}),
               node("DequantizeLinear", {"w", "s"}, {"b"}), node("Gemm", {"a", "b"}, {"p"}),
               node("Relu", {"p"}, {"r"}), node("QuantizeLinear", {"r", "s", "z"}, {"y"})}),
      pattern({node("DynamicQuantizeLinear", {"x"}, {"q", "qs", "qz"}),
               node("MatMulInteger", {"q", "w", "qz"}, {"p"}),
               node("Cast", {"p"}, {"r"}, {attribute("to", 1)}), node("Mul", {"qs", "s"}, {"t"}),
               node("Mul", {"r", "t"}, {"y"})}),
      pattern({node("DequantizeLinear", {"nibbles", "s"}, {"b"}), node("MatMul", {"x", "b"}, {"p"}),
               node("ArgMax", {"p"}, {"i"}), node("Gather", {"b", "i"}, {"y"})}),
  };
}

Messages old_models() {
  const auto old = [](const std::string& type, const std::vector<Operand>& operands,
                      const Messages& attributes, int results = 1) {
    return single(type, operands, attributes, results, /*opset=*/8);
  };
  const Operand image = given({1, 2, 2, 3});
  const Operand statistics = given({2, 2, 3});
  const GraphSpec body{
      {untyped("s"), untyped("r")}, {untyped("t"), untyped("r")}, {node("Add", {"s", "r"}, {"t"})}};
  return {
      old("Crop", {image}, {attribute("border", Shape{1, 0, 1, 1}), pair("scale", 1)}),
      old("ImageScaler", {image}, {attribute("scale", 2.0)}),
      old("MeanVarianceNormalization", {image}, {attribute("across_channels", 1)}),
      old("BatchNormalization", {image, statistics, statistics, statistics, statistics},
          {attribute("spatial", 0)}, 5),
      old("Scan", {list({1, 3}), given({2}), given({2, 3})},
          {attribute("body", body), attribute("num_scan_inputs", 1),
           attribute("directions", Shape{1})},
          2),
  };
}

Messages models_of_several_nodes() {
  const Messages x{port("x", DType::float32, {"batch", "2"})};
  const Messages y{untyped("y")};
  const GraphSpec branch{{}, {untyped("n")}, {node("Neg", {"x"}, {"n"})}};
  const GraphSpec loop{{untyped("i"), untyped("go"), untyped("s")},
                       {untyped("go"), untyped("t"), untyped("i")},
                       {node("Add", {"s", "x"}, {"t"})}};
  const GraphSpec scan{{untyped("r")}, {untyped("n")}, {node("Neg", {"r"}, {"n"})}};
  return {
      single("Scan", {given({2, 2})}, {attribute("body", scan), attribute("num_scan_inputs", 1)}),
      model_file({x,
                  y,
                  {node("ReduceMax", {"x"}, {"c"}),
                   node("If", {"c"}, {"y"},
                        {attribute("then_branch", branch), attribute("else_branch", branch)})}}),
      model_file({x,
                  y,
                  {node("Loop", {"m", "", "x"}, {"y", "all"}, {attribute("body", loop)})},
                  {number(2).encode("m")}}),
      model_file({x,
                  y,
                  {node("SplitToSequence", {"x", "m"}, {"s"}, {axis(1)}),
                   node("SequenceInsert", {"s", "x", "m"}, {"t"}),
                   node("SequenceErase", {"t", "m"}, {"u"}),
                   node("ConcatFromSequence", {"u"}, {"y"}, {axis(0)})},
                  {number(1).encode("m")}}),
      model_file({x,
                  y,
                  {node("MatMul", {"x", "w"}, {"p"}), node("Add", {"p", "x"}, {"q"}),
                   node("Gelu", {"q"}, {"r"}), node("Shape", {"r"}, {"s"}),
                   node("Transpose", {"r"}, {"t"}), node("Reshape", {"t", "s"}, {"y"})},
                  {weight("w", ones({2, 2}))}},
                 20),
      model_file({x, y, {function_call("F", {"x"}, {"y"})}}) +
          function_definition("F", {"a"}, {"b"}, {node("Relu", {"a"}, {"b"})}),
  };
}

Messages classical_models() {
  const Message one_column = port("x", DType::float32, {"batch", "1"});
  const Spec coupled =
      svm_of_three_classes().reals("prob_a", {-1, -1, -1}).reals("prob_b", {0, 0, 0});
  const Spec named =
      binary_stump(0, 1).without("classlabels_int64s").texts("classlabels_strings", {"no", "yes"});
  Messages models{linear_classifier().as_model(port("x", DType::float32, {"batch", "2"}))};
  for (const Spec& spec :
       {regression_stump().text("post_transform", "PROBIT"), named, tree_of_sets(), coupled,
        label_encoder(), Spec("OneHotEncoder").integers("cats_int64s", {0, 2}),
        Spec("FeatureVectorizer").integers("inputdimensions", {2}),
        Spec("Imputer").reals("imputed_value_floats", {1}),
        Spec("ZipMap").integers("classlabels_int64s", {4})}) {
    models.push_back(spec.as_model(one_column));
  }
  return models;
}

}  // namespace

Messages seed_models() {
  Messages all;
  for (const Messages& group :
       {shape_models(), indexing_models(), arithmetic_models(), layer_models(), microsoft_models(),
        quantized_models(), old_models(), classical_models(), models_of_several_nodes()}) {
    all.insert(all.end(), group.begin(), group.end());
  }
  return all;
}

}  // namespace tenon::test
