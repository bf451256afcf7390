// A heap that fails when told to. Linking it replaces malloc and operator new.
#pragma once

namespace tenon::test {

enum class Shortage { passing, lasting };

// While this lives, the calling thread's allocation after the next `successes` fails. In a lasting
// shortage all later ones do too. The stand-in's own are spared, and not counted.
class FailingHeap {
 public:
  FailingHeap(long successes, Shortage shortage);
  FailingHeap(const FailingHeap&) = delete;
  FailingHeap& operator=(const FailingHeap&) = delete;
  ~FailingHeap();

  bool has_failed() const { return has_failed_; }
  bool fails_now();

 private:
  long successes_left_;
  Shortage shortage_;
  bool has_failed_ = false;
};

// Has the calling thread's malloc ask `heap`, or nobody if that is null. Each system has a file for
// it.
void attach_to_malloc(FailingHeap* heap);

// From operator new, and not yet deleted.
long live_objects();

}  // namespace tenon::test
