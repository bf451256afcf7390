#include "tests/generation/toy_model.hpp"

#include <algorithm>
#include <iomanip>
#include <numeric>
#include <sstream>

#include "tests/formats/onnx_writer.hpp"

namespace tenon::test {
namespace {

constexpr int kFloat = 1;
constexpr int kInt64 = 7;

// Byte-level BPE spells each byte as a visible character.
std::string byte_vocabulary() {
  std::ostringstream json;
  int next_stand_in = 256;
  for (int byte = 0; byte < 256; ++byte) {
    const bool is_visible = (byte > ' ' && byte < 127) || (byte > 160 && byte != 173);
    json << (byte > 0 ? ", " : "") << "\"\\u" << std::hex << std::setw(4) << std::setfill('0')
         << (is_visible ? byte : next_stand_in++) << "\": " << std::dec << byte;
  }
  return json.str();
}

std::string special_tokens() {
  std::ostringstream json;
  int id = kBos;
  for (const char* text : {"<s>", "</s>", "<|startoftranscript|>", "<|en|>", "<|de|>",
                           "<|translate|>", "<|transcribe|>", "<|notimestamps|>"}) {
    json << (id > kBos ? ", " : "") << R"({"id": )" << id << R"(, "content": ")" << text
         << R"(", "special": true, "normalized": false, "single_word": false, )"
         << R"("lstrip": false, "rstrip": false})";
    ++id;
  }
  return json.str();
}

class GraphWriter {
 public:
  GraphWriter(const ToyModel& model, Layout layout, Source source)
      : model_(model), layout_(layout), source_(source) {}

  GraphSpec encoder() const {
    GraphSpec graph{.outputs = {untyped("last_hidden_state")}, .weights = constants()};
    if (source_ == Source::text) {
      graph.inputs = {port("input_ids", DType::int64, {"batch", "source"}),
                      port("attention_mask", DType::int64, {"batch", "source"})};
      graph.nodes = {node("Mul", {"input_ids", "attention_mask"}, {"values"})};
    } else {
      graph.inputs = {port("input_features", DType::float32, {"batch", "4", "frames"})};
      graph.nodes = {node("Floor", {"input_features"}, {"values"})};
    }
    graph.nodes.push_back(node("Cast", {"values"}, {"reals"}, {attribute("to", kFloat)}));
    graph.nodes.push_back(node("Reshape", {"reals", "as_states"}, {"last_hidden_state"}));
    if (layout_ == Layout::genai) {
      add_cross_keys(graph, "", "last_hidden_state", "present_key_cross_0");
      graph.outputs.push_back(untyped("present_key_cross_0"));
    }
    return graph;
  }

  GraphSpec decoder(bool has_past) const {
    GraphSpec graph = step("", has_past);
    add_ports(graph, has_past, /*takes_states=*/!has_past);
    if (layout_ == Layout::recurrent) {
      graph.inputs.push_back(port("past_count", DType::float32, {"1"}));
      graph.nodes.push_back(node("Add", {"past_count", "two"}, {"present_count"}));
      graph.outputs.push_back(untyped("present_count"));
    }
    return graph;
  }

  GraphSpec merged_decoder() const {
    GraphSpec later = step("later.", /*has_past=*/true);
    Names outputs{"logits", present()};
    if (source_ != Source::none) {
      outputs.emplace_back("present.0.encoder.key");
      later.nodes.push_back(node("Identity", {"no_keys"}, {"later.placeholder"}));
      later.outputs.push_back(untyped("later.placeholder"));
    }
    GraphSpec graph{.nodes = {node("If", {"use_cache_branch"}, outputs,
                                   {attribute("then_branch", later),
                                    attribute("else_branch", step("first.", false))})}};
    std::ranges::transform(outputs, std::back_inserter(graph.outputs), untyped);
    add_ports(graph, /*has_past=*/true, /*takes_states=*/true);
    graph.inputs.push_back(port("use_cache_branch", DType::boolean, {"1"}));
    return graph;
  }

 private:
  std::string past() const {
    return source_ == Source::none ? "past_key_values.0.key" : "past_key_values.0.decoder.key";
  }
  std::string present() const {
    return source_ == Source::none ? "present.0.key" : "present.0.decoder.key";
  }
  std::string cross_past() const {
    return layout_ == Layout::genai ? "past_key_cross_0" : "past_key_values.0.encoder.key";
  }

