// The positions of a mask's true elements. Threads count those in pieces of the mask, and then
// write each piece's from where the earlier ones end. Both steps read eight elements as one word.
#include <algorithm>
#include <bit>
#include <climits>
#include <cstdint>
#include <cstring>
#include <numeric>

#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

class Compact {
 public:
  explicit Compact(const tenon_node& node)
      : mask_(data_of<const std::uint8_t>(node.inputs[0])),
        positions_(data_of<std::int64_t>(node.outputs[0])),
        count_(data_of<std::int64_t>(node.outputs[1])),
        room_(node.outputs[0].shape[0]),
        filler_(node.params.compact->filler),
        pieces_(Split::at_most(node.inputs[0].shape[0], kPiece, kWord)),
        ends_(static_cast<std::int64_t*>(node.workspace)) {}

  std::uint64_t workspace_bytes() const { return pieces_.parts() * sizeof(std::int64_t); }

  void run() const {
    const std::int64_t pieces = pieces_.parts();
    parallel_for(pieces, INT_MAX, [this](std::int64_t piece, int) { count_piece(piece); });
    std::partial_sum(ends_, ends_ + pieces, ends_);
    parallel_for(pieces, INT_MAX, [this](std::int64_t piece, int) { write_piece(piece); });
    *count_ = ends_[pieces - 1];
    std::fill(positions_ + std::min(*count_, room_), positions_ + room_, filler_);
  }

 private:
  static constexpr std::int64_t kPiece = 1 << 16;
  static constexpr std::int64_t kWord = sizeof(std::uint64_t);
  static constexpr std::uint64_t kOnes = 0x0101010101010101;

  // A byte of 1 or 0 for each element from `first` on. A true bool may hold any byte but 0.
  std::uint64_t flags_at(std::int64_t first, std::int64_t end) const {
    constexpr std::uint64_t kLowBits = 0x7f * kOnes;
    std::uint64_t word = 0;
    if (end - first >= kWord) {
      std::memcpy(&word, mask_ + first, kWord);
    } else {
      std::memcpy(&word, mask_ + first, end - first);
    }
    return (((word & kLowBits) + kLowBits) | word) >> (CHAR_BIT - 1) & kOnes;
  }

  void count_piece(std::int64_t piece) const {
    const std::int64_t end = pieces_.end(piece);
    std::int64_t count = 0;
    for (std::int64_t first = pieces_.begin(piece); first < end; first += kWord) {
      // The product's top byte is the sum of the flags.
      count += flags_at(first, end) * kOnes >> CHAR_BIT * (kWord - 1);
    }
    ends_[piece] = count;
  }

  void write_piece(std::int64_t piece) const {
    const std::int64_t end = pieces_.end(piece);
    const std::int64_t last = std::min(ends_[piece], room_);
    std::int64_t next = piece == 0 ? 0 : ends_[piece - 1];
    for (std::int64_t first = pieces_.begin(piece); first < end && next < last; first += kWord) {
      for (auto flags = flags_at(first, end); flags != 0 && next < last; flags &= flags - 1) {
        positions_[next++] = first + std::countr_zero(flags) / CHAR_BIT;
      }
    }
  }

  const std::uint8_t* mask_;
  std::int64_t* positions_;
  std::int64_t* count_;
  std::int64_t room_;
  std::int64_t filler_;
  Split pieces_;
  std::int64_t* ends_;  // For each piece, how many are true up to its end.
};

bool accept_compact(const tenon_node& node, tenon_needs& needs) {
  want_rows(node, needs);
  return true;
}

}  // namespace

const Family kCompact = {accept_compact, always<Compact>};

}  // namespace tenon::cpu
