// Takes the calls to malloc of all that is linked into the program, through the linker's --wrap.
#include <pthread.h>
#include <windows.h>

#include <atomic>
#include <cerrno>
#include <utility>

#include "tests/host/failing_heap.hpp"

extern "C" void* __real_malloc(std::size_t bytes);
extern "C" void* __real___emutls_get_address(void* variable);
extern "C" int __real_pthread_mutex_lock(pthread_mutex_t* mutex);

namespace {

// Not thread_local, since MinGW allocates such a variable with malloc.
std::atomic<DWORD> failing_thread = 0;
tenon::test::FailingHeap* failing_heap = nullptr;

bool is_failing_thread() {
  return failing_thread == GetCurrentThreadId();
}

// Calls a function of MinGW's runtime that cannot survive a failed allocation.
template <class Function, class Argument>
auto call_spared(Function function, Argument argument) {
  if (!is_failing_thread()) return function(argument);
  tenon::test::FailingHeap* const heap = std::exchange(failing_heap, nullptr);
  const auto result = function(argument);
  failing_heap = heap;
  return result;
}

}  // namespace

void tenon::test::attach_to_malloc(FailingHeap* heap) {
  failing_thread = GetCurrentThreadId();
  failing_heap = heap;
}

extern "C" void* __wrap_malloc(std::size_t bytes) {
  if (is_failing_thread() && failing_heap && failing_heap->fails_now()) {
    errno = ENOMEM;
    return nullptr;
  }
  return __real_malloc(bytes);
}

// A thread's first use of a thread_local variable.
extern "C" void* __wrap___emutls_get_address(void* variable) {
  return call_spared(__real___emutls_get_address, variable);
}

// The first use of a mutex, such as the one that guards the C++ runtime's reserve for exceptions.
extern "C" int __wrap_pthread_mutex_lock(pthread_mutex_t* mutex) {
  return call_spared(__real_pthread_mutex_lock, mutex);
}
