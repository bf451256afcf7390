// A few threads for slow work that nobody waits for. They start on demand, block every signal, and
// end when the queue is empty. At exit, jobs that have begun are finished and the rest are dropped.
// A fork waits for those that have begun.
#pragma once

#include <functional>

namespace tenon::cuda {

// Returns false, and drops the job, if the queue is full, no thread can be started, or the program
// is exiting. The job must not throw. Not for a forked child.
bool run_in_background(std::function<void()> job);

}  // namespace tenon::cuda
