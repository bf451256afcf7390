// The yardstick for work on the CPU that memory bounds: threads that only read.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <thread>
#include <vector>

#include <tenon/tenon.hpp>

namespace tenon::bench {

// Runs `work(thread)` on each of this many threads.
inline void on_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> others;
  for (int thread = 1; thread < count; ++thread) {
    others.emplace_back(work, thread);
  }
  work(0);
}

// One thread's share of a tensor's bytes.
inline std::span<char> share_of(const Tensor& tensor, int thread, int count) {
  const std::size_t size = tensor.nbytes() / count;
  return {static_cast<char*>(tensor.data()) + thread * size, size};
}

// Brings in every cache line, as several streams, which memory delivers faster than one.
inline void read_lines(std::span<const char> bytes) {
  constexpr std::size_t kLine = 64;
  constexpr std::size_t kStreams = 4;
  const std::size_t length = bytes.size() / kStreams;
  char all = 0;
  for (std::size_t i = 0; i < length; i += kLine) {
    for (std::size_t stream = 0; stream < kStreams; ++stream) {
      all |= bytes[stream * length + i];
    }
  }
  asm volatile("" : : "r"(all));
}

}  // namespace tenon::bench
