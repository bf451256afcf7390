// One caller's way to run a model: its own memory, and state that passes from run to run.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/carried_state.hpp"
#include "core/model/model.hpp"

namespace tenon::core::onnx {

// The input that a cache's output feeds. Exporters pair "present.0.key" with
// "past_key_values.0.key", and "present_0" with "past_0".
std::optional<std::size_t> find_past(std::span<const Port> inputs, const std::string& output);

// Thread-safe: calls take turns, except for cancel(). A run that fails leaves the state as it was.
class Runner final : public Cache {
 public:
  static std::shared_ptr<Runner> create(std::shared_ptr<Model> model);

  void carry(std::string_view output, std::string_view input);
  void carry_caches();
  // Of the outputs that are not carried.
  std::size_t output_count();

  // Positions count the inputs and outputs that are not carried.
  std::vector<Tensor> run(std::span<const GivenInput> inputs, std::size_t output_count);
  void inspect(std::span<const GivenInput> inputs, Inspection& inspection);
  void run_into(std::span<const GivenInput> inputs, std::span<const GivenInput> outputs);

  // Has each cache grow to this many positions at once, rather than by doubling.
  void reserve(int64_t capacity);
  bool can_rewind(int64_t length);
  void rewind(int64_t length);
  void reset();
  void cancel() { is_cancelled_ = true; }

  // Gives up the arena and the executables, unless a run is using them.
  void trim() override;

 private:
  class Run;

  explicit Runner(std::shared_ptr<Model> model);
  void add_state(std::size_t output, std::size_t input, CarriedState::Kind kind);
  void list_ports();
  std::vector<Tensor> match_targets(std::span<const GivenInput> outputs) const;
  std::vector<Tensor> execute(std::span<const GivenInput> given, std::span<const Tensor> targets,
                              Inspection* inspection);

  const std::shared_ptr<Model> model_;
  // Recursive, since a run's own allocations may ask for a trim.
  std::recursive_mutex mutex_;
  std::atomic<bool> is_cancelled_ = false;
  std::unique_ptr<Launcher> launcher_;  // Null during a run.
  std::shared_ptr<Stream> last_stream_;

  std::vector<CarriedState> states_;
  std::vector<Port>
      inputs_;  // The carried ones come last, in the order of the states, as optional.
  std::vector<std::size_t> outputs_;  // The positions in the model of those that are not carried.
};

}  // namespace tenon::core::onnx
