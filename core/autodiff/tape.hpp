// Notes the nodes that depend on some variables, and then walks back through them.
#pragma once

#include <deque>
#include <memory>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/autodiff/adjoint.hpp"
#include "core/autodiff/rules.hpp"
#include "core/node/recording.hpp"

namespace tenon::core::autodiff {

class ObserverScope {
 public:
  explicit ObserverScope(Observer* observer) : outer_(std::exchange(slot_, observer)) {}
  ObserverScope(const ObserverScope&) = delete;
  ObserverScope& operator=(const ObserverScope&) = delete;
  ~ObserverScope() { slot_ = outer_; }

 private:
  Observer*& slot_ = current_observer();
  Observer* outer_;
};

// A storage is active while its values may depend on a variable. The tape has an entry for each
// node that reads or writes such a storage, with the values that the node's rule will need. Before
// one of those is overwritten, the tape takes a copy.
//
// It passes nodes on to the observer that was current when it was made. Variables are added
// before the tape becomes current, and derivatives are taken after it has ceased to be.
class Tape final : public Observer {
 public:
  // Where an operand's gradient is kept. `adjoint` is null for one that is not active.
  struct Link {
    std::shared_ptr<Adjoint> adjoint;
    Tensor place;
  };

  // Gives a copy of x, to be used in its place.
  Tensor add_variable(const Tensor& x);
  std::size_t variable_count() const { return variables_.size(); }
  // A tensor without values, that has the variable's type, shape and device.
  const Tensor& outline(std::size_t variable) const { return variables_[variable].place; }

  Observer* outer() const { return outer_; }
  void dispatch(Node node) override;
  bool watches(const Tensor& tensor) const override;

  // The next two spend the tape. An undefined tensor stands for zeros, among the arguments and the
  // results. The results may share memory with anything.

  // For each variable, the gradient of the sum of the outputs times their cotangents.
  std::vector<Tensor> pull_back(std::span<const Tensor> outputs,
                                std::span<const Tensor> cotangents);
  // For each output, its derivative as the variables move along their tangents.
  std::vector<Tensor> push_forward(std::span<const Tensor> outputs,
                                   std::span<const Tensor> tangents);

 private:
  struct Entry {
    Node node;
    Rule rule;
    std::vector<Link> inputs;  // Empty if the node only overwrote active values with constants.
    std::vector<Link> outputs;
  };

  struct StorageState {
    std::weak_ptr<Storage> storage;    // Keeps its address from being reused, but not its memory.
    std::shared_ptr<Adjoint> adjoint;  // Null unless it is active.
    std::vector<Tensor*> saved;        // The views of it in `entries_` whose values are needed.
  };

  StorageState& state_of(const Tensor& tensor);
  Link link_to(const Tensor& tensor) const;
  void link_inputs(Entry& entry) const;
  static void save_inputs(Entry& entry);
  bool link_outputs(Entry& entry);
  void rescue_saved_values(const Tensor& target);
  static void step_back(const Entry& entry);

  Observer* outer_ = current_observer();
  std::vector<Link> variables_;
  std::deque<Entry> entries_;
  std::unordered_map<const Storage*, StorageState> storages_;
};

}  // namespace tenon::core::autodiff
