#include "core/text/generation/sampling.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <utility>

#include "core/model/operators/support.hpp"
#include "core/runtime/registry.hpp"

namespace tenon::core::generation {
namespace {

enum SamplingInput : std::size_t { kCandidateCount, kSettings, kDraw, kBanned, kSeen, kLogits };
constexpr std::array<std::string_view, kLogits> kSamplingInputs{
    "tenon.candidate_count", "tenon.settings", "tenon.draw", "tenon.banned", "tenon.seen"};
constexpr std::string_view kNextSeen = "tenon.next_seen";

enum Setting : int64_t { kTemperature, kTopK, kTopP, kMinP, kPenalty, kSettingCount };

// The candidates are the best few tokens, in order. These two counts need no sorting.
constexpr int64_t kGreedy = 1;
constexpr int64_t kAllUnsorted = 0;

constexpr int64_t kDrawsAtOnce = 256;

// Each count has its own programs, so it is rounded up. That also leaves room for ties with the
// k-th token, which top-k keeps.
int64_t count_candidates(const Sampling& sampling, int64_t vocabulary_size) {
  constexpr int64_t kRoomForTies = 8;
  constexpr int64_t kFewest = 64;
  if (sampling.temperature == 0) return kGreedy;
  if (sampling.top_k == 0 || sampling.top_k >= vocabulary_size) {
    return sampling.top_p < 1 ? vocabulary_size : kAllUnsorted;
  }
  const auto wanted = static_cast<std::uint64_t>(std::max(sampling.top_k + kRoomForTies, kFewest));
  return std::min<int64_t>(std::bit_ceil(wanted), vocabulary_size);
}

std::array<float, kSettingCount> list_settings(const Sampling& sampling, int64_t candidate_count) {
  const auto positive = [](double number) {
    using Limits = std::numeric_limits<float>;
    return static_cast<float>(std::clamp<double>(number, Limits::min(), Limits::max()));
  };
  const int64_t top_k =
      sampling.top_k == 0 ? candidate_count : std::min(sampling.top_k, candidate_count);
  return {positive(sampling.temperature), static_cast<float>(top_k), positive(sampling.top_p),
          static_cast<float>(sampling.min_p), positive(sampling.repetition_penalty)};
}

// One trace of the sampling step. It keeps the order of transformers: the penalty, the bans, and
// then temperature, top-k, top-p and min-p.
class SamplingStep {
 public:
  explicit SamplingStep(const onnx::Call& call) : call_(call) {}

  onnx::Results run(DType token_type) const {
    const Tensor scores = without_banned(penalized(last_logits()));
    const auto count = static_cast<int64_t>(call_.number(kCandidateCount).real());
    const Choice choice = count == kGreedy        ? take_best(scores)
                          : count == kAllUnsorted ? draw_from_all(scores)
                                                  : draw_from_top(scores, count);
    // NaN wins every maximum, so one NaN among the scores shows in the best.
    const Tensor is_sound = apply(TENON_FN_ISFINITE, {choice.best_score});
    const Tensor token = to(where(is_sound, choice.token, kNoToken), token_type);
    return {view(token, {1, 1}), seen_with(choice.token, scores)};
  }

 private:
  // Both have one element.
  struct Choice {
    Tensor token;
    Tensor best_score;
  };

  Tensor setting(Setting which) const { return narrow(call_[kSettings], 0, int64_t{which}, 1); }
  bool has_mask(SamplingInput input) const { return call_.shape_only(input).numel() > 0; }

  Tensor mask(SamplingInput input, const Tensor& scores) const {
    const Tensor given = call_[input];
    if (given.numel() != scores.numel()) {
      onnx::refuse("the model gives ", scores.numel(),
                   " logits, but its configuration states a vocabulary of ", given.numel());
    }
    return narrow(given, 0, 0, scores.numel());
  }

  Tensor last_logits() const {
    Tensor logits = onnx::require_floats(onnx::with_least_rank(call_, kLogits, 1));
    while (logits.rank() > 1)
      logits = select(logits, 0, -1);
    return logits;
  }

