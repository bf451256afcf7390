#include "core/ops/recent_calls.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <utility>
#include <vector>

#include "core/node/backend_node.hpp"
#include "core/node/needs.hpp"
#include "core/node/recording.hpp"
#include "core/runtime/range.hpp"
#include "core/support/thread_state.hpp"

namespace tenon::core {
namespace {

// The first argument that starts where `x` does. Equal views are loaded only once.
std::size_t first_at_start_of(const Tensor& x, std::span<const Argument> arguments) {
  const auto starts_there = [&](const Argument& argument) {
    const Tensor* other = argument.tensor();
    return other && other->storage == x.storage && other->offset == x.offset;
  };
  return std::ranges::find_if(arguments, starts_there) - arguments.begin();
}

std::uint64_t bits_of(const Scalar& number) {
  return is_floating(number.dtype()) ? std::bit_cast<std::uint64_t>(number.real())
                                     : number.integer();
}

// The cache key of one argument: all that the node depends on, which leaves out its address.
class ArgumentKey {
 public:
  ArgumentKey(const Argument& argument, std::span<const Argument> all) {
    if (const Tensor* x = argument.tensor()) {
      device_ = &x->device();
      dtype_ = x->dtype;
      shape_ = x->shape;
      strides_ = x->strides;
      detail_ = first_at_start_of(*x, all);
    } else {
      dtype_ = argument.number().dtype();
      detail_ = bits_of(argument.number());
    }
  }

  bool fits(const Argument& argument, std::span<const Argument> all) const {
    const Tensor* x = argument.tensor();
    if (!x) {
      return !device_ && dtype_ == argument.number().dtype() &&
             detail_ == bits_of(argument.number());
    }
    return device_ == &x->device() && dtype_ == x->dtype && shape_ == x->shape &&
           strides_ == x->strides && detail_ == first_at_start_of(*x, all);
  }

 private:
  const Device* device_ = nullptr;  // Null for a number.
  DType dtype_;
  Shape shape_;
  Shape strides_;
  std::uint64_t detail_;
};

class RecentCall {
 public:
  // `node` has its dimensions merged, and `result` is its output from before that.
  RecentCall(tenon_function function, std::span<const Argument> arguments, Tensor result, Node node)
      : function_(function),
        device_(result.device()),
        bytes_(result.storage->bytes()),
        result_(std::move(result)),
        node_(std::move(node)),
        spelt_(node_) {
    for (const Argument& argument : arguments)
      keys_.emplace_back(argument, arguments);
    for (const Tensor& input : node_.inputs)
      sources_.push_back(first_at_start_of(input, arguments));
    result_.storage.reset();
    for_each_operand(node_, [](Tensor& operand) { operand.storage.reset(); });
  }

  bool fits(tenon_function function, std::span<const Argument> arguments) const {
    if (function != function_ || arguments.size() != keys_.size()) return false;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (!keys_[i].fits(arguments[i], arguments)) return false;
    }
    return true;
  }

  Tensor repeat(std::span<const Argument> arguments) {
    const Range range(node_.label.c_str());
    const std::shared_ptr<Stream>& stream = current_stream(device_);
    for (std::size_t i = 0; i < sources_.size(); ++i) {
      const Tensor& input = *arguments[sources_[i]].tensor();
      input.storage->require_ready(node_.label);
      input.storage->use_on(stream);
      spelt_.set_address(i, input.data());
    }
    Tensor result = result_;
    result.storage = new_storage(device_, bytes_);
    spelt_.set_address(sources_.size(), result.data());
    call_backend(device_.backend().launch, device_.handle(), stream->handle(), spelt_.get());
    return result;
  }

 private:
  tenon_function function_;
  std::vector<ArgumentKey> keys_;
  std::vector<std::size_t> sources_;  // The argument behind each of the node's inputs.
  Device& device_;
  std::uint64_t bytes_;
  // These two hold no storage.
  Tensor result_;
  Node node_;
  BackendNode spelt_;
};

constexpr int kPlaceBits = 6;

struct RecentCalls {
  std::array<std::unique_ptr<RecentCall>, 1 << kPlaceBits> places;
};

std::unique_ptr<RecentCall>& place_for(tenon_function function,
                                       std::span<const Argument> arguments) {
  constexpr std::uint64_t kMixer = 0x9e3779b97f4a7c15;
  std::uint64_t hash = function * kMixer;
  for (const Argument& argument : arguments) {
    const Tensor* x = argument.tensor();
    hash = (hash + (x ? x->numel().hint() + x->dtype : bits_of(argument.number()))) * kMixer;
  }
  return thread_state<RecentCalls>().places[hash >> (64 - kPlaceBits)];
}

bool needs_nothing_more(const Node& node) {
  const Needs needs(node);
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (needs.input(i).packed_format != 0) return false;
  }
  return needs.are_met() && needs.workspace_bytes() == 0;
}

}  // namespace

Tensor repeat_recent_call(tenon_function function, std::span<const Argument> arguments) {
  RecentCall* const call = place_for(function, arguments).get();
  return call && call->fits(function, arguments) ? call->repeat(arguments) : Tensor();
}

void remember_call(tenon_function function, std::span<const Argument> arguments, Node node) {
  Tensor result = node.outputs.front();
  if (result.numel() == 0) return;
  merge_dims(node);
  if (!needs_nothing_more(node)) return;
  place_for(function, arguments) =
      std::make_unique<RecentCall>(function, arguments, std::move(result), std::move(node));
}

}  // namespace tenon::core
