// Running a model with state that passes from run to run.
#pragma once

#include <tenon/c/runner.h>
#include <tenon/detail/handle.hpp>
#include <tenon/graph.hpp>
#include <tenon/integer.hpp>
#include <tenon/model.hpp>

#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

namespace tenon {

// The plans that one run went through, and the times of their kernels.
class Inspection {
 public:
  // Takes ownership.
  explicit Inspection(tenon_inspection* handle) : handle_(handle, tenon_inspection_release) {}

  std::string plan(PlanFormat format = PlanFormat::text) const {
    return detail::call_for_string(tenon_inspection_plan, handle_.get(),
                                   static_cast<tenon_plan_format>(format));
  }

  // A kernel in a loop has the sum of its trips.
  std::vector<KernelTime> times() const {
    const tenon_kernel_time* first = nullptr;
    const auto count = detail::call<std::size_t>(tenon_inspection_times, handle_.get(), &first);
    return detail::copy_times(first, count);
  }

 private:
  std::shared_ptr<tenon_inspection> handle_;
};

// One caller's memory and state. It shares the model's weights and plans. Calls from several
// threads take turns, except for cancel(). A run that throws leaves the state as it was.
class Runner {
 public:
  Runner() = default;
  // Takes over a handle of the C API's.
  explicit Runner(tenon_runner* owned) noexcept : handle_(owned) {}
  explicit Runner(const Model& model)
      : Runner(detail::call<tenon_runner*>(tenon_runner_create, model.handle())) {}

  // That output becomes this input of the next run, and runs leave out both. The state starts as
  // the input's default or as zeros, and a cache as empty. A run that names the input replaces it.
  void carry(const std::string& output, const std::string& input) const {
    check(tenon_runner_carry(handle(), output.c_str(), input.c_str()));
  }
  // The same for each pair such as "present.0.key" and "past_key_values.0.key".
  void carry_caches() const { check(tenon_runner_carry_caches(handle())); }

  // As Model::run, without the inputs and outputs that are carried.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs) const {
    return run_list(detail::list_of(inputs));
  }
  std::vector<Tensor> run(const NamedTensors& inputs) const {
    return run_list(detail::list_of(inputs));
  }
  // These two tell run({x, y}) from run({{"x", x}, {"y", y}}).
  std::vector<Tensor> run(std::initializer_list<Tensor> inputs) const {
    return run(std::vector<Tensor>(inputs));
  }
  std::vector<Tensor> run(std::initializer_list<NamedTensors::value_type> inputs) const {
    return run(NamedTensors(inputs));
  }

  // Writes outputs to the targets, which have their types and shapes, and drops the others.
  void run_into(const NamedTensors& inputs, const NamedTensors& targets) const {
    const std::vector<tenon_named_tensor> given = detail::list_of(inputs);
    const std::vector<tenon_named_tensor> wanted = detail::list_of(targets);
    check(
        tenon_runner_run_into(handle(), given.data(), given.size(), wanted.data(), wanted.size()));
  }

  // Runs once, a kernel at a time, and waits.
  Inspection inspect(const NamedTensors& inputs) const {
    const std::vector<tenon_named_tensor> given = detail::list_of(inputs);
    return Inspection(detail::call<tenon_inspection*>(tenon_runner_inspect, handle(), given.data(),
                                                      given.size()));
  }

  // Keeps the first `length` positions of each carried cache.
  void rewind(Integer length) const { check(tenon_runner_rewind(handle(), length)); }
  // Forgets the state, and a cancellation that no run has met.
  void reset() const { check(tenon_runner_reset(handle())); }
  // Has the run in progress, or else the next, throw ErrorCode::cancelled. Any thread may call it.
  void cancel() const { check(tenon_runner_cancel(handle())); }

  tenon_runner* handle() const noexcept { return handle_.get(); }

 private:
  std::vector<Tensor> run_list(const std::vector<tenon_named_tensor>& inputs) const {
    const auto count = detail::call<std::size_t>(tenon_runner_output_count, handle());
    return detail::call_for_tensors(count, tenon_runner_run, handle(), inputs.data(),
                                    inputs.size());
  }

  detail::Handle<tenon_runner, tenon_runner_retain, tenon_runner_release> handle_;
};

}  // namespace tenon
