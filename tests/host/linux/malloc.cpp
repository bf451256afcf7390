// Replaces malloc for the whole process.
#include <cerrno>
#include <cstddef>

#include "tests/host/failing_heap.hpp"

// The real malloc is the address sanitizer's if that is linked, and otherwise glibc's.
extern "C" [[gnu::weak]] void* __interceptor_malloc(std::size_t bytes);
extern "C" void* __libc_malloc(std::size_t bytes);

namespace {

thread_local tenon::test::FailingHeap* failing_heap = nullptr;

}  // namespace

void tenon::test::attach_to_malloc(FailingHeap* heap) {
  failing_heap = heap;
}

// It may be called before the sanitizer has started.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default"), gnu::no_sanitize_address]] void* malloc(
    std::size_t bytes) {
  if (failing_heap && failing_heap->fails_now()) {
    errno = ENOMEM;
    return nullptr;
  }
  return __interceptor_malloc ? __interceptor_malloc(bytes) : __libc_malloc(bytes);
}

// The leak checker knows the dynamic loader's memory by who calls malloc, which is now this file.
extern "C" [[gnu::visibility("default")]] const char* __lsan_default_suppressions() {
  return "leak:ld-linux";
}
