#include "core/text/pipeline/trie.hpp"

#include <algorithm>
#include <span>

namespace tenon::core::text::pipeline {

class Trie::Builder {
 public:
  explicit Builder(std::vector<Unit>& units) : units_(units) { units_.resize(2 * kByteValues); }

  void build(std::span<const Entry> sorted) {
    pending_.push_back({kRoot, 0, sorted});
    while (!pending_.empty()) {
      const Subtree subtree = pending_.back();
      pending_.pop_back();
      expand(subtree);
    }
  }

 private:
  static constexpr Node kByteValues = 256;

  // The entries whose first `depth` bytes lead to the node.
  struct Subtree {
    Node node;
    std::size_t depth;
    std::span<const Entry> entries;
  };

  void expand(Subtree subtree) {
    auto& [node, depth, entries] = subtree;
    for (; !entries.empty() && entries[0].key.size() == depth; entries = entries.subspan(1)) {
      units_[node].id = entries[0].id;
    }
    if (entries.empty()) return;

    // Until there is a base, a child's node is its byte.
    const std::size_t first_child = pending_.size();
    while (!entries.empty()) {
      const char byte = entries[0].key[depth];
      std::size_t count = 1;
      while (count < entries.size() && entries[count].key[depth] == byte) {
        ++count;
      }
      pending_.push_back({static_cast<unsigned char>(byte), depth + 1, entries.first(count)});
      entries = entries.subspan(count);
    }
    const std::span children = std::span(pending_).subspan(first_child);
    const Node base = find_base(children);
    units_[node].base = base;
    for (Subtree& child : children) {
      child.node += base;
      units_[child.node].parent = node;
    }
    end_ = std::max(end_, children.back().node + 1);
    units_.resize(end_ + kByteValues);
  }

  // An only child fills the first gap. Siblings look only near the end, which bounds the search.
  Node find_base(std::span<const Subtree> children) {
    while (!is_free(first_free_)) {
      ++first_free_;
    }
    const Node start = children.size() == 1 ? first_free_ : std::max(first_free_, end_ - 128);
    for (Node base = start - children[0].node;; ++base) {
      const auto fits = [&](const Subtree& child) { return is_free(base + child.node); };
      if (std::ranges::all_of(children, fits)) return base;
    }
  }

  bool is_free(Node node) const { return units_[node].parent == kNoNode; }

  std::vector<Unit>& units_;
  std::vector<Subtree> pending_;
  Node first_free_ = kByteValues;  // Starting here keeps every base positive.
  Node end_ = kByteValues;         // Past the last unit in use.
};

Trie::Trie(std::vector<Entry> entries) {
  std::ranges::stable_sort(entries, {}, &Entry::key);
  Builder(units_).build(entries);
  units_.shrink_to_fit();
}

}  // namespace tenon::core::text::pipeline
