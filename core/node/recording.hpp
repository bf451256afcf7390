// Collecting nodes instead of running them. All of this is per thread.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/node/node.hpp"

namespace tenon::core {

// The nodes from `first` up to `end` run `count` times, which is at least once.
struct Repeat {
  std::size_t first;
  std::size_t end;
  Size count;
};

// A loop or a branch that a value on the device decides. It has whole stages of a capture: from the
// one after its own cut up to `end_stage`.
struct Region {
  Tensor predicate;  // A bool of rank 0, read before a branch and before each trip of a loop.
  bool is_loop = false;
  std::size_t else_stage = 0;  // Those from here on run if the predicate is false.
  std::size_t end_stage = 0;
  // What it writes that was made before it, and so is no result of the nodes alone.
  std::vector<Tensor> carried;
};

// Cut i ends stage i of a capture and begins stage i + 1, at the node with this position.
struct Cut {
  std::size_t position;
  std::optional<Region> region;  // The one that begins here.
};

// Stands between the ops and dispatch while a function is being differentiated.
class Observer {
 public:
  // Takes note of the node, and dispatches it.
  virtual void dispatch(Node node) = 0;
  // Whether the tensor's values may depend on what this or an outer observer differentiates by.
  virtual bool watches(const Tensor& tensor) const = 0;

 protected:
  ~Observer() = default;
};

struct Recording {
  // Forgets the nodes from this position on.
  void truncate(std::size_t node_count);

  std::vector<Node> nodes;
  // Only a program can hold counted loops. An inner one comes before the one around it.
  bool allows_repeats = false;
  std::vector<Repeat> repeats;
  std::vector<Cut> cuts;  // Only a capture has any.
  Tensor number_table;    // What iota() and as_tensor() take views of, once either has needed it.
  // The storages made meanwhile, which have no memory.
  std::vector<std::weak_ptr<Storage>> storages;
  Observer* observer = nullptr;
};

// Null while ops run eagerly.
Recording* current_recording();
void set_current_recording(Recording* recording);

// The innermost observer of the current recording, or of eager ops if there is no recording. So it
// does not see the nodes that legalising or an inner capture records. Null if there is none.
Observer*& current_observer();

inline bool is_differentiating() {
  return current_observer() != nullptr;
}

class RecordingScope {
 public:
  explicit RecordingScope(Recording* recording) { set_current_recording(recording); }
  RecordingScope(const RecordingScope&) = delete;
  RecordingScope& operator=(const RecordingScope&) = delete;
  ~RecordingScope() { set_current_recording(outer_); }

 private:
  Recording* outer_ = current_recording();
};

// Runs ops eagerly for a scope, even in the middle of a capture.
class PauseRecording : RecordingScope {
 public:
  PauseRecording() : RecordingScope(nullptr) {}
};

// The nodes that `body` would have run.
template <class Body>
std::vector<Node> record(Body&& body) {
  Recording recording;
  const RecordingScope scope(&recording);
  std::forward<Body>(body)();
  return std::move(recording.nodes);
}

// For calls that read values or wait on the host.
void forbid_during_capture(std::string_view call);

// For calls whose work does not pass through dispatch.
void forbid_while_differentiating(std::string_view call);

// The precision that recorded nodes are marked with.
Precision current_precision();

class PrecisionScope {
 public:
  explicit PrecisionScope(Precision precision);
  PrecisionScope(const PrecisionScope&) = delete;
  PrecisionScope& operator=(const PrecisionScope&) = delete;
  ~PrecisionScope();

 private:
  Precision outer_;
};

// Says whose work the ops of a scope are, such as "Gather node 'embed'". The innermost scope
// counts. The text is made only when a node asks for it, which few do.
class OriginScope {
 public:
  explicit OriginScope(std::function<std::string()> describe);
  OriginScope(const OriginScope&) = delete;
  OriginScope& operator=(const OriginScope&) = delete;
  ~OriginScope();

  // The label for a node that can fail long after its op has returned: the origin, or else `op`.
  static std::string label_for(std::string_view op);

 private:
  std::function<std::string()> describe_;
  const OriginScope* outer_;
};

// Keeps a recorded tensor from being a temporary, so that the optimiser leaves its contents as the
// nodes wrote them. It still has no memory: a program's runner supplies that.
inline void make_persistent(const Tensor& tensor) {
  tensor.storage->mark_ready();
}

// Has memory at once if ops run eagerly, and otherwise joins the recording.
std::shared_ptr<Storage> new_storage(Device& device, Size bytes);

// A row-major tensor that has no memory and belongs to no recording, for rewriting nodes.
Tensor temporary(const Shape& shape, DType dtype, Device& device);

}  // namespace tenon::core