  static Messages constants() {
    return {weight("as_states", tensor({1, -1, 1})),
            weight("as_keys", tensor({1, 1, -1, 1})),
            weight("as_row", tensor({1, -1})),
            weight("as_list", tensor({-1})),
            weight("one", full({}, 1)),
            weight("two", full({}, 2.0)),
            weight("no_keys", zeros({0, 1, 1, 1}))};
  }

  static void add_cross_keys(GraphSpec& graph, const std::string& prefix, const std::string& states,
                             const std::string& keys) {
    graph.nodes.push_back(node("Mul", {states, "two"}, {prefix + "doubled"}));
    graph.nodes.push_back(node("Reshape", {prefix + "doubled", "as_keys"}, {keys}));
  }

  void add_ports(GraphSpec& graph, bool has_past, bool takes_states) const {
    const DType ids = layout_ == Layout::genai ? DType::int32 : DType::int64;
    const std::string count = has_past && layout_ == Layout::split ? "1" : "new";
    Messages& inputs = graph.inputs;
    inputs = {port("input_ids", ids, {"batch", count})};
    if (has_past) inputs.push_back(port(past(), DType::float32, {"batch", "1", "past", "1"}));
    if (source_ == Source::none) {
      inputs.push_back(port("attention_mask", ids, {"batch", "total"}));
      inputs.push_back(port("position_ids", ids, {"batch", count}));
    } else {
      inputs.push_back(port("cache_position", ids, {count}));
      inputs.push_back(port("encoder_attention_mask", ids, {"batch", "source"}));
      if (has_past)
        inputs.push_back(port(cross_past(), DType::float32, {"batch", "1", "source", "1"}));
      if (takes_states)
        inputs.push_back(port("encoder_hidden_states", DType::float32, {"batch", "source", "1"}));
    }

    const std::int64_t rows = model_.table.size(0);
    graph.weights = constants();
    graph.weights.insert(graph.weights.end(),
                         {weight("table", model_.table), weight("one_hot", eye(rows, rows)),
                          weight("rows", full({}, rows)),
                          weight("token_weight", full({}, model_.token_weight, DType::float32))});
  }

  // The nodes and outputs of one step. Its own values' names start with `prefix`.
  GraphSpec step(const std::string& prefix, bool has_past) const {
    GraphSpec graph{.outputs = {untyped(prefix + "logits"), untyped(prefix + present())}};
    const auto add = [&](const std::string& type, const Names& inputs,
                         const Messages& attributes = {}, std::string name = "") {
      name = prefix + (name.empty() ? "v" + std::to_string(graph.nodes.size()) : name);
      graph.nodes.push_back(node(type, inputs, {name}, attributes));
      return name;
    };
    const auto as_reals = [&](const std::string& x) {
      return add("Cast", {x}, {attribute("to", kFloat)});
    };
    const auto masked = [&](const std::string& keys, const std::string& mask) {
      const std::string row = add("Reshape", {keys, "as_row"});
      return mask.empty() ? row : add("Mul", {row, as_reals(mask)});
    };

    const bool has_encoder = source_ != Source::none;
    const std::string keys = add("Reshape", {as_reals("input_ids"), "as_keys"});
    const std::string cache = has_past
                                  ? add("Concat", {past(), keys}, {attribute("axis", 2)}, present())
                                  : add("Identity", {keys}, {}, present());
    const std::string positions =
        add("Reshape", {has_encoder ? "cache_position" : "position_ids", "as_list"});
    const std::string all_sums =
        add("CumSum", {masked(cache, has_encoder ? "" : "attention_mask"), "one"});
    const std::string sums = add("Gather", {all_sums, positions}, {attribute("axis", 1)});
    std::string checksum = add("Add", {add("Mul", {sums, "token_weight"}), as_reals(positions)});
    if (has_encoder) {
      const std::string cross = has_past ? cross_past() : prefix + "present.0.encoder.key";
      if (!has_past) {
        add_cross_keys(graph, prefix, "encoder_hidden_states", cross);
        graph.outputs.push_back(untyped(cross));
      }
      checksum =
          add("Add", {checksum, add("ReduceSum", {masked(cross, "encoder_attention_mask")})});
    }
    const std::string row =
        add("Mod", {add("Cast", {checksum}, {attribute("to", kInt64)}), "rows"});
    add("MatMul", {add("Gather", {"one_hot", row}), "table"}, {}, "logits");
    return graph;
  }

