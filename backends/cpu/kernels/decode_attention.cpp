// Attention for one query, as decoding a token needs, where the time goes on reading the cache. It
// is chosen when the rows of the keys and values have unit stride, and reads them where they lie.
//
// A task takes a span of one key head's cache for all the query heads that share it, so the cache
// comes from memory once. Each span has a softmax of its own, and the spans are merged at the end.
// Their length is fixed, so neither the threads nor the cache's capacity change a bit of the
// result.
#include <algorithm>
#include <numeric>

#include "backends/cpu/kernels/attention.hpp"
#include "backends/cpu/runtime/memory.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

template <class T>
class DecodeAttention {
 public:
  explicit DecodeAttention(const tenon_node& node)
      : given_(node),
        most_spans_(ceil_div(given_.keys, kSpanKeys)),
        workspace_(static_cast<T*>(node.workspace)) {}

  std::uint64_t workspace_bytes() const {
    return given_.batch * given_.heads * partials_size() * sizeof(T);
  }

  void run() const {
    std::int64_t spans = 0;
    for (std::int64_t entry = 0; entry < given_.batch; ++entry) {
      spans = std::max(spans, spans_of(entry));
    }
    const std::int64_t groups = given_.heads / given_.heads_per_key;
    const std::int64_t span_cost =
        std::min(given_.keys, kSpanKeys) * (given_.key_width + given_.value_width);
    parallel_ranges(given_.batch * groups * spans, span_cost,
                    [&](std::int64_t begin, std::int64_t end) {
                      for (std::int64_t task = begin; task < end; ++task) {
                        attend(task / spans / groups, task / spans % groups, task % spans);
                      }
                    });
    parallel_ranges(given_.batch * given_.heads, spans * given_.value_width,
                    [&](std::int64_t begin, std::int64_t end) {
                      for (std::int64_t row = begin; row < end; ++row) {
                        merge(row / given_.heads, row % given_.heads);
                      }
                    });
  }

 private:
  static constexpr std::int64_t kSpanKeys = 128;
  static constexpr std::int64_t kHeadsAtOnce = 8;
  // The heads take turns on this few keys, so that the next ones arrive from memory meanwhile.
  static constexpr std::int64_t kKeysPerTurn = 16;

  // What the spans leave for one query head, with an entry or a row for each.
  struct Partials {
    T* peaks;
    T* totals;
    T* sums;
  };

  // Some of the query heads that share a key head, and the keys of one span.
  struct Piece {
    std::int64_t entry, key_head;
    std::int64_t first_head, heads;
    std::int64_t span, keys;
  };

  using Scores = T[kHeadsAtOnce][kSpanKeys];

  std::int64_t partials_size() const { return most_spans_ * (2 + given_.value_width); }

  Partials partials_of(std::int64_t entry, std::int64_t head) const {
    T* const first = workspace_ + (entry * given_.heads + head) * partials_size();
    return {first, first + most_spans_, first + 2 * most_spans_};
  }

  std::int64_t spans_of(std::int64_t entry) const {
    return ceil_div(given_.keys_seen_by(entry, 0), kSpanKeys);
  }

  void attend(std::int64_t entry, std::int64_t key_head, std::int64_t span) const {
    const std::int64_t keys = std::min(given_.keys_seen_by(entry, 0) - span * kSpanKeys, kSpanKeys);
    if (keys <= 0) return;
    const Split heads = Split::at_most(given_.heads_per_key, kHeadsAtOnce);
    for (std::int64_t part = 0; part < heads.parts(); ++part) {
      const std::int64_t first_head = key_head * given_.heads_per_key + heads.begin(part);
      const Piece piece{entry, key_head, first_head, heads.size(part), span, keys};
      alignas(kCacheLine) Scores scores;
      score(piece, scores);
      blend(piece, scores);
    }
  }

  void prefetch_rows(Matrix<const T> rows, std::int64_t count, std::int64_t width) const {
    for (std::int64_t row = 0; row < count; ++row) {
      for (std::int64_t column = 0; column < width; column += kCacheLine / sizeof(T)) {
        prefetch_far(rows.data, (row * rows.row_stride + column) * sizeof(T));
      }
    }
  }

  // Computes the scores, and has the values of the same keys fetched.
  void score(const Piece& piece, Scores& scores) const {
    const Matrix<const T> k =
        given_.k.at(piece.entry, piece.key_head).from(piece.span * kSpanKeys, 0);
    const Matrix<const T> v =
        given_.v.at(piece.entry, piece.key_head).from(piece.span * kSpanKeys, 0);
    for (std::int64_t first = 0; first < piece.keys; first += kKeysPerTurn) {
      const std::int64_t count = std::min(kKeysPerTurn, piece.keys - first);
      prefetch_rows(v.from(first, 0), count, given_.value_width);
      for (std::int64_t head = 0; head < piece.heads; ++head) {
        routines<T>().dot_rows({given_.q.at(piece.entry, piece.first_head + head).data,
                                k.at(first, 0), k.row_stride, given_.key_width, count,
                                scores[head] + first});
      }
    }
  }

  // Turns the scores into weights, and leaves the span's partial results.
  void blend(const Piece& piece, Scores& scores) const {
    const Routines<T>& vector = routines<T>();
    const std::int64_t first_key = piece.span * kSpanKeys;
    const Matrix<const T> v = given_.v.at(piece.entry, piece.key_head).from(first_key, 0);
    for (std::int64_t i = 0; i < piece.heads; ++i) {
      const Matrix<const T> mask = given_.mask.at(piece.entry, piece.first_head + i);
      const T* const terms = mask.data != nullptr ? mask.at(0, first_key) : nullptr;
      const T peak = vector.scale_row(scores[i], given_.params.scale, terms, piece.keys);
      const Partials partials = partials_of(piece.entry, piece.first_head + i);
      partials.peaks[piece.span] = peak;
      partials.totals[piece.span] = vector.exponentiate(
          scores[i], scores[i], peak == kMinusInfinity<T> ? 0 : peak, piece.keys);
      vector.blend_rows({scores[i], v.data, v.row_stride, piece.keys, given_.value_width,
                         partials.sums + piece.span * given_.value_width});
    }
  }

  void merge(std::int64_t entry, std::int64_t head) const {
    const Routines<T>& vector = routines<T>();
    const std::int64_t spans = spans_of(entry);
    const Partials partials = partials_of(entry, head);
    T* const shares = partials.peaks;
    const T peak = vector.scale_row(shares, 1, nullptr, spans);
    vector.exponentiate(shares, shares, peak == kMinusInfinity<T> ? 0 : peak, spans);
    T* const y = given_.y.at(entry, head).data;
    vector.blend_rows({shares, partials.sums, given_.value_width, spans, given_.value_width, y});
    given_.finish(y, std::inner_product(shares, shares + spans, partials.totals, T(0)));
  }

  AttentionOperands<T> given_;
  std::int64_t most_spans_;
  T* workspace_;
};

}  // namespace

const Kernel& decode_attention_kernel(const tenon_node& node) {
  return by_float_type<DecodeAttention>(node);
}

}  // namespace tenon::cpu
