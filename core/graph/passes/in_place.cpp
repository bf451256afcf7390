#include <utility>

#include "core/graph/dataflow.hpp"
#include "core/graph/passes/passes.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

bool overwrite_input(Dataflow& flow, int position) {
  if (!flow[position].is<tenon_normalize_params>()) return false;
  const Tensor x = flow[position].inputs[kNormalized];
  const Tensor y = flow[position].outputs.front();
  const auto producer = flow.producer(x, position);
  if (!producer || flow.readers(x).size() != 1) return false;
  if (flow.producer(y, position + 1) != position) return false;
  if (x.dtype != y.dtype || x.storage->size() != y.storage->size()) return false;

  Node maker = flow[*producer];
  Node normalization = flow[position];
  maker.outputs.front().storage = y.storage;
  for_each_input(normalization, [&](Tensor& input) {
    if (input.storage == x.storage) input.storage = y.storage;
  });
  if (!same_view(normalization.inputs[kNormalized], y)) return false;
  if (!flow.draft().allows(maker) || !flow.draft().allows(normalization)) return false;
  flow.replace(*producer, std::move(maker));
  flow.replace(position, std::move(normalization));
  return true;
}

}  // namespace

void normalize_in_place(Dataflow& flow) {
  flow.rewrite(overwrite_input);
}

}  // namespace tenon::core
