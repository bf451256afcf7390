#include "core/graph/regions.hpp"

#include <unordered_map>
#include <utility>

#include "core/graph/constants.hpp"
#include "core/ops/dispatch.hpp"

namespace tenon::core {
namespace {

// A capture's nodes and cuts, with new storages for its temporaries.
struct RenamedCapture {
  RenamedCapture(std::vector<Node> given_nodes, std::vector<Cut> given_cuts)
      : nodes(std::move(given_nodes)), cuts(std::move(given_cuts)) {
    const auto rename = [&](Tensor& operand) {
      if (!is_temporary(operand)) return;
      std::shared_ptr<Storage>& storage = storages[operand.storage.get()];
      if (!storage) storage = new_storage(operand.device(), operand.storage->size());
      operand.storage = storage;
    };
    for (Node& node : nodes)
      for_each_operand(node, rename);
    for (Cut& cut : cuts) {
      bounds.push_back(cut.position);
      if (!cut.region) continue;
      rename(cut.region->predicate);
      std::ranges::for_each(cut.region->carried, rename);
    }
    bounds.push_back(nodes.size());
  }

  void dispatch_stage(std::size_t stage) const {
    for (std::size_t position = bounds[stage]; position < bounds[stage + 1]; ++position)
      dispatch(nodes[position]);
  }

  std::vector<Node> nodes;
  std::vector<Cut> cuts;
  std::vector<std::size_t> bounds{0};  // The positions where the stages begin and end.
  std::unordered_map<const Storage*, std::shared_ptr<Storage>> storages;
};

}  // namespace

StagedCapture split_at_cuts(const std::vector<Node>& nodes, const std::vector<Cut>& cuts) {
  StagedCapture staged;
  if (cuts.empty()) {
    staged.stages.push_back({nodes});
    return staged;
  }
  Recording unused;
  const RecordingScope without_memory(&unused);
  RenamedCapture capture(nodes, cuts);
  // These come first, or a counter that starts from a constant would be taken for one.
  for (const Cut& cut : capture.cuts) {
    if (!cut.region) continue;
    make_persistent(cut.region->predicate);
    std::ranges::for_each(cut.region->carried, make_persistent);
  }
  staged.stages = split_at(capture.nodes, capture.bounds);
  staged.cuts = std::move(capture.cuts);
  for (const auto& [original, storage] : capture.storages) {
    if (storage->state() != Storage::State::ready) continue;
    storage->allocate();
    staged.shared_bytes += storage->bytes();
  }
  return staged;
}

void dispatch_with_cuts(const std::vector<Node>& nodes, const std::vector<Cut>& cuts) {
  if (!cuts.empty()) forbid_differentiated_region("replay");
  RenamedCapture capture(nodes, cuts);
  Recording* const recording = current_recording();
  if (!recording) {
    return run_stages(capture.cuts, [&](std::size_t stage) { capture.dispatch_stage(stage); });
  }

  const std::size_t earlier_stages = recording->cuts.size();
  capture.dispatch_stage(0);
  for (std::size_t i = 0; i < cuts.size(); ++i) {
    Cut& cut = recording->cuts.emplace_back(std::move(capture.cuts[i]));
    cut.position = recording->nodes.size();
    if (cut.region) {
      cut.region->else_stage += earlier_stages;
      cut.region->end_stage += earlier_stages;
    }
    capture.dispatch_stage(i + 1);
  }
}

}  // namespace tenon::core
