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

void Executable::load(const Plan& plan, std::uint64_t flags) {
  unload();
  launches_handle_ = device_->backend().executable_create && !plan.nodes.empty();
  if (launches_handle_) {
    create_or_update(plan, flags);
  } else {
    nodes_ = plan.nodes;
  }
  is_loaded_ = true;
}

void Executable::create_or_update(const Plan& plan, std::uint64_t flags) {
  const tenon_backend& backend = device_->backend();
  const BackendNodes nodes(plan);
  if (handle_) {
    return call_backend(backend.executable_update, handle_.get(), nodes.data(), nodes.count(),
                        flags);
  }
  tenon_backend_executable* made = nullptr;
  call_backend(backend.executable_create, device_->handle(), nodes.data(), nodes.count(), flags,
               &made);
  handle_.reset(made, backend.executable_destroy);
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
