// The work of a draft that depends on nothing but frozen tensors, and so runs at most once.
#pragma once

#include <memory>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/graph/fingerprint.hpp"
#include "core/node/recording.hpp"

namespace tenon::core {

// A result that only the graph itself can see, so that its layout and its very existence are the
// optimiser's to decide.
inline bool is_temporary(const Tensor& tensor) {
  return tensor.storage->state() == Storage::State::recorded;
}

// Adding a node computes nothing: a result is computed only if it is asked for.
class Constants {
 public:
  // The node reads only constants.
  void add(Node node);

  // The result of `body`, whose ops read only constants.
  template <class Body>
  Tensor derive(Body&& body) {
    Tensor result;
    for (Node& node : record([&] { result = std::forward<Body>(body)(); }))
      add(std::move(node));
    return result;
  }

  // Whether all the bools that `body` derives are true. Unlike `derive` this computes them, so the
  // process remembers the answer for later plans.
  template <class Body>
  bool holds(Body&& body) {
    return is_all_true(derive(std::forward<Body>(body)));
  }

  bool empty() const { return nodes_.empty(); }
  bool contains(const Tensor& tensor) const;
  // Whether a constant could be derived from this view without fixing a symbolic size.
  bool is_foldable(const Tensor& view) const { return contains(view) && !is_symbolic(view); }
  Fingerprint fingerprint(const Storage* recorded) const { return fingerprints_.of(recorded); }

  // Fills `result` with the contents of `recorded`. What lies on the way to them is freed again.
  // Later computations start from the result, so that a chain of constants takes linear time.
  void compute(const Storage* recorded, const std::shared_ptr<Storage>& result);

 private:
  bool is_all_true(const Tensor& bools) const;
  void evaluate(const Storage* recorded, const std::shared_ptr<Storage>& result) const;
  std::set<std::size_t> nodes_behind(const Storage* recorded) const;

  std::vector<Node> nodes_;
  std::unordered_map<const Storage*, std::vector<std::size_t>> writers_;
  std::unordered_map<const Storage*, std::shared_ptr<Storage>> computed_;
  Fingerprints fingerprints_;
};

}  // namespace tenon::core
