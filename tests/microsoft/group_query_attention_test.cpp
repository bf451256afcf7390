// GroupQueryAttention, against scalar loops over a whole text with nothing cached.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "tests/microsoft/fixture.hpp"

namespace tenon::test {
namespace {

constexpr int kQueryHeads = 4;
constexpr int kSharedHeads = 2;
constexpr int kHeadSize = 8;
constexpr int kPackedSize = (kQueryHeads + 2 * kSharedHeads) * kHeadSize;
constexpr int kTableRows = 300;

struct Variant {
  int rotary_width = kHeadSize;
  bool is_interleaved = false;
  bool is_causal = true;
  int window = -1;
  double scale = 0;
  double softcap = 0;
  std::optional<double> sink;

  Messages attributes() const {
    return {attribute("num_heads", kQueryHeads),
            attribute("kv_num_heads", kSharedHeads),
            attribute("do_rotary", rotary_width > 0),
            attribute("rotary_interleaved", is_interleaved),
            attribute("causal", is_causal),
            attribute("local_window_size", window),
            attribute("scale", scale),
            attribute("softcap", softcap),
            attribute("smooth_softmax", sink == 0.0 ? 1 : -1)};
  }

  static double angle(std::int64_t position, int pair) { return position / (pair + 1.5); }

  Tensor angles() const {
    std::vector<float> all;
    for (int position = 0; position < kTableRows; ++position) {
      for (int pair = 0; pair < rotary_width / 2; ++pair) {
        all.push_back(static_cast<float>(angle(position, pair)));
      }
    }
    return tensor(all).view({kTableRows, rotary_width / 2});
  }
};

// One row of a batch, as [length, kPackedSize].
class Reference {
 public:
  Reference(const Variant& variant, const Tensor& tokens)
      : variant_(variant), length_(tokens.size(0)), packed_(tokens.to_vector<float>()) {
    for (std::int64_t token = 0; token < length_; ++token) {
      for (int head = 0; head < kQueryHeads + kSharedHeads; ++head) {
        rotate(at(token, head), token);
      }
    }
  }

  // [kSharedHeads, length, kHeadSize]
  Tensor keys() const { return heads_from(kQueryHeads); }
  Tensor values() const { return heads_from(kQueryHeads + kSharedHeads); }

  // [length, kQueryHeads * kHeadSize]
  Tensor outputs() {
    std::vector<float> all;
    for (std::int64_t token = 0; token < length_; ++token) {
      for (int head = 0; head < kQueryHeads; ++head) {
        const std::vector<double> mixed = attend(token, head);
        all.insert(all.end(), mixed.begin(), mixed.end());
      }
    }
    return tensor(all).view({length_, -1});
  }

 private:
  float* at(std::int64_t token, int head) {
    return &packed_[token * kPackedSize + head * kHeadSize];
  }

  Tensor heads_from(int first) const {
    const Tensor heads = tensor(packed_).view({length_, -1, kHeadSize});
    return heads.narrow(1, first, kSharedHeads).transpose(0, 1);
  }

  void rotate(float* head, std::int64_t position) const {
    const int pairs = variant_.rotary_width / 2;
    for (int pair = 0; pair < pairs; ++pair) {
      float& x = head[variant_.is_interleaved ? 2 * pair : pair];
      float& y = head[variant_.is_interleaved ? 2 * pair + 1 : pairs + pair];
      const auto angle = static_cast<float>(Variant::angle(position, pair));
      const float turned_x = x * std::cos(angle) - y * std::sin(angle);
      y = x * std::sin(angle) + y * std::cos(angle);
      x = turned_x;
    }
  }

  double score(const float* query, const float* key) const {
    double product = 0;
    for (int i = 0; i < kHeadSize; ++i) {
      product += query[i] * key[i];
    }
    product *= variant_.scale != 0 ? variant_.scale : 1 / std::sqrt(kHeadSize);
    return variant_.softcap > 0 ? variant_.softcap * std::tanh(product / variant_.softcap)
                                : product;
  }

  std::vector<double> attend(std::int64_t token, int head) {
    const int key_head = kQueryHeads + head / (kQueryHeads / kSharedHeads);
    const std::int64_t first =
        variant_.window > 0 ? std::max<std::int64_t>(token + 1 - variant_.window, 0) : 0;
    const std::int64_t end = variant_.is_causal ? token + 1 : length_;
    double total = variant_.sink ? std::exp(*variant_.sink) : 0;
    std::vector<double> mixed(kHeadSize);
    for (std::int64_t seen = first; seen < end; ++seen) {
      const double share = std::exp(score(at(token, head), at(seen, key_head)));
      total += share;
      for (int i = 0; i < kHeadSize; ++i) {
        mixed[i] += share * at(seen, key_head + kSharedHeads)[i];
      }
    }
    for (double& element : mixed) {
      element /= total;
    }
    return mixed;
  }

