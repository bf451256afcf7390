/* Loops and branches that a tensor decides, eagerly or in a capture. Part of <tenon/tenon.h>.
 *
 * A predicate is one bool. A body gives its results by writing in place to tensors that were made
 * before it; a tensor that it makes has values only after it has run. Outside a capture the
 * predicate is read, and the bodies are called as C would call them. A capture calls each body once
 * to record it, and each replay decides anew, waiting for the device at every decision.
 *
 * A callback that fails returns the status of the call that failed it, and must not end the
 * capture. The loop or branch then fails too, and a capture keeps nothing of its bodies. */
#ifndef TENON_C_CONTROL_FLOW_H
#define TENON_C_CONTROL_FLOW_H

#include <tenon/c/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef tenon_status tenon_body(void* context);

/* Stores a predicate, which Tenon releases. A capture calls it before the body and after it. */
typedef tenon_status tenon_condition(void* context, tenon_tensor** predicate);

TENON_API tenon_status tenon_while_loop(tenon_condition* condition, tenon_body* body,
                                        void* context);

TENON_API tenon_status tenon_cond(const tenon_tensor* predicate, tenon_body* if_true,
                                  tenon_body* if_false, void* context);

#ifdef __cplusplus
}
#endif

#endif /* TENON_C_CONTROL_FLOW_H */
