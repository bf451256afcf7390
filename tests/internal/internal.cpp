#include "tests/internal/internal.hpp"

#include <cmath>

#include "core/capi/support.hpp"
#include "core/graph/executable.hpp"
#include "core/node/needs.hpp"
#include "core/node/recording.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/indexing.hpp"
#include "core/runtime/stream.hpp"

namespace tenon::internal {
namespace {

core::Tensor in_core(const Tensor& tensor) {
  return core::optional_from_c(tensor.handle());
}

core::Device& in_core(Device device) {
  return core::from_c(device.handle());
}

// Turns the core's errors into the public ones.
void guarded(const std::function<void()>& body) {
  check(core::guarded(body));
}

}  // namespace

Tensor attend(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& mask,
              const Tensor& key_counts, bool causal) {
  const Tensor scores_mask =
      mask.defined() ? mask.expand({q.size(0), q.size(1), q.size(2), k.size(2)}) : Tensor();
  Tensor y = empty({q.size(0), q.size(1), q.size(2), v.size(3)}, {q.dtype(), q.device()});
  const tenon_attention_params params{1 / std::sqrt(q.size(3)), causal, TENON_ZERO_MASKED_ROWS};
  guarded([&] {
    core::dispatch({"attention",
                    params,
                    {in_core(q), in_core(k), in_core(v), in_core(scores_mask), in_core(key_counts)},
                    {in_core(y)}});
  });
  return y;
}

void append_at(const Tensor& target, int axis, const Tensor& start, const Tensor& x) {
  guarded([&] { core::append_at(in_core(target), axis, in_core(start), in_core(x)); });
}

std::shared_ptr<core::Plan> plan(Device device, const std::function<void()>& work) {
  std::shared_ptr<core::Plan> made;
  guarded([&] {
    made = std::make_shared<core::Plan>(in_core(device), core::record(work));
    made->arena->allocate();
  });
  return made;
}

void query(const core::Plan& plan) {
  for (const core::Node& node : plan.nodes) {
    const core::Needs needs(node);
  }
}

std::shared_ptr<core::Executable> executable(Device device) {
  return std::make_shared<core::Executable>(in_core(device));
}

void load(core::Executable& executable, const core::Plan& plan, bool is_transient) {
  guarded([&] { executable.load(plan, is_transient ? TENON_EXECUTABLE_TRANSIENT : 0); });
}

void launch(const core::Executable& executable, Device device) {
  guarded([&] { executable.launch(*core::current_stream(in_core(device))); });
}

}  // namespace tenon::internal
