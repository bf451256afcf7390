// Content hashes of constants, made from how each is computed, so that plans can share them.
#pragma once

#include <unordered_map>

#include "core/node/node.hpp"

namespace tenon::core {

// 128 bits of hash: wide enough that collisions are not checked for.
__extension__ using Fingerprint = unsigned __int128;

// Equal for two nodes about which a backend would be asked the same, at any sizes.
Fingerprint query_fingerprint(const Node& node);

// Follows the contents of storages through a list of nodes.
class Fingerprints {
 public:
  // The node reads only what is frozen, or was written by nodes that have been added.
  void add(const Node& node);

  Fingerprint of(const Storage* written) const { return contents_.at(written); }

 private:
  std::unordered_map<const Storage*, Fingerprint> contents_;
};

}  // namespace tenon::core
