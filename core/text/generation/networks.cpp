#include "core/text/generation/networks.hpp"

#include <algorithm>
#include <array>

#include "core/model/order.hpp"
#include "core/model/runner.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/factories.hpp"
#include "core/tensor/views.hpp"
#include "core/text/generation/last_position.hpp"
#include "core/text/generation/sampling.hpp"
#include "core/text/generation/step_inputs.hpp"

namespace tenon::core::generation {
namespace {

using onnx::Network;
using onnx::Port;

constexpr std::string_view kEncoderStates = "encoder_hidden_states";
constexpr std::string_view kEncoderMask = "encoder_attention_mask";

bool mentions(const Port& port, std::string_view word) {
  return port.declared.name.find(word) != std::string::npos;
}

bool is_cache_output(const Port& port) {
  return mentions(port, "present");
}

// Nothing if the model does not fix it.
std::optional<int64_t> last_size(const Port& port) {
  const auto& shape = port.declared.shape;
  if (!shape || shape->empty() || shape->back().size <= 0) return std::nullopt;
  return shape->back().size;
}

// Whether an output of `from` is the cache that this input of `to` takes.
bool feeds(const Network& from, const Network& to, std::string_view input) {
  return std::ranges::any_of(from.outputs, [&](const Port& output) {
    const auto past = onnx::find_past(to.inputs, output.declared.name);
    return past && to.inputs[*past].declared.name == input;
  });
}

const Port& require_port(std::span<const Port> ports, std::string_view kind,
                         std::string_view name) {
  const Port* const port = find_port(ports, name);
  if (port) return *port;
  fail(TENON_ERROR_UNSUPPORTED, "it is not a language model's decoder: it has no ", kind, " '",
       name, "'");
}

// Leaves the decoder its caches and a sampled token as outputs.
void end_with_sampling(Network& network) {
  const onnx::ValueId logits = require_port(network.outputs, "output", "logits").value;
  const DType token_type = type_of(require_port(network.inputs, "input", kInputIds));
  std::erase_if(network.outputs, std::not_fn(is_cache_output));
  network.main.outputs.clear();
  for (const Port& output : network.outputs)
    network.main.outputs.push_back(output.value);

  append_sampling(network, logits, token_type);
  keep_last_position(network, logits);
  onnx::order_steps(network.main);
}

// The keys and values of cross-attention are the same at every step.
void read_encoder_caches_in_place(Network& network) {
  for (const Port& input : network.inputs) {
    if (mentions(input, ".encoder.") || mentions(input, "_cross_"))
      network.values[input.value].is_invariant = true;
  }
}

std::shared_ptr<onnx::Model> load_file(const std::string& path,
                                       const onnx::Model::Options& options) {
  if (path.empty()) return nullptr;
  return parse_file(path, [&](const Extent& bytes) {
    onnx::WeightsFiles files = onnx::WeightsFiles::beside(path);
    return std::make_shared<onnx::Model>(onnx::parse_model(bytes), files, options);
  });
}

Tensor as_batch_of_features(const Port& port, const Tensor& features) {
  const auto& shape = port.declared.shape;
  const bool lacks_batch = shape && features.rank() + 1 == std::ssize(*shape);
  const Tensor batch = lacks_batch ? unsqueeze(features, 0) : features;
  if (!is_floating(batch.dtype) || batch.rank() == 0 || batch.size(0) != 1) {
    reject("generate", "the features must be floats with a batch of 1, not ", features);
  }
  return port.declared.type ? to(batch, type_of(port)) : batch;
}

}  // namespace

Networks::Networks(const ModelFiles& files, const Config& config, Device& device,
                   Precision precision) {
  const onnx::Model::Options options{device, precision};
  encoder_ = load_file(files.encoder, options);
  first_decoder_ = load_decoder(files.first_decoder, config, options);
  decoder_ = load_decoder(files.decoder, config, options);

  if (encoder_ && (encoder_->network().inputs.empty() || encoder_->network().outputs.empty())) {
    malformed(files.encoder, ": an encoder needs an input and an output");
  }
  if (first_decoder_) about(files.first_decoder, [&] { check_inputs(*first_decoder_); });
  about(files.decoder, [&] {
    check_inputs(*decoder_);
    const auto is_cache = [&](const Port& input) { return is_carried(input.declared.name); };
    if (std::ranges::any_of(decoder_->network().inputs, is_cache)) return;
    fail(TENON_ERROR_UNSUPPORTED,
         "the decoder has no key-value cache; export it for a task that ends in '-with-past'");
  });
}

std::shared_ptr<onnx::Model> Networks::load_decoder(const std::string& path, const Config& config,
                                                    onnx::Model::Options options) {
  options.edit = [&](Network& network) {
    const std::optional<int64_t> size =
        last_size(require_port(network.outputs, "output", "logits"));
    vocabulary_size_ = size.value_or(config.vocabulary_size.value_or(0));
    if (vocabulary_size_ <= 0) {
      malformed("the size of the logits is not stated, and the configuration has no 'vocab_size'");
    }
    end_with_sampling(network);
    read_encoder_caches_in_place(network);
  };
  return load_file(path, options);
}

void Networks::check_inputs(const onnx::Model& decoder) const {
  for (const Port& input : decoder.network().inputs) {
    const std::string& name = input.declared.name;
    if (input.has_default || StepInputs::supplies(input) || is_sampling_input(name)) continue;
    if (is_carried(name) || is_handed_over(name)) continue;
    const bool is_from_encoder = mentions(input, "encoder") && !encoder_;
    fail(TENON_ERROR_UNSUPPORTED, "generation has no value for the decoder's input '", name, "'",
         is_from_encoder ? ", since the folder has no encoder_model.onnx" : "");
  }
}

bool Networks::is_carried(std::string_view input) const {
  return feeds(decoder_->network(), decoder_->network(), input);
}

bool Networks::is_handed_over(std::string_view input) const {
  if (encoder_ && (input == kEncoderStates || input == kEncoderMask)) return true;
  const auto is_source = [&](const std::shared_ptr<onnx::Model>& model) {
    return model && feeds(model->network(), decoder_->network(), input);
  };
  return is_source(encoder_) || is_source(first_decoder_);
}

bool Networks::takes_features() const {
  return encoder_ && !find_port(encoder_->network().inputs, kInputIds);
}

std::vector<int64_t> Networks::feature_shape() const {
  std::vector<int64_t> sizes;
  if (!takes_features()) return sizes;
  const auto& declared = encoder_->network().inputs.front().declared.shape;
  if (declared)
    std::ranges::transform(*declared, std::back_inserter(sizes), &onnx::Dimension::size);
  return sizes;
}

DType Networks::token_type() const {
  return type_of(*find_port(decoder_->network().inputs, kInputIds));
}

int64_t Networks::chunk_length(bool has_past) const {
  // Long enough for products to run at full speed, and short enough to bound the activations.
  constexpr int64_t kChunkLength = 512;
  const std::span<const Port> inputs = decoder_->network().inputs;
  // A graph that is only for steps with a past was traced on one token, with no causal mask.
  const bool has_graph_for_past = first_decoder_ || find_port(inputs, kUseCacheBranch);
  if (encoder_ || (has_past && has_graph_for_past)) return 1;
  const bool takes_one = !first_decoder_ && last_size(*find_port(inputs, kInputIds)) == 1;
  return takes_one ? 1 : kChunkLength;
}

Handover Networks::encode(const Tensor& source) const {
  const Network& network = encoder_->network();
  StepInputs step_inputs(network, device());
  const std::vector<Tensor> outputs =
      takes_features() ? encoder_->run(std::array{onnx::GivenInput{
                             {}, as_batch_of_features(network.inputs.front(), source)}})
                       : encoder_->run(step_inputs.make(source, 0));

  Handover handover;
  hand_over_caches(*encoder_, outputs, handover);
  const Tensor& states = outputs.front();
  handover.emplace(kEncoderStates, states);
  const onnx::Model& reader = first_decoder_ ? *first_decoder_ : *decoder_;
  if (const Port* mask = find_port(reader.network().inputs, kEncoderMask)) {
    const Size length = states.size(wrap_dim(kEncoderStates, 1, states.rank()));
    handover.emplace(kEncoderMask, full({1, length}, 1, type_of(*mask), device()));
  }
  return handover;
}

void Networks::hand_over_caches(const onnx::Model& from, std::span<const Tensor> outputs,
                                Handover& handover) const {
  const std::span<const Port> inputs = decoder_->network().inputs;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto past = onnx::find_past(inputs, from.network().outputs[i].declared.name);
    if (past) handover[inputs[*past].declared.name] = outputs[i];
  }
}

}  // namespace tenon::core::generation
