/* Gradients. Part of <tenon/tenon.h>.
 *
 * Begin a tape, compute a function of its variables, and end the tape with tenon_grad, tenon_vjp or
 * tenon_jvp. A tape notes the ops of the calling thread, which run or are captured as they would
 * without it. Tapes nest: the work of ending one is on the tapes around it. A tape must end in the
 * capture that it began in, if any. */
#ifndef TENON_C_AUTODIFF_H
#define TENON_C_AUTODIFF_H

#include <tenon/c/kernel.h>
#include <tenon/c/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Stores a variable for each of the floating `inputs`: a copy, for the function to use instead. */
TENON_API tenon_status tenon_tape_begin(const tenon_tensor* const* inputs, size_t count,
                                        tenon_tensor** variables);

/* Ends the thread's innermost tape, if any, and forgets it. */
TENON_API void tenon_tape_abort(void);

/* The next three end the innermost tape, even if they fail. `count` is the number of its variables.
 * Each result is a new tensor. */

/* The gradient of `value`, which has one element, with respect to each variable. */
TENON_API tenon_status tenon_grad(const tenon_tensor* value, tenon_tensor** gradients,
                                  size_t count);

/* Reverse mode: the gradient of the sum of each output times its cotangent, which has the output's
 * type, shape and device. An output whose cotangent is null takes no part. */
TENON_API tenon_status tenon_vjp(const tenon_tensor* const* outputs,
                                 const tenon_tensor* const* cotangents, size_t output_count,
                                 tenon_tensor** gradients, size_t count);

/* Forward mode: each output's derivative as each variable moves along its tangent, which has the
 * variable's type, shape and device. A variable whose tangent is null stays where it is. */
TENON_API tenon_status tenon_jvp(const tenon_tensor* const* tangents, size_t count,
                                 const tenon_tensor* const* outputs, tenon_tensor** derivatives,
                                 size_t output_count);

/* A copy that every tape takes for a constant. */
TENON_API tenon_status tenon_stop_gradient(const tenon_tensor* x, tenon_tensor** result);

/* A call of a registered op that a gradient has reached. It lives only for the rule's call, and the
 * rule must not write to its tensors. */
typedef struct tenon_gradient_call {
  uint32_t size;
  const tenon_tensor* const* inputs;
  const int32_t* is_wanted; /* For each input, whether its gradient is needed. */
  size_t input_count;
  const tenon_tensor* const* outputs;
  const tenon_tensor* const* cotangents; /* The gradient for each output; zeros if it has none. */
  size_t output_count;
  const tenon_attribute* attributes;
  size_t attribute_count;
} tenon_gradient_call;

/* Computes with Tenon's ops, and stores a gradient of each wanted input's shape. `gradients` has a
 * null for each input, and Tenon releases what is stored there. A rule that fails gives a status
 * and fills in the message. */
typedef tenon_status tenon_gradient_rule(void* context, const tenon_gradient_call* call,
                                         tenon_tensor** gradients, tenon_message* error);

/* Lets gradients pass through a registered op. An op can be given a rule once. The rule and its
 * context must last as long as the process. */
TENON_API tenon_status tenon_register_gradient(const char* name, tenon_gradient_rule* rule,
                                               void* context);

#ifdef __cplusplus
}
#endif

#endif /* TENON_C_AUTODIFF_H */
