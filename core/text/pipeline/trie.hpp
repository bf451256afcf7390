// A double-array trie from strings to ids: each byte of a look-up costs one access to memory.
#pragma once

#include <string_view>
#include <vector>

#include "core/text/pipeline/common.hpp"

namespace tenon::core::text::pipeline {

class Trie {
 public:
  struct Entry {
    std::string_view key;
    Id id;
  };
  struct Match {
    std::size_t size = 0;
    Id id = kNoId;
  };
  using Node = std::uint32_t;
  static constexpr Node kRoot = 0;
  static constexpr Node kNoNode = UINT32_MAX;

  // Of equal keys, the last counts.
  explicit Trie(std::vector<Entry> entries = {});

  // The node that the bytes lead to, or kNoNode, which `node` may be too.
  Node walk(std::string_view bytes, Node node = kRoot) const {
    for (std::size_t i = 0; i < bytes.size() && node != kNoNode; ++i) {
      node = child(node, bytes[i]);
    }
    return node;
  }

  Id id_at(Node node) const { return node == kNoNode ? kNoId : units_[node].id; }
  Id find(std::string_view key) const { return id_at(walk(key)); }

  // Calls visit(match) for each key that starts `text` and is not empty, shortest first. Below the
  // root, keys are taken without the bytes that lead to `node`.
  template <class Visit>
  void for_each_prefix(std::string_view text, Node node, const Visit& visit) const {
    for (std::size_t i = 0; i < text.size() && node != kNoNode; ++i) {
      node = child(node, text[i]);
      if (const Id id = id_at(node); id != kNoId) visit(Match{i + 1, id});
    }
  }

 private:
  class Builder;

  struct Unit {
    Node base = 0;          // The child for a byte is at base + byte...
    Node parent = kNoNode;  // ...if it names this node as its parent.
    Id id = kNoId;
  };

  Node child(Node node, char byte) const {
    const Node next = units_[node].base + static_cast<unsigned char>(byte);
    return units_[next].parent == node ? next : kNoNode;
  }

  std::vector<Unit> units_;
};

}  // namespace tenon::core::text::pipeline
