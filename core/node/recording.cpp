#include "core/node/recording.hpp"

#include "core/support/error.hpp"

namespace tenon::core {
namespace {

thread_local Recording* active_recording = nullptr;
thread_local Observer* eager_observer = nullptr;
thread_local Precision active_precision = Precision::exact;
thread_local const OriginScope* active_origin = nullptr;

}  // namespace

void Recording::truncate(std::size_t node_count) {
  nodes.resize(node_count);
  std::erase_if(repeats, [&](const Repeat& repeat) { return repeat.end > node_count; });
  number_table = {};
}

Recording* current_recording() {
  return active_recording;
}

void set_current_recording(Recording* recording) {
  active_recording = recording;
}

Observer*& current_observer() {
  return active_recording ? active_recording->observer : eager_observer;
}

void forbid_during_capture(std::string_view call) {
  if (!active_recording) return;
  fail(TENON_ERROR_CAPTURE, call,
       ": not allowed during a capture, which records work and runs none of it");
}

void forbid_while_differentiating(std::string_view call) {
  if (!is_differentiating()) return;
  fail(TENON_ERROR_UNSUPPORTED, call, ": not allowed in a function that is being differentiated");
}

Precision current_precision() {
  return active_precision;
}

PrecisionScope::PrecisionScope(Precision precision)
    : outer_(std::exchange(active_precision, precision)) {}

PrecisionScope::~PrecisionScope() {
  active_precision = outer_;
}

OriginScope::OriginScope(std::function<std::string()> describe)
    : describe_(std::move(describe)), outer_(std::exchange(active_origin, this)) {}

OriginScope::~OriginScope() {
  active_origin = outer_;
}

std::string OriginScope::label_for(std::string_view op) {
  return active_origin ? active_origin->describe_() : std::string(op);
}

std::shared_ptr<Storage> new_storage(Device& device, Size bytes) {
  auto storage = std::make_shared<Storage>(device, bytes);
  if (active_recording) {
    active_recording->storages.push_back(storage);
  } else {
    storage->allocate();
  }
  return storage;
}

Tensor temporary(const Shape& shape, DType dtype, Device& device) {
  auto storage = std::make_shared<Storage>(device, shape.product() * dtype_size(dtype));
  return {std::move(storage), dtype, shape, row_major_strides(shape)};
}

}  // namespace tenon::core
