#include "core/graph/executable.hpp"

#include <deque>

#include "core/node/backend_node.hpp"

namespace tenon::core {
namespace {

class BackendNodes {
 public:
  explicit BackendNodes(const Plan& plan) {
    for (std::size_t i = 0; i < plan.nodes.size(); ++i)
      pointers_.push_back(nodes_.emplace_back(plan.nodes[i], plan.dependencies[i]).get());
  }

  const tenon_node* const* data() const { return pointers_.data(); }
  std::int32_t count() const { return static_cast<std::int32_t>(pointers_.size()); }

 private:
  std::deque<BackendNode> nodes_;
  std::vector<const tenon_node*> pointers_;
};

}  // namespace

Executable::Executable(Device& device, const Plan& plan, SpareExecutable spare)
    : device_(device), plan_(plan) {
  const tenon_backend& backend = device.backend();
  if (!backend.executable_create || plan.nodes.empty()) return;
  if (spare) {
    handle_ = std::move(spare);
    update();
    return;
  }
  const BackendNodes nodes(plan);
  tenon_backend_executable* made = nullptr;
  call_backend(backend.executable_create, device.handle(), nodes.data(), nodes.count(), &made);
  handle_.reset(made, backend.executable_destroy);
}

void Executable::update() {
  const BackendNodes nodes(plan_);
  call_backend(device_.backend().executable_update, handle_.get(), nodes.data(), nodes.count());
  is_stale_ = false;
}

void Executable::launch(const Stream& stream) {
  const tenon_backend& backend = device_.backend();
  if (!handle_) {
    for (const Node& node : plan_.nodes)
      call_backend(backend.launch, device_.handle(), stream.handle(), BackendNode(node).get());
    return;
  }
  if (is_stale_) update();
  call_backend(backend.executable_launch, handle_.get(), stream.handle());
}

}  // namespace tenon::core
