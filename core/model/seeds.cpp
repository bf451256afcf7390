#include "core/model/seeds.hpp"

#include <bit>

#include "core/model/operator.hpp"
#include "core/node/recording.hpp"

namespace tenon::core::onnx {
namespace {

// Dropout's seed is an integer, and the others' a float, of which every bit counts. The bits are
// inverted so that a seed of 0 does not repeat the draws of the device's generator, which has it
// too.
std::uint64_t seed_of(const NodeProto& node) {
  if (node.type == "Dropout") return ~static_cast<std::uint64_t>(node.attributes.integer("seed"));
  return ~std::bit_cast<std::uint64_t>(node.attributes.real("seed", 0));
}

}  // namespace

SeededGenerators make_seeded_generators(const Network& network, Device& device) {
  const PauseRecording eagerly;
  SeededGenerators generators;
  for_each_step(network.main, [&](const Step& step) {
    if (!step.op->is_random || !step.node.attributes.has("seed")) return;
    const std::uint64_t seed = about(describe(step.node), [&] { return seed_of(step.node); });
    generators.try_emplace(&step, seed, device);
  });
  return generators;
}

}  // namespace tenon::core::onnx
