#include "tests/host/failing_heap.hpp"

#include <atomic>
#include <cstdlib>
#include <new>

#include "tests/standin/controls.hpp"

namespace tenon::test {
namespace {

std::atomic<long> object_count = 0;

}  // namespace

FailingHeap::FailingHeap(long successes, Shortage shortage)
    : successes_left_(successes), shortage_(shortage) {
  standin::is_at_work();  // Its first call may allocate.
  attach_to_malloc(this);
}

FailingHeap::~FailingHeap() {
  attach_to_malloc(nullptr);
}

bool FailingHeap::fails_now() {
  if (standin::is_at_work()) return false;
  if (has_failed_) return shortage_ == Shortage::lasting;
  has_failed_ = successes_left_-- == 0;
  return has_failed_;
}

long live_objects() {
  return object_count;
}

}  // namespace tenon::test

void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  void* const memory = std::malloc(bytes);
  if (memory) ++tenon::test::object_count;
  return memory;
}

void* operator new(std::size_t bytes) {
  if (void* const memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept {
  if (memory) --tenon::test::object_count;
  std::free(memory);
}

void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  operator delete(memory);
}
