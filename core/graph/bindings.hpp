// A graph's inputs and outputs: the storages that the program can see, change and replace.
#pragma once

#include <memory>
#include <vector>

#include "core/node/node.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {

class Bindings {
 public:
  // Finds them in the recorded nodes. These must stay where they are, as must any that are tracked.
  Bindings(std::vector<Node>& recorded, const std::vector<std::shared_ptr<Storage>>& outputs);

  // Has rebinding change these nodes too.
  void track(std::vector<Node>& nodes);

  void rebind(const Tensor& bound, const Tensor& replacement);

  // To be called around each replay.
  void before_launch(const std::shared_ptr<Stream>& stream) const;
  void after_launch(const Stream& stream) const;

  // Makes readable the outputs that no node writes, such as empty ones. A replay inside a capture
  // must call it, since the outer graph will not learn of them from the nodes.
  void release_untouched_outputs() const;

 private:
  struct Binding {
    std::shared_ptr<Storage> storage;
    ByteRange extent;       // All that the graph touches.
    bool is_input = false;  // Its values from before the replay are read.
    bool is_written = false;
    std::vector<Tensor*> views;

    // The tensor of the capture can name the binding even once it has been replaced.
    std::weak_ptr<Storage> first_storage;
    ByteRange first_extent;
  };

  void note_access(const Tensor& view, bool reads, bool writes);
  void refuse_aliases() const;
  Binding& find(const Tensor& bound);

  std::vector<Binding> bindings_;
  std::vector<std::shared_ptr<Storage>> untouched_outputs_;
};

}  // namespace tenon::core