  Tensor penalized(const Tensor& logits) const {
    if (!has_mask(kSeen)) return logits;
    return map("penalize", {logits, mask(kSeen, logits), setting(kPenalty)}, TENON_FLOAT32,
               [](Expressions in) {
                 const Expression logit = cast(in[0], TENON_FLOAT32);
                 return choose(in[1], choose(logit < 0, logit * in[2], logit / in[2]), logit);
               });
  }

  Tensor without_banned(const Tensor& scores) const {
    return has_mask(kBanned) ? where(mask(kBanned, scores), -kInfinity, scores) : scores;
  }

  Tensor seen_with(const Tensor& token, const Tensor& scores) const {
    if (!has_mask(kSeen)) return empty({0}, TENON_BOOL, call_.device());
    return map("see", {mask(kSeen, scores), iota(scores.numel(), call_.device()), token},
               TENON_BOOL, [](Expressions in) { return in[0] | equal(in[1], in[2]); });
  }

  static Choice take_best(const Tensor& scores) {
    const Tensor token = reduce(TENON_REDUCE_ARGMAX, scores, {0}, /*keepdim=*/true);
    return {token, gather(scores, 0, token)};
  }

  Choice draw_from_all(const Tensor& scores) const {
    const Tensor best = reduce(TENON_REDUCE_AMAX, scores, {0}, /*keepdim=*/true);
    const Tensor weights = weights_of(scores, best);
    return {draw(running_sums(weights), passes_min_p(weights)), best};
  }

  Choice draw_from_top(const Tensor& scores, int64_t count) const {
    const Sorted top = topk(scores, count, 0, /*largest=*/true);
    const Tensor best = narrow(top.values, 0, 0, 1);
    const Tensor kth_best = gather(top.values, 0, to(setting(kTopK), TENON_INT64) - 1);
    const Tensor is_in_top_k = apply(TENON_FN_GE, {top.values, kth_best});
    const Tensor weights = where(is_in_top_k, weights_of(top.values, best), 0);

    // Top-p keeps the token that crosses its threshold. Both it and min-p cut off a tail, so the
    // sums of the rest stay as they are.
    const Tensor sums = scan(TENON_COMBINE_SUM, to(weights, TENON_FLOAT64), 0);
    const Tensor threshold = narrow(sums, 0, count - 1, 1) * setting(kTopP);
    const Tensor is_in_top_p = apply(TENON_FN_LT, {sums - weights, threshold});
    const Tensor is_kept = apply(TENON_FN_LOGICAL_AND, {is_in_top_p, passes_min_p(weights)});
    return {gather(top.indices, 0, draw(sums, is_kept)), best};
  }

  // Each token's probability, as a share of the best one's.
  Tensor weights_of(const Tensor& scores, const Tensor& best) const {
    const Tensor gaps = to(scores, TENON_FLOAT32) - to(best, TENON_FLOAT32);
    return apply(TENON_FN_EXP, {gaps / setting(kTemperature)});
  }

  Tensor passes_min_p(const Tensor& weights) const {
    return map("min_p", {weights, setting(kMinP)}, TENON_BOOL,
               [](Expressions in) { return (in[0] > 0) & (in[0] >= in[1]); });
  }

  // In float64, since float32 would lose the tail of a large vocabulary.
  Tensor running_sums(const Tensor& weights) const {
    const Tensor kept = where(passes_min_p(weights), weights, 0);
    return scan(TENON_COMBINE_SUM, to(kept, TENON_FLOAT64), 0);
  }

  // Inverse transform sampling: the position of the first kept token whose sum reaches a random
  // share of the last kept one's. However the sums were rounded, there is such a token.
  Tensor draw(const Tensor& sums, const Tensor& is_kept) const {
    const Tensor total = reduce(TENON_REDUCE_AMAX, where(is_kept, sums, 0), {0}, /*keepdim=*/true);
    const Tensor is_reached = map("draw", {sums, total * call_[kDraw], is_kept}, TENON_FLOAT32,
                                  [](Expressions in) { return in[2] & (in[0] >= in[1]); });
    return reduce(TENON_REDUCE_ARGMAX, is_reached, {0}, /*keepdim=*/true);
  }

