// How the megakernel's phases pass on their results.
//
// Each result has a mailbox of its own, which starts with all bits set. That is a NaN which is
// never posted, so an element is its own flag, and a reader polls the very data that it needs. No
// fence or barrier is involved: a result costs one store and one load through L2.
#pragma once

#include "backends/cuda_plugin/kernels/megakernel/phases.hpp"
#include "backends/cuda_plugin/kernels/quads.cuh"

namespace tenon::cuda::mega {

inline constexpr uint32_t kEmpty = 0xffffffff;

// One set serves every launch, since a launch uses it only while it holds all multiprocessors.
static __device__ uint4 mailboxes[kMailboxBytes / sizeof(uint4)];

// Has a value worked out here, while the thread would only wait, and not again where it is used.
__device__ inline void settle(float& value) {
  asm volatile("" : "+f"(value));
}

// A thread's place in a vector. Accesses to one that does not exist are predicated off, which costs
// less than a branch.
struct Cursor {
  Cursor() = default;
  __device__ Cursor(const Vector& vector, int index, bool exists)
      : bytes(exists ? vector.element_bytes() : 0) {
    const uint64_t base = vector.is_mailbox() ? reinterpret_cast<uint64_t>(mailboxes) : 0;
    address = base + vector.address() + int64_t{index} * bytes;
  }

  // Rounding to 16 bits gives every NaN a clear sign, and here so does a float32 that is all ones.
  template <class Element>
  __device__ void post(float value) const {
    const uint32_t wide = __float_as_uint(value) == kEmpty ? kEmpty >> 1 : __float_as_uint(value);
    asm volatile(
        "{ .reg .pred wide, narrow; setp.eq.s32 wide, %1, 4; setp.eq.s32 narrow, %1, 2;"
        "  @narrow st.relaxed.gpu.global.u16 [%0], %2;"
        "  @wide st.relaxed.gpu.global.b32 [%0], %3; }" ::"l"(address),
        "r"(bytes), "r"(pack_pair<Element>(value, 0)), "r"(wide));
  }

  uint64_t address;
  int bytes;  // Of an element, or 0 if there is none.
};

// A load of one element, as part of its aligned word. Loads of both widths to one register would
// each wait for the other.
struct ElementLoad {
  __device__ void start() {
    asm volatile("{ .reg .pred p; setp.ne.s32 p, %2, 0; @p ld.relaxed.gpu.global.b32 %0, [%1]; }"
                 : "+r"(word)
                 : "l"(cursor.address & ~uint64_t{3}), "r"(cursor.bytes));
  }

  __device__ uint32_t bits(bool is_wide) const {
    const uint32_t half = cursor.address % 4 == 0 ? 0x4410 : 0x4432;
    return __byte_perm(word, 0, is_wide ? 0x3210 : half);
  }

  template <class Visit>
  __device__ void for_each_word(bool is_wide, Visit visit) const {
    visit(bits(is_wide));
  }

  template <class Element>
  __device__ float decode(bool is_wide) const {
    return is_wide ? __uint_as_float(word) : unpack_pair<Element>(bits(is_wide)).x;
  }

  Cursor cursor{};
  uint32_t word = 0;
};

// A load of an aligned quad. Only one of float32 needs the second pair of words.
struct QuadLoad {
  __device__ void start() {
    asm volatile(
        "{ .reg .pred any, wide; setp.ne.s32 any, %5, 0; setp.eq.s32 wide, %5, 4;"
        "  @any ld.relaxed.gpu.global.v2.b32 {%0, %1}, [%4];"
        "  @wide ld.relaxed.gpu.global.v2.b32 {%2, %3}, [%4 + 8]; }"
        : "+r"(low.x), "+r"(low.y), "+r"(high.x), "+r"(high.y)
        : "l"(cursor.address), "r"(cursor.bytes));
  }

  template <class Visit>
  __device__ void for_each_word(bool /*is_wide*/, Visit visit) const {
    visit(low.x);
    visit(low.y);
    visit(high.x);
    visit(high.y);
  }

  template <class Element>
  __device__ Quad<float> decode(bool is_wide) const {
    const Quad<float> narrow = widen_quad<Element>(low);
    const auto choose = [&](uint32_t wide, float other) {
      return is_wide ? __uint_as_float(wide) : other;
    };
    return {choose(low.x, narrow[0]), choose(low.y, narrow[1]), choose(high.x, narrow[2]),
            choose(high.y, narrow[3])};
  }

  Cursor cursor{};
  uint2 low{}, high{};
};

inline constexpr int kNowhere = -1;

// A few elements or quads of one vector, whose 16-bit type is Element. They are all loaded at once,
// and a thread stalls only where it uses them. What does not exist reads as zeros.
template <class Element, class Load, int kCount>
class Fetch {
 public:
  Fetch() = default;

  // Starts to load from index(i), for each i, unless that is kNowhere.
  template <class Index>
  __device__ Fetch(const Vector& vector, Index index)
      : is_wide_(vector.element_bytes() == sizeof(float)), is_mailbox_(vector.is_mailbox()) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      loads_[i].cursor = Cursor(vector, index(i), index(i) != kNowhere);
      loads_[i].start();
    }
  }

  // Loads again and again, until all that the warp wants has been posted. Every lane must call it.
  __device__ void await() {
    while (__any_sync(kFullMask, lacks_any())) {
#pragma unroll
      for (Load& load : loads_) {
        load.start();
      }
    }
  }

  __device__ const Load& load(int i) const {
    return loads_[i];
  }
  __device__ auto operator[](int i) const {
    return loads_[i].template decode<Element>(is_wide_);
  }

 private:
  // Adding 1 to an element that is yet to be posted clears its sign.
  __device__ bool lacks_any() const {
    const uint32_t ones = is_wide_ ? 1 : 0x00010001;
    const uint32_t signs = is_wide_ ? 0x80000000 : 0x80008000;
    uint32_t cleared = 0;
#pragma unroll
    for (const Load& load : loads_) {
      load.for_each_word(is_wide_, [&](uint32_t word) { cleared |= word & ~(word + ones); });
    }
    return is_mailbox_ && (cleared & signs) != 0;
  }

  Load loads_[kCount];
  bool is_wide_ = false, is_mailbox_ = false;
};

// Where a thread's element of a phase's result goes.
template <class Element>
class ResultSlot {
 public:
  __device__ ResultSlot(const Phase& phase, int index, bool exists)
      : mailbox_(phase.mailbox, index, exists), output_(phase.output, index, exists) {
    asm volatile("" : "+l"(mailbox_.address), "+r"(mailbox_.bytes));  // As settle does.
  }

  __device__ void post(float value) const {
    mailbox_.post<Element>(value);
    output_.post<Element>(value);
  }

 private:
  Cursor mailbox_, output_;
};

}  // namespace tenon::cuda::mega
