/* Running a model with state that passes from run to run. Part of <tenon/tenon.h>. */
#ifndef TENON_C_RUNNER_H
#define TENON_C_RUNNER_H

#include <tenon/c/graph.h>
#include <tenon/c/model.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One caller's memory and state. It retains the model, and shares its weights and plans. Calls from
 * several threads take turns, except for tenon_runner_cancel. It cannot run during a capture. */
typedef struct tenon_runner tenon_runner;

TENON_API tenon_status tenon_runner_create(const tenon_model* model, tenon_runner** runner);
TENON_API tenon_status tenon_runner_retain(const tenon_runner* runner, tenon_runner** copy);
TENON_API void tenon_runner_release(tenon_runner* runner);

/* That output becomes this input of the next run, and runs leave out both. The state starts as the
 * input's default or as zeros, and a cache as empty. A run that names the input replaces it. */
TENON_API tenon_status tenon_runner_carry(const tenon_runner* runner, const char* output,
                                          const char* input);

/* Carries each output named like "present.0.key" to "past_key_values.0.key" or "past.0.key". It is
 * an error if there is none. */
TENON_API tenon_status tenon_runner_carry_caches(const tenon_runner* runner);

/* Of the model's outputs that are not carried. */
TENON_API tenon_status tenon_runner_output_count(const tenon_runner* runner, size_t* count);

/* As tenon_model_run, where positions count the inputs and outputs that are not carried. A run that
 * returns an error leaves the state as it was. */
TENON_API tenon_status tenon_runner_run(const tenon_runner* runner,
                                        const tenon_named_tensor* inputs, size_t input_count,
                                        tenon_tensor** outputs, size_t output_count);

/* The same, but writes outputs to the targets and drops the others. A target has its output's type
 * and shape, any strides, and may be on the CPU. After an error its contents are undefined. */
TENON_API tenon_status tenon_runner_run_into(const tenon_runner* runner,
                                             const tenon_named_tensor* inputs, size_t input_count,
                                             const tenon_named_tensor* targets,
                                             size_t target_count);

/* Keeps the first `length` positions of each carried cache. State that the model replaces at each
 * run, rather than appends to, makes this an error. */
TENON_API tenon_status tenon_runner_rewind(const tenon_runner* runner, int64_t length);

/* Forgets the state, and a cancellation that no run has met. */
TENON_API tenon_status tenon_runner_reset(const tenon_runner* runner);

/* Has the run in progress, or else the next, stop with TENON_ERROR_CANCELLED. Returns at once. Work
 * that a GPU has been given still runs. */
TENON_API tenon_status tenon_runner_cancel(const tenon_runner* runner);

/* The plans that one run went through, and the times of their kernels. */
typedef struct tenon_inspection tenon_inspection;

/* Runs once, a kernel at a time, and waits. The state moves on as in any run. */
TENON_API tenon_status tenon_runner_inspect(const tenon_runner* runner,
                                            const tenon_named_tensor* inputs, size_t input_count,
                                            tenon_inspection** inspection);
TENON_API tenon_status tenon_inspection_plan(const tenon_inspection* inspection,
                                             tenon_plan_format format, char** text);
/* The list lasts as long as the inspection. A kernel in a loop has the sum of its trips. */
TENON_API tenon_status tenon_inspection_times(const tenon_inspection* inspection,
                                              const tenon_kernel_time** times, size_t* count);
TENON_API void tenon_inspection_release(tenon_inspection* inspection);

#ifdef __cplusplus
}
#endif

#endif /* TENON_C_RUNNER_H */