  Variant variant_;
  std::int64_t length_;
  std::vector<float> packed_;
};

// A layer as onnxruntime-genai writes it: the lengths come of a mask, and the head size is a name.
GraphSpec grouped_layers(const Variant& variant, int count = 1) {
  const Names cache{"batch", std::to_string(kSharedHeads), "past", "head_size"};
  const Message to_int32 = attribute("to", onnx_type(DType::int32));
  GraphSpec graph{
      {port("x", DType::float32, {"batch", "new", std::to_string(kPackedSize)}), untyped("mask")},
      {},
      {node("ReduceSum", {"mask", "axes"}, {"counts"}, {attribute("keepdims", 0)}),
       node("Sub", {"counts", "one"}, {"last"}), node("Cast", {"last"}, {"seqlens"}, {to_int32}),
       node("Shape", {"mask"}, {"shape"}), node("Gather", {"shape", "one"}, {"width"}),
       node("Cast", {"width"}, {"total"}, {to_int32})},
      {weight("axes", int64s({1})), weight("one", full({}, 1)),
       weight("cos", cos(variant.angles())), weight("sin", sin(variant.angles())),
       weight("sinks", full({kQueryHeads}, variant.sink.value_or(0)))}};
  for (int layer = 0; layer < count; ++layer) {
    const auto own = [&](const std::string& name) { return name + std::to_string(layer); };
    const Names outputs{own("y"), own("present.key"), own("present.value")};
    graph.nodes.push_back(microsoft_node(
        "GroupQueryAttention",
        {layer == 0 ? "x" : own("x"), "", "", own("past.key"), own("past.value"), "seqlens",
         "total", "cos", "sin", "", "", variant.sink.value_or(0) != 0 ? "sinks" : ""},
        outputs, variant.attributes()));
    if (layer > 0) graph.inputs.push_back(untyped(own("x")));
    graph.inputs.push_back(port(own("past.key"), DType::float32, cache));
    graph.inputs.push_back(port(own("past.value"), DType::float32, cache));
    std::ranges::transform(outputs, std::back_inserter(graph.outputs), untyped);
  }
  return graph;
}

class GroupedAttention : public MicrosoftTest {
 protected:
  // Gives the output for some tokens and the mask of all so far.
  using Feed = std::function<Tensor(const Tensor& tokens, const Tensor& mask)>;

  static Feed through_runner(const Runner& runner) {
    runner.carry_caches();
    return [runner = runner](const Tensor& tokens, const Tensor& mask) {
      return runner.run({tokens, mask})[0];
    };
  }

  static Feed handing_back(const Model& model, const Tensor& first_past) {
    return [model = model, keys = first_past, values = first_past](const Tensor& tokens,
                                                                   const Tensor& mask) mutable {
      const Tensors outputs = model.run({tokens, mask, keys, values});
      keys = outputs[1];
      values = outputs[2];
      return outputs[0];
    };
  }

  static Tensor no_past(std::int64_t batch) { return zeros({batch, kSharedHeads, 0, kHeadSize}); }

  // Feeds prompts of these lengths, padded on the right, and then pieces of the later lengths.
  testing::AssertionResult decodes(const Variant& variant, const Feed& feed, const Shape& prompts,
                                   const Shape& later) {
    const auto batch = std::ssize(prompts);
    const std::int64_t longest = *std::ranges::max_element(prompts);
    Shape pieces = later;
    pieces.insert(pieces.begin(), longest);
    Tensor mask = (arange(longest) < int64s(prompts).view({-1, 1})).to(DType::int64);
    std::vector<Tensors> given(batch);
    std::vector<Tensors> got(batch);
    for (std::size_t piece = 0; piece < pieces.size(); ++piece) {
      if (piece > 0) mask = cat({mask, ones({batch, pieces[piece]}, DType::int64)}, 1);
      const Tensor tokens = normal({batch, pieces[piece], kPackedSize});
      const Tensor y = feed(tokens, mask).cpu();
      for (std::int64_t row = 0; row < batch; ++row) {
        const std::int64_t real = piece == 0 ? prompts[row] : pieces[piece];
        given[row].push_back(tokens[row].narrow(0, 0, real));
        got[row].push_back(y[row].narrow(0, 0, real));
      }
    }
    for (std::int64_t row = 0; row < batch; ++row) {
      auto result =
          is_close(cat(got[row]), Reference(variant, cat(given[row])).outputs(), kRounding);
      if (!result) return result << " in row " << row;
    }
    return testing::AssertionSuccess();
  }

