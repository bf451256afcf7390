#include <tenon/c/runner.h>

#include <memory>

#include "core/capi/model_support.hpp"
#include "core/model/runner.hpp"

using namespace tenon::core;

struct tenon_runner : Handle<std::shared_ptr<onnx::Runner>> {};

struct tenon_inspection {
  Inspection inspection;
  std::vector<tenon_kernel_time> times;  // These point into the inspection.
};

namespace {

onnx::Runner& runner_from_c(const tenon_runner* runner) {
  return *required(runner, "the runner")->value;
}

}  // namespace

tenon_status tenon_runner_create(const tenon_model* model, tenon_runner** runner) {
  return produce_handle(runner,
                        [&] { return onnx::Runner::create(required(model, "the model")->value); });
}

tenon_status tenon_runner_retain(const tenon_runner* runner, tenon_runner** copy) {
  return retain(runner, copy);
}

void tenon_runner_release(tenon_runner* runner) {
  release(runner);
}

tenon_status tenon_runner_carry(const tenon_runner* runner, const char* output, const char* input) {
  return guarded([&] {
    runner_from_c(runner).carry(required(output, "the output's name"),
                                required(input, "the input's name"));
  });
}

tenon_status tenon_runner_carry_caches(const tenon_runner* runner) {
  return guarded([&] { runner_from_c(runner).carry_caches(); });
}

tenon_status tenon_runner_output_count(const tenon_runner* runner, size_t* count) {
  return produce(count, [&] { return runner_from_c(runner).output_count(); });
}

tenon_status tenon_runner_run(const tenon_runner* runner, const tenon_named_tensor* inputs,
                              size_t input_count, tenon_tensor** outputs, size_t output_count) {
  return guarded([&] {
    if (output_count > 0) required(outputs, "the list of outputs");
    store_handles(runner_from_c(runner).run(named_from_c(inputs, input_count), output_count),
                  outputs);
  });
}

tenon_status tenon_runner_run_into(const tenon_runner* runner, const tenon_named_tensor* inputs,
                                   size_t input_count, const tenon_named_tensor* targets,
                                   size_t target_count) {
  return guarded([&] {
    runner_from_c(runner).run_into(named_from_c(inputs, input_count),
                                   named_from_c(targets, target_count));
  });
}

tenon_status tenon_runner_rewind(const tenon_runner* runner, int64_t length) {
  return guarded([&] { runner_from_c(runner).rewind(length); });
}

tenon_status tenon_runner_reset(const tenon_runner* runner) {
  return guarded([&] { runner_from_c(runner).reset(); });
}

tenon_status tenon_runner_cancel(const tenon_runner* runner) {
  return guarded([&] { runner_from_c(runner).cancel(); });
}

tenon_status tenon_runner_inspect(const tenon_runner* runner, const tenon_named_tensor* inputs,
                                  size_t input_count, tenon_inspection** inspection) {
  return produce(inspection, [&] {
    auto made = std::make_unique<tenon_inspection>();
    runner_from_c(runner).inspect(named_from_c(inputs, input_count), made->inspection);
    made->times = made->inspection.times();
    return made.release();
  });
}

tenon_status tenon_inspection_plan(const tenon_inspection* inspection, tenon_plan_format format,
                                   char** text) {
  return produce(text, [&] {
    return new_string(required(inspection, "the inspection")->inspection.describe(format));
  });
}

tenon_status tenon_inspection_times(const tenon_inspection* inspection,
                                    const tenon_kernel_time** times, size_t* count) {
  return produce(count, [&] {
    const std::vector<tenon_kernel_time>& all = required(inspection, "the inspection")->times;
    *required(times, "the pointer for the times") = all.data();
    return all.size();
  });
}

void tenon_inspection_release(tenon_inspection* inspection) {
  delete inspection;
}
