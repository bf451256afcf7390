// Streams and events. Every call needs the device's context to be current.
#pragma once

#include <memory>

#include "backends/cuda_plugin/runtime/device.hpp"

namespace tenon::cuda {

class Stream {
 public:
  explicit Stream(Device& device);
  Stream(Device& device, CUstream borrowed);
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  Device& device() const { return device_; }
  CUstream handle() const { return handle_; }
  const std::shared_ptr<Fault>& fault() const { return fault_; }

  void issue(const CommandList& commands);
  void synchronize();

 private:
  Device& device_;
  Owned<CUstream> owned_;
  CUstream handle_;
  std::shared_ptr<Fault> fault_;
};

// Marks the work that was in a stream when it was made.
class Event {
 public:
  Event(Stream& stream, bool timed);

  Device& device() const { return device_; }

  bool is_done() const;
  void synchronize() const;
  void hold_up(Stream& stream) const;
  double seconds_since(const Event& start) const;

 private:
  Device& device_;
  Owned<CUevent> handle_;
  std::shared_ptr<Fault> fault_;
  bool is_captured_;
};

}  // namespace tenon::cuda