  const Variant plain_{};
  const std::vector<Variant> variants_{plain_,
                                       {.rotary_width = 0, .scale = 0.2},
                                       {.rotary_width = 4},
                                       {.rotary_width = 6, .is_interleaved = true},
                                       {.window = 3},
                                       {.window = 7},
                                       {.softcap = 1.5},
                                       {.window = 2, .sink = 0.0},
                                       {.sink = 1.5}};
};
TENON_TEST_ON_DEVICES(GroupedAttention);

TEST_P(GroupedAttention, EachVariantDecodesWithCachesHandedBack) {
  for (const Variant& variant : variants_) {
    SCOPED_TRACE(&variant - variants_.data());
    const Model model = load(grouped_layers(variant));
    EXPECT_TRUE(decodes(variant, handing_back(model, no_past(1)), {5}, {1, 1, 3, 1}));
    EXPECT_TRUE(decodes(variant, handing_back(model, no_past(3)), {6, 1, 4}, {1, 1, 2}));
  }
}

TEST_P(GroupedAttention, EachVariantDecodesThroughARunner) {
  for (const Variant& variant : variants_) {
    SCOPED_TRACE(&variant - variants_.data());
    const Model model = load(grouped_layers(variant));
    EXPECT_TRUE(decodes(variant, through_runner(Runner(model)), {1}, {1, 1, 4, 1, 1}));
    EXPECT_TRUE(decodes(variant, through_runner(Runner(model)), {2, 5}, {1, 1, 2, 1}));
  }
}

TEST_P(GroupedAttention, WithoutCausalEachTokenSeesItsWholeRow) {
  for (const double softcap : {0.0, 2.0}) {
    const Variant variant{.is_causal = false, .softcap = softcap};
    EXPECT_TRUE(
        decodes(variant, handing_back(load(grouped_layers(variant)), no_past(2)), {5, 3}, {}));
  }
}

TEST_P(GroupedAttention, ARunnerOutgrowsItsBuffer) {
  const Model model = load(grouped_layers(plain_));
  EXPECT_TRUE(decodes(plain_, through_runner(Runner(model)), {254}, {1, 1, 1, 1}));
  EXPECT_TRUE(decodes(plain_, through_runner(Runner(model)), {250, 3}, {1, 9, 1}));
}

TEST_P(GroupedAttention, ThePastIsNeverInferredFromItsShape) {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  for (const Variant& variant : {plain_, Variant{.softcap = 2}}) {
    const Model model = load(grouped_layers(variant));
    const Tensor text = normal({1, 5, kPackedSize});
    Reference reference(variant, text[0]);
    const Tensor keys = full({1, kSharedHeads, 12, kHeadSize}, nan);
    const Tensor values = full({1, kSharedHeads, 12, kHeadSize}, nan);

    // A prompt ignores the past, whose length the present keeps.
    Tensors outputs = model.run({text, ones({1, 5}, DType::int64), keys, values});
    EXPECT_TRUE(is_close(outputs[0].cpu()[0], reference.outputs(), kRounding));
    ASSERT_EQ(outputs[1].shape(), keys.shape());
    EXPECT_TRUE(is_close(outputs[1].cpu()[0].narrow(1, 0, 5), reference.keys(), kRounding));

    // The mask is longer than the row, whose last token goes to position 4.
    keys[0].narrow(1, 0, 4).copy_from(reference.keys().narrow(1, 0, 4));
    values[0].narrow(1, 0, 4).copy_from(reference.values().narrow(1, 0, 4));
    const Tensor mask = int64s({1, 1, 1, 1, 0, 0, 1}).view({1, 7});
    outputs = model.run({text.narrow(1, 4, 1), mask, keys, values});
    EXPECT_TRUE(is_close(outputs[0].cpu()[0], reference.outputs().narrow(0, 4, 1), kRounding));
    ASSERT_EQ(outputs[2].shape(), values.shape());
    EXPECT_TRUE(is_close(outputs[2].cpu()[0].narrow(1, 0, 5), reference.values()));
    EXPECT_TRUE(std::isnan(values[0][0][4][0].item<float>())) << "the caller's past has changed";
  }
}

TEST_P(GroupedAttention, TakesSeparateProjectionsPositionsAndABias) {
  const Tensor text = normal({1, 4, kPackedSize});
  Reference reference(plain_, text[0]);
  const auto part = [&](int first, int heads) {
    return text.narrow(1, 3, 1).narrow(2, first * kHeadSize, heads * kHeadSize);
  };
  // A key that the bias hides comes first, so that the token's place differs from its position.
  const auto past = [&](const Tensor& heads) {
    return cat({normal({kSharedHeads, 1, kHeadSize}), heads.narrow(1, 0, 3)}, 1).unsqueeze(0);
  };
  const Tensor bias = tensor({-1e30F, 0.0F, 0.0F, 0.0F, 0.0F}).view({1, 1, 1, 5});
  EXPECT_TRUE(gives(reference.outputs().narrow(0, 3, 1).unsqueeze(0), "GroupQueryAttention",
                    {part(0, kQueryHeads), part(kQueryHeads, kSharedHeads),
                     part(kQueryHeads + kSharedHeads, kSharedHeads), past(reference.keys()),
                     past(reference.values()), int32s({4}), int32s({5}), cos(plain_.angles()),
                     sin(plain_.angles()), int64s({3}).view({1, 1}), bias},
                    plain_.attributes()));
}

TEST_P(GroupedAttention, ImpossibleLengthsAreErrors) {
  const std::string type = "GroupQueryAttention";
  const Messages attributes = Variant{.rotary_width = 0}.attributes();
  for (const std::int64_t batch : {1, 2}) {
    const auto inputs = [&](int last, int total, std::int64_t head_size = kHeadSize) -> Tensors {
      const Tensor past = zeros({batch, kSharedHeads, 6, head_size});
      return {zeros({batch, 2, kPackedSize}),
              {},
              {},
              past,
              past,
              int32s(Shape(batch, last)),
              int32s({total})};
    };
    for (const Tensors& given : {inputs(-5, 5), inputs(0, 5), inputs(5, 5), inputs(2, 2)}) {
      const Names cause{type, "'seqlens_k'"};
      EXPECT_TRUE(fails([&] { call(type, given, attributes); }, ErrorCode::out_of_range, cause));
    }
    for (const int total : {-1, 1, 9, INT32_MAX}) {
      EXPECT_TRUE(rejects("'total_sequence_length'", type, inputs(3, total), attributes));
    }
    EXPECT_TRUE(rejects("'past_key'", type, inputs(3, 4, kHeadSize + 1), attributes));
  }
}

TEST_P(GroupedAttention, APastWithAnotherReaderIsLeftAsItWas) {
  GraphSpec graph = grouped_layers(plain_);
  graph.nodes.push_back(node("Neg", {"past.value0"}, {"negated"}));
  graph.outputs.push_back(untyped("negated"));
  const Runner runner(load(graph));
  runner.carry_caches();
  runner.run({ones({1, 3, kPackedSize}), int64s({1, 0, 0}).view({1, 3})});
  const Tensors outputs =
      runner.run({zeros({1, 1, kPackedSize}), int64s({1, 0, 0, 1}).view({1, 4})});
  EXPECT_TRUE(is_close(outputs[1].cpu(), -ones({1, kSharedHeads, 3, kHeadSize})));
}

// Two for the rotation, two appends and attention. Layers share the positions and their angles.
TEST_P(GroupedAttention, ALayerOfATokenIsFiveKernelsAndCopiesNoCache) {
  const auto inspect = [&](int layers) {
    const Runner runner(from_file(model_file(grouped_layers(plain_, layers))));
    runner.carry_caches();
    const auto inputs = [&](std::int64_t length, std::int64_t total) {
      NamedTensors all{{"x", normal({1, length, kPackedSize})},
                       {"mask", ones({1, total}, DType::int64)}};
      if (layers == 2) all.emplace("x1", normal({1, length, kPackedSize}));
      return all;
    };
    runner.run(inputs(99, 99));
    return runner.inspect(inputs(1, 100));
  };
  const Inspection two = inspect(2);
  EXPECT_EQ(two.times().size(), inspect(1).times().size() + 5);
  EXPECT_THAT(two.plan(),
              testing::HasSubstr("attention float32[1, 4, 1, 8], float32[1, 2, 256, 8]"));
  EXPECT_THAT(two.plan(), testing::Not(testing::HasSubstr("100, 8]")));
  EXPECT_THAT(two.plan(), testing::Not(testing::HasSubstr("99, 8]")));
}

}  // namespace
}  // namespace tenon::test