  const onnx::Call& call_;
};

onnx::ValueId add_port(onnx::Network& network, std::string_view name,
                       std::vector<onnx::Port>& ports, std::vector<onnx::ValueId>& values) {
  const onnx::ValueId value = network.values.size();
  network.values.emplace_back();
  ports.push_back({{.name = std::string(name)}, value});
  values.push_back(value);
  return value;
}

}  // namespace

void append_sampling(onnx::Network& network, onnx::ValueId logits, DType token_type) {
  const auto sample = [token_type](const onnx::Call& call) {
    return SamplingStep(call).run(token_type);
  };
  onnx::Step step{.node = {.name = "logits", .type = "Sample"}};
  step.own_op = std::make_shared<onnx::Operator>(
      onnx::Operator{.name = "Sample", .run = sample, .steering = {kCandidateCount}});
  step.op = step.own_op.get();
  for (const std::string_view name : kSamplingInputs)
    step.inputs.push_back(add_port(network, name, network.inputs, network.main.inputs));
  step.inputs.push_back(logits);
  for (const std::string_view name : {kChosenToken, kNextSeen})
    step.outputs.push_back(add_port(network, name, network.outputs, network.main.outputs));
  network.values[step.inputs[kCandidateCount]].steering = onnx::Steering::direct;
  network.main.steps.push_back(std::move(step));
}

bool is_sampling_input(std::string_view name) {
  return std::ranges::count(kSamplingInputs, name) > 0;
}

Sampler::Sampler(const Sampling& sampling, int64_t vocabulary_size, std::span<const int64_t> prompt,
                 Device& device)
    : vocabulary_size_(vocabulary_size),
      device_(device),
      generator_(sampling.seed, device),
      draws_(generator_.uniform({kDrawsAtOnce}, TENON_FLOAT32)),
      banned_(empty({0}, TENON_BOOL, device)),
      seen_(sampling.repetition_penalty == 1 ? banned_ : mask_of(prompt, true)),
      next_seen_(empty_like(seen_)) {
  const int64_t count = count_candidates(sampling, vocabulary_size);
  // As an integer it could become a symbol, and be taken for a size that follows the cache.
  candidate_count_ = full({}, count, TENON_FLOAT64, host_device());
  settings_ = from_host(list_settings(sampling, count).data(), {int64_t{kSettingCount}},
                        TENON_FLOAT32, device);
}

// `value` for these tokens, and its opposite for the others.
Tensor Sampler::mask_of(std::span<const int64_t> tokens, bool value) const {
  std::vector<std::uint8_t> mask(vocabulary_size_, !value);
  for (const int64_t token : tokens) {
    if (token >= 0 && token < vocabulary_size_) mask[token] = value;
  }
  return from_host(mask.data(), {vocabulary_size_}, TENON_BOOL, device_);
}

void Sampler::restrict_to(Restriction restriction) {
  if (restriction == restriction_) return;
  banned_ = mask_of(restriction.tokens, !restriction.is_allow_list);
  restriction_ = std::move(restriction);
}

void Sampler::bind(std::vector<onnx::GivenInput>& inputs,
                   std::vector<onnx::GivenInput>& targets) const {
  const std::array<Tensor, kSamplingInputs.size()> values{
      candidate_count_, settings_, narrow(draws_, 0, next_draw_, 1), banned_, seen_};
  for (std::size_t i = 0; i < values.size(); ++i)
    inputs.push_back({kSamplingInputs[i], values[i]});
  targets.push_back({kNextSeen, next_seen_});
}

void Sampler::advance() {
  std::swap(seen_, next_seen_);
  next_draw_ = (next_draw_ + 1) % kDrawsAtOnce;
  if (next_draw_ == 0) draws_ = generator_.uniform({kDrawsAtOnce}, TENON_FLOAT32);
}

}  // namespace tenon::core::generation
