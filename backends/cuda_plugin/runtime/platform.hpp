// How the NVIDIA driver differs between operating systems. Each has a file for it.
#pragma once

namespace tenon::cuda {

extern const char* const kDriverLibrary;

// What a user can do about each failure.
struct Advice {
  const char* no_driver;
  const char* not_initialized;
  const char* system_call_failed;
  const char* not_ready;
  const char* unknown;
};

extern const Advice kAdvice;

// Whether the process is so near its end that the driver may be gone.
bool is_exiting();

// Makes is_exiting true before the exit handlers registered so far run.
void watch_for_exit();

// Call this before a worker first has the driver compile PTX.
void preload_ptx_compiler();

}  // namespace tenon::cuda