  const ToyModel& model_;
  Layout layout_;
  Source source_;
};

}  // namespace

Tokens tokens_of(std::string_view text) {
  Tokens tokens;
  for (const unsigned char byte : text)
    tokens.push_back(byte);
  return tokens;
}

Tokens joined(Tokens first, const Tokens& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::int64_t best_of(const std::vector<float>& logits) {
  return std::ranges::max_element(logits) - logits.begin();
}

void write_tokenizer(const Folder& folder) {
  const std::string byte_level =
      R"({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true})";
  folder.write("tokenizer.json", R"({"version": "1.0", "added_tokens": [)" + special_tokens() +
                                     R"(], "pre_tokenizer": )" + byte_level + R"(, "decoder": )" +
                                     byte_level + R"(, "model": {"type": "BPE", "vocab": {)" +
                                     byte_vocabulary() + R"(}, "merges": []}})");
}

ToyModel ToyModel::random() {
  constexpr std::int64_t kRows = 101;
  const Tensor table = randn({kRows, kToyVocabulary}, {}, Generator(3));
  table.slice(1, kBos).copy_from(table.slice(1, kBos) - 10);
  return {table, 3};
}

ToyModel ToyModel::saying(std::string_view text, std::int64_t prompt_length) {
  const Tokens script = joined(joined(Tokens(prompt_length - 1), tokens_of(text)), {kEos});
  return {one_hot(tensor(script), kToyVocabulary).to(DType::float32) * 100};
}

ToyModel ToyModel::with_logits(const std::vector<float>& logits) {
  return {tensor(logits).view({1, -1})};
}

std::vector<float> ToyModel::logits_after(const Tokens& sequence, std::int64_t source_sum) const {
  const std::int64_t sum = std::accumulate(sequence.begin(), sequence.end(), std::int64_t{0});
  const std::int64_t checksum = std::ssize(sequence) - 1 + token_weight * sum + 2 * source_sum;
  const std::int64_t rows = table.size(0);
  return table[(checksum % rows + rows) % rows].to_vector<float>();
}

Tokens ToyModel::greedy(Tokens sequence, std::int64_t count, std::int64_t source_sum) const {
  for (std::int64_t i = 0; i < count; ++i)
    sequence.push_back(best_of(logits_after(sequence, source_sum)));
  return {sequence.end() - count, sequence.end()};
}

void ToyModel::write(const Folder& folder, const std::string& settings, Layout layout,
                     Source source) const {
  write_tokenizer(folder);
  const GraphWriter graphs(*this, layout, source);
  const auto write_graph = [&](const std::string& name, const GraphSpec& graph) {
    folder.write(name + ".onnx", model_file(graph));
  };
  const bool has_encoder = source != Source::none;
  const std::string basics = R"("vocab_size": 264, "bos_token_id": 256, "eos_token_id": 257)";
  const std::string type = source == Source::features ? R"("whisper")" : R"("toy")";

  if (layout == Layout::genai) {
    write_graph("text", graphs.decoder(/*has_past=*/true));
    if (has_encoder) write_graph("source", graphs.encoder());
    const std::string encoder = has_encoder ? R"(, "encoder": {"filename": "source.onnx"})" : "";
    folder.write("genai_config.json",
                 R"({"model": {)" + basics + R"(, "type": )" + type +
                     R"(, "context_length": 2000)" + encoder +
                     R"(, "decoder": {"filename": "text.onnx"}}, "search": {)" + settings + "}}");
    return;
  }
  const std::string more = settings.empty() ? "" : ", " + settings;
  folder.write("config.json", "{" + basics + R"(, "model_type": )" + type + more + "}");
  if (has_encoder) write_graph("encoder_model", graphs.encoder());
  if (layout == Layout::merged) {
    write_graph("decoder_model_merged", graphs.merged_decoder());
  } else if (layout == Layout::split) {
    write_graph("decoder_model", graphs.decoder(/*has_past=*/false));
    write_graph("decoder_with_past_model", graphs.decoder(/*has_past=*/true));
  } else {
    write_graph("model", graphs.decoder(/*has_past=*/true));
  }
}

}  // namespace tenon::test
