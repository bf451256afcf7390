// The generators of the random nodes that state a seed.
#pragma once

#include <unordered_map>

#include "core/model/network.hpp"
#include "core/ops/random.hpp"

namespace tenon::core::onnx {

// Every plan and capture of a loaded model shares these, so a node's draws form one sequence.
using SeededGenerators = std::unordered_map<const Step*, Generator>;

// The keys point at the network's steps, which stay where they are if it is moved.
SeededGenerators make_seeded_generators(const Network& network, Device& device);

}  // namespace tenon::core::onnx
