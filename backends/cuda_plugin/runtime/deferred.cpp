#include "backends/cuda_plugin/runtime/deferred.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "backends/cuda_plugin/runtime/graphs.hpp"

namespace tenon::cuda {

void Deferred::keep_until(Owned<CUevent> event, Resource resource) {
  const std::lock_guard lock(mutex_);
  entries_.push_back({std::move(event), std::move(resource)});
}

void Deferred::keep_for(CUstream stream, Resource resource) {
  if (is_capturing(stream)) return keep_for_graph(stream, std::move(resource));
  Owned<CUevent> event = create_event();
  check(driver().cuEventRecord(event.get(), stream), "record an event");
  keep_until(std::move(event), std::move(resource));
}

void Deferred::keep_for_graph(CUstream stream, Resource resource) {
  struct Loan {
    Deferred* owner;
    Resource resource;
  };
  // The driver forbids CUDA calls in this callback, so it only queues the resource.
  const CUhostFn give_back = [](void* pointer) {
    const std::unique_ptr<Loan> loan(static_cast<Loan*>(pointer));
    loan->owner->keep_until(nullptr, std::move(loan->resource));
  };

  constexpr const char* kAction = "attach memory to the program's graph";
  CUgraph graph = captured_graph(stream);
  CUuserObject object = nullptr;
  check(driver().cuUserObjectCreate(&object, new Loan{this, std::move(resource)}, give_back, 1,
                                    CU_USER_OBJECT_NO_DESTRUCTOR_SYNC),
        kAction);
  check(driver().cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE), kAction);
}

void Deferred::collect() {
  std::vector<Entry> finished;  // Destroyed after the lock is released.
  const std::lock_guard lock(mutex_);
  const auto first_finished = std::partition(entries_.begin(), entries_.end(), [](Entry& entry) {
    return entry.event && driver().cuEventQuery(entry.event.get()) == CUDA_ERROR_NOT_READY;
  });
  std::move(first_finished, entries_.end(), std::back_inserter(finished));
  entries_.erase(first_finished, entries_.end());
}

}  // namespace tenon::cuda
