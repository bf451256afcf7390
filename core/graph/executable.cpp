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

  std::span<const tenon_node* const> get() const { return pointers_; }

 private:
  std::deque<BackendNode> nodes_;
  std::vector<const tenon_node*> pointers_;
};

}  // namespace

void Executable::load(const Plan& plan, std::uint64_t flags) {
  if (device_->backend().executable_create && !plan.nodes.empty()) {
    return load(BackendNodes(plan).get(), flags);
  }
  unload();
  nodes_ = plan.nodes;
  launches_handle_ = false;
  is_loaded_ = true;
}

void Executable::load(std::span<const tenon_node* const> nodes, std::uint64_t flags) {
  unload();
  const tenon_backend& backend = device_->backend();
  const auto count = static_cast<std::int32_t>(nodes.size());
  if (handle_) {
    call_backend(backend.executable_update, handle_.get(), nodes.data(), count, flags);
  } else {
    tenon_backend_executable* made = nullptr;
    call_backend(backend.executable_create, device_->handle(), nodes.data(), count, flags, &made);
    handle_.reset(made, backend.executable_destroy);
  }
  launches_handle_ = true;
  is_loaded_ = true;
}

void Executable::launch(const Stream& stream) const {
  const tenon_backend& backend = device_->backend();
  if (launches_handle_) {
    return call_backend(backend.executable_launch, handle_.get(), stream.handle());
  }
  for (const Node& node : nodes_)
    call_backend(backend.launch, device_->handle(), stream.handle(), BackendNode(node).get());
}

}  // namespace tenon::core
