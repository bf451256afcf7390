#include "core/graph/folding.hpp"

#include <algorithm>
#include <map>

#include "core/support/process_mutex.hpp"

namespace tenon::core {
namespace {

using LivingConstants = std::map<Fingerprint, std::weak_ptr<Storage>>;

// Never destroyed, so that graphs can be captured after main.
LivingConstants& living_constants() {
  static auto* const instance = new LivingConstants;
  return *instance;
}

// A constant that no graph has at the moment.
struct Missing {
  Fingerprint fingerprint;
  const Storage* recorded;
  std::shared_ptr<Storage> result;
};

// On the host, those of middling size share one block, since only a large one gets huge pages.
void allocate_results(const std::vector<Missing>& missing) {
  constexpr std::uint64_t kLeastBytes = 128 << 10;
  constexpr std::uint64_t kMostBytes = 16 << 20;
  constexpr std::uint64_t kAlignment = 64;
  std::vector<std::pair<Storage*, std::uint64_t>> places;
  std::uint64_t total = 0;
  for (const Missing& constant : missing) {
    Storage& result = *constant.result;
    if (result.device().is_host() && result.bytes() >= kLeastBytes && result.bytes() < kMostBytes) {
      places.emplace_back(&result, total);
      total += (result.bytes() + kAlignment - 1) / kAlignment * kAlignment;
    } else {
      result.allocate();
    }
  }
  if (places.empty()) return;
  const auto block = std::make_shared<Storage>(places.front().first->device(), total);
  block->allocate();
  for (const auto& [result, offset] : places)
    result->borrow(block->data() + offset, [block] {});
}

// While a weight is prepared it is resident in both forms, which adds least to the peak if the
// others are still to come. The rest keep their order, in which a chain of constants takes linear
// time.
void move_largest_to_front(std::vector<Missing>& missing) {
  const auto largest = std::ranges::max_element(
      missing, {}, [](const Missing& constant) { return constant.result->bytes(); });
  if (largest != missing.end()) std::rotate(missing.begin(), largest, largest + 1);
}

}  // namespace

void fold_constants(Draft& draft) {
  Constants& constants = draft.constants;
  if (constants.empty()) return;

  // Held throughout, or two threads that plan one model would each prepare its weights.
  const std::lock_guard lock(process_mutex(Shared::constants));
  LivingConstants& living = living_constants();
  std::erase_if(living, [](const auto& entry) { return entry.second.expired(); });

  std::vector<Missing> missing;
  std::map<Fingerprint, std::shared_ptr<Storage>> results;
  for (Node& node : draft.nodes) {
    for_each_input(node, [&](Tensor& input) {
      if (!is_temporary(input) || !constants.contains(input)) return;
      const Fingerprint fingerprint = constants.fingerprint(input.storage.get());
      std::shared_ptr<Storage>& result = results[fingerprint];
      if (!result) result = living[fingerprint].lock();
      if (!result) {
        result = std::make_shared<Storage>(input.device(), input.storage->bytes());
        missing.push_back({fingerprint, input.storage.get(), result});
      }
      input.storage = result;
    });
  }

  move_largest_to_front(missing);
  allocate_results(missing);
  for (const Missing& constant : missing) {
    constants.compute(constant.recorded, constant.result);
    constant.result->freeze();
    living[constant.fingerprint] = constant.result;
  }
}

}  // namespace tenon::core
