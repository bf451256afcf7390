// What a runner passes from an output of one run to an input of the next.
#pragma once

#include <optional>
#include <span>

#include "core/model/network.hpp"
#include "core/model/outputs.hpp"

namespace tenon::core::onnx {

// A cache is state that the model only appends to. It lives at the start of a buffer whose capacity
// doubles, and is never copied otherwise. Other state takes turns between two tensors.
//
// Copies share memory, but a run changes nothing that an earlier copy can see. So a runner works on
// copies, and keeps them only if the whole run succeeds.
class CarriedState {
 public:
  // Whether the ports' names say that it is attention's, for which exporters have conventions.
  enum class Kind { any, keys_or_values };

  CarriedState(const Network& network, std::size_t output, std::size_t input, Kind kind);

  std::size_t output() const { return output_; }
  const Port& input() const { return *input_; }

  // The input's value for a run: `given` if that is defined, else the state, else zeros whose named
  // sizes are those of the other inputs. Nothing leaves the model its own default.
  std::optional<Value> start(const Tensor& given, std::span<const Port> ports,
                             std::span<const Tensor> inputs, Device& device);
  // Where the run may write the next state. Undefined if there is no such tensor yet.
  const Tensor& spare() const { return spare_; }
  const Tensor& memory() const { return memory_; }
  void finish(Value& next, OutputSeparator& separator, Device& device);

  // Whether the state is a cache of at least this length, or was left as it was by the last run.
  bool can_rewind(int64_t length) const { return growth_axis_ ? length <= length_ : !has_changed_; }
  // Throws, with the reason, unless it can.
  void check_rewind(int64_t length) const;
  void rewind(int64_t length) { length_ = length; }
  void reset();
  // From the next run on, a cache has room for at least this many positions. It outlasts a reset.
  void reserve(int64_t capacity) { reserved_ = capacity; }

 private:
  int axis_of(const Tensor& cache) const;
  Tensor zeros(std::span<const Port> ports, std::span<const Tensor> inputs, Device& device) const;
  void store_cache(const Tensor& contents, Device& device);

  const Port* input_;
  std::size_t output_;
  Kind kind_;
  // These may count from the end.
  std::optional<int64_t> length_axis_;  // Set if the model appends to it, even in a window.
  std::optional<int64_t> growth_axis_;  // The same, set only for a cache.
  // A short row leaves positions unwritten, which must not hold what the memory held before.
  bool has_ragged_rows_ = false;

  Tensor memory_;  // A cache's whole buffer, or the state itself. Undefined before the first run.
  Tensor spare_;
  int64_t length_ = 0;
  int64_t reserved_ = 0;
  bool has_changed_ = false;
};

}  // namespace tenon::core::onnx
