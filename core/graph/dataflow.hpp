// Who writes and who reads each storage, kept up to date while passes rewrite the nodes.
#pragma once

#include <initializer_list>
#include <memory_resource>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/graph/draft.hpp"

namespace tenon::core {

// Nodes are known by their positions, which stay the same throughout a pass. A node that has been
// removed is an empty node until all passes have run.
class Dataflow {
 public:
  using Positions = std::pmr::vector<int>;  // Ascending, each once.

  // Tries to rewrite the node at a position, and says whether it did.
  using Rule = bool (*)(Dataflow& flow, int position);
  using Pass = void (*)(Dataflow& flow);

  // Runs passes in turn. They share one dataflow, which costs more to make than most passes do.
  static void run(Draft& draft, std::initializer_list<Pass> passes);

  // Applies the rule to each node in turn, again and again until it no longer applies there. Says
  // whether it ever did.
  bool rewrite(Rule rule);
  // The same, from the last node to the first.
  bool rewrite_backwards(Rule rule);

  int size() const { return static_cast<int>(draft_.nodes.size()); }
  Draft& draft() const { return draft_; }
  const Node& operator[](int position) const { return draft_.nodes[position]; }

  const Positions& readers(const Tensor& tensor) const { return uses_of(tensor).readers; }
  const Positions& writers(const Tensor& tensor) const { return uses_of(tensor).writers; }
  Positions users(const Tensor& tensor) const;  // Readers and writers together.

  // The node that alone, and before `reader`, makes the whole of a temporary and nothing else.
  std::optional<int> producer(const Tensor& tensor, int reader) const;

  // Whether a node strictly between the two positions writes to the tensor's storage.
  bool is_written_between(const Tensor& tensor, int first, int last) const;

  // Whether the node at `from` would find the same inputs at the later position `to`.
  bool can_delay(int from, int to) const;

  // Does nothing, and says so, unless the draft allows the node.
  bool try_replace(int position, Node node);
  void replace(int position, Node node);
  void remove(int position);
  // The node takes its place, after any that were inserted there before, when the pass ends. Until
  // then nothing knows what it reads and writes.
  void insert_before(int position, Node node);

 private:
  struct Uses {
    explicit Uses(std::pmr::memory_resource* memory) : readers(memory), writers(memory) {}

    Positions readers;
    Positions writers;
  };

  explicit Dataflow(Draft& draft);
  void index_nodes();
  void make_insertions();
  bool rewrite_at(int position, Rule rule);
  const Uses& uses_of(const Tensor& tensor) const;
  Uses& uses_to_change(const Tensor& tensor);
  void note_uses(int position);
  void forget_uses(int position);

  Draft& draft_;
  std::pmr::monotonic_buffer_resource memory_;  // For thousands of lists of one or two positions.
  std::pmr::unordered_map<const Storage*, Uses> uses_{&memory_};
  Uses unused_{&memory_};
  std::vector<std::pair<int, Node>> insertions_;
};

}  // namespace tenon::core
