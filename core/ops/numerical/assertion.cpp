#include "core/ops/numerical/assertion.hpp"

#include "core/node/recording.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/reduce.hpp"
#include "core/support/text.hpp"

namespace tenon::core {
namespace {

// A tensor from outside the recording, so that the optimiser cannot drop a node that writes it.
Tensor lasting_output(Device& device) {
  const PauseRecording pause;
  return empty({1}, TENON_INT64, device);
}

}  // namespace

// Every backend can report an index that is out of range, so the check is a gather from one
// element. throw_backend_error() knows it by its label, and words the error.
void assert_all(const Tensor& holds, std::string_view message) {
  if (holds.numel() == 0) return;
  const Tensor list = flatten(holds);
  const Tensor all_hold = reduce(TENON_REDUCE_ALL, list, {}, /*keepdim=*/true);
  const Tensor first_false = reduce(TENON_REDUCE_ARGMIN, list, {}, /*keepdim=*/true);
  const Tensor index = map("assertion", {all_hold, first_false}, TENON_INT64, [](Expressions in) {
    return choose(in[0], in[1].constant(0), in[1] + 1);
  });
  dispatch({concat(kAssertionLabel, message),
            tenon_gather_params{0},
            {index, index},
            {lasting_output(holds.device())}});
}

}  // namespace tenon::core
