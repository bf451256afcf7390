#include "backends/cuda_plugin/runtime/stream.hpp"

#include <atomic>

namespace tenon::cuda {
namespace {

// Throws if a kernel has met a bad index, and clears the record, so that each fault is reported
// once.
void throw_if_raised(Fault& fault) {
  std::atomic_ref raised(fault.raised);
  if (raised.load() == 0 || raised.exchange(0) == 0) return;
  throw backend::index_failure(fault.label, fault.index, fault.size);
}

CUstream validated(Device& device, CUstream stream) {
  CUcontext context = nullptr;
  if (driver().cuStreamGetCtx(stream, &context) != CUDA_SUCCESS ||
      context != device.context().handle()) {
    throw Failure(TENON_ERROR_INVALID_ARGUMENT,
                  "the handle is not a stream in this GPU's primary context");
  }
  return stream;
}

}  // namespace

Stream::Stream(Device& device)
    : device_(device),
      owned_(create_stream()),
      handle_(owned_.get()),
      fault_(device.create_fault()) {}

Stream::Stream(Device& device, CUstream borrowed)
    : device_(device), handle_(validated(device, borrowed)), fault_(device.create_fault()) {}

Stream::~Stream() {
  backend::guard(nullptr, [&] { device_.deferred().keep_for(handle_, fault_); });
}

void Stream::issue(const CommandList& commands) {
  if (commands.can_fault() && is_capturing(handle_)) device_.deferred().keep_for(handle_, fault_);
  // The host's graph keeps for good the kernels that it captures.
  if (!commands.awaiting().empty() && is_capturing(handle_))
    device_.jit().finish_compiling(commands);
  device_.launcher().issue(commands, commands.items(), handle_, fault_.get(), LaunchMode::kSerial);
  device_.jit().note_launches(commands);
}

void Stream::synchronize() {
  if (is_capturing(handle_)) {
    throw Failure(TENON_ERROR_CAPTURE,
                  "cannot wait for a stream while the program is capturing it as a CUDA graph");
  }
  check(driver().cuStreamSynchronize(handle_), "finish the work on the GPU");
  throw_if_raised(*fault_);
}

Event::Event(Stream& stream, bool timed)
    : device_(stream.device()),
      handle_(create_event(timed)),
      fault_(stream.fault()),
      is_captured_(is_capturing(stream.handle())) {
  check(driver().cuEventRecord(handle_.get(), stream.handle()), "record an event");
}

bool Event::is_done() const {
  const CUresult result = driver().cuEventQuery(handle_.get());
  if (result == CUDA_ERROR_NOT_READY) return false;
  check(result, "query an event");
  return true;
}

void Event::synchronize() const {
  check(driver().cuEventSynchronize(handle_.get()), "finish the work on the GPU");
  throw_if_raised(*fault_);
}

void Event::hold_up(Stream& stream) const {
  // The program's own capture cannot depend on work outside it, so that work must be over.
  if (!is_captured_ && is_capturing(stream.handle())) return synchronize();
  check(driver().cuStreamWaitEvent(stream.handle(), handle_.get(), 0), "wait for an event");
}

double Event::seconds_since(const Event& start) const {
  float milliseconds = 0;
  check(driver().cuEventElapsedTime(&milliseconds, start.handle_.get(), handle_.get()),
        "time two events");
  return milliseconds * 1e-3;
}

}  // namespace tenon::cuda
