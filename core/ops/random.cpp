#include "core/ops/random.hpp"

#include <array>
#include <map>

#include "core/node/recording.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/runtime/registry.hpp"
#include "core/support/error.hpp"
#include "core/support/process_mutex.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

struct Defaults {
  std::uint64_t seed = 0;
  std::map<Device*, Generator> generators;
};

// Never destroyed, like the devices.
Defaults& defaults() {
  static auto* const instance = new Defaults;
  return *instance;
}

Tensor first_state(std::uint64_t seed, Device& device) {
  const std::array<std::uint64_t, 2> seed_and_draws = {seed, 0};
  return from_host(seed_and_draws.data(), {2}, TENON_UINT64, device);
}

void require_floating_type(std::string_view op, DType dtype) {
  if (!is_floating(dtype)) reject(op, "needs a floating type, not ", dtype_name(dtype));
}

}  // namespace

Generator::Generator(std::uint64_t seed, Device& device) : state_(first_state(seed, device)) {}

void Generator::reseed(std::uint64_t seed) const {
  copy(state_, first_state(seed, host_device()));
}

Tensor Generator::draw(const char* op, tenon_distribution distribution, const Shape& shape,
                       DType dtype) const {
  check_shape(op, shape);
  const Tensor values = empty({shape.product()}, dtype, device());
  dispatch({op, tenon_random_params{distribution}, {}, {values, state_}});
  return view(values, shape);
}

Tensor Generator::uniform(const Shape& shape, DType dtype) const {
  require_floating_type("rand", dtype);
  Tensor values = draw("rand", TENON_RANDOM_UNIFORM, shape, widened(dtype));
  if (!is_half(dtype)) return values;
  // Rounds down to the type's precision, since rounding to the nearest could give 1.
  const double steps = 1 << traits_of(dtype).digits;
  return map("rand", {values}, dtype,
             [&](Expressions in) { return compute(TENON_OP_FLOOR, in[0] * steps) / steps; });
}

Tensor Generator::normal(const Shape& shape, DType dtype) const {
  require_floating_type("randn", dtype);
  return to(draw("randn", TENON_RANDOM_NORMAL, shape, widened(dtype)), dtype);
}

Tensor Generator::integers(int64_t low, int64_t high, const Shape& shape, DType dtype) const {
  check_dtype("randint", dtype);
  if (low >= high) reject("randint", "no number is at least ", low, " and less than ", high);
  Scalar(low).converted("randint", dtype);
  Scalar(high - 1).converted("randint", dtype);

  const std::uint64_t range = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
  const Tensor bits = draw("randint", TENON_RANDOM_BITS, shape, TENON_UINT64);
  return map("randint", {bits}, dtype, [&](Expressions in) {
    const Expression steps =
        cast(compute(TENON_OP_FMOD, in[0], in[0].constant(range)), TENON_INT64);
    return steps + steps.constant(low);
  });
}

Generator default_generator(Device& device) {
  const std::lock_guard lock(process_mutex(Shared::generators));
  Defaults& all = defaults();
  const PauseRecording pause;
  return all.generators.try_emplace(&device, all.seed, device).first->second;
}

void reseed_default_generators(std::uint64_t seed) {
  forbid_during_capture("manual_seed");
  const std::lock_guard lock(process_mutex(Shared::generators));
  Defaults& all = defaults();
  all.seed = seed;
  for (const auto& [device, generator] : all.generators)
    generator.reseed(seed);
}

}  // namespace tenon::core
