// Matches an attention phase: the nodes that prepare one token's heads and append them to caches,
// attention, and perhaps a conversion of its result.
//
// Exporters spell a rotation in several ways, and the nodes come in any order. So each half of the
// heads is traced back from its reader, through copies, negations, a sum of products and a
// normalisation, to the product before. The phase matches if that accounts for all of its nodes.
#include <array>
#include <climits>
#include <set>
#include <tuple>
#include <utility>

#include "backends/cuda_plugin/kernels/fault.hpp"
#include "backends/cuda_plugin/kernels/megakernel/ledger.hpp"
#include "backends/cuda_plugin/kernels/program_forms.hpp"

namespace tenon::cuda::mega {
namespace {

constexpr std::size_t kMostPreparingNodes = 12;

// Each query head reads its keys and values for itself. Past this many bytes in all, the ordinary
// kernel, which reads them once for a group of heads, is faster.
constexpr std::int64_t kMostCacheReads = 64 << 20;

// Where some half heads lie in a node's operands, when those are seen as rows.
struct Place {
  std::size_t node;
  std::int64_t rows, columns;  // Of each operand.
  std::int64_t row, column;

  bool operator==(const Place&) const = default;
};

// The first halves of some heads, or their second halves, as a node reads them.
struct Halves {
  PitchedRows rows;
  tenon_dtype dtype;
  std::size_t reader;
  bool is_negated = false;
  std::optional<Place> maker{};  // Empty if no node of the phase wrote them.

  bool has_values_of(const Halves& other) const {
    return are_same(rows, other.rows) && maker == other.maker;
  }
};

// One of the two products of a rotation.
struct Term {
  Halves values, table;
  bool is_negated;
};

struct TracedHeads {
  Vector source{};
  bool normalizes = false;
  float epsilon = 0;
  Vector norm_weight{};
  Rotation rotation{};
};

// Traces the heads of one operand, [1, heads, 1, D], among the nodes from `first` on.
class HeadTracer {
 public:
  HeadTracer(Ledger& ledger, std::size_t first, std::set<std::size_t>& traced_nodes,
             const tenon_operand& heads)
      : ledger_(ledger),
        first_(first),
        traced_nodes_(traced_nodes),
        heads_(heads),
        count_(heads.shape[1]),
        half_width_(heads.shape[3] / 2) {}

  TracedHeads trace(std::size_t reader) {
    const Place whole{reader, count_, 2 * half_width_, 0, 0};
    Place second = whole;
    second.column = half_width_;
    halves_ = {follow(heads_, whole), follow(heads_, second)};
    if (halves_[0].maker && node_at(*halves_[0].maker).kind == TENON_NODE_ELEMENTWISE) {
      undo_rotation();
    }
    if (halves_[0].maker) undo_normalization();

    if (!ledger_.has_match()) return {};
    const std::int64_t head_bytes = 2 * half_width_ * size_of(heads_.dtype);
    ledger_.require(are_whole_heads() && !halves_[0].maker && !halves_[1].maker &&
                    (count_ == 1 || halves_[0].rows.pitch == head_bytes));
    found_.source = ledger_.read({halves_[0].rows.data, count_ * head_bytes}, heads_.dtype, first_);
    return found_;
  }

 private:
  const tenon_node& node_at(const Place& place) const { return *ledger_.nodes()[place.node]; }

  Extent extent_of(const Halves& halves) const {
    return {halves.rows.data,
            (count_ - 1) * halves.rows.pitch + half_width_ * size_of(halves.dtype)};
  }

  bool are_whole_heads() const {
    const auto& [low, high] = halves_;
    return low.dtype == heads_.dtype && high.dtype == heads_.dtype && !low.is_negated &&
           !high.is_negated && low.rows.pitch == high.rows.pitch &&
           high.rows.data - low.rows.data == half_width_ * size_of(low.dtype);
  }

  // The halves at a place in an input, from where they were before any copy or negation.
  Halves follow(const tenon_operand& input, const Place& place) {
    const std::optional<PitchedRows> rows = as_rows(input, input.dtype, place.rows, place.columns);
    if (!ledger_.require(rows && rows->pitch >= 0)) return {{}, heads_.dtype, first_};
    char* const data = rows->data + place.row * rows->pitch + place.column * size_of(input.dtype);
    Halves halves{{data, count_ == 1 ? 0 : rows->pitch}, input.dtype, place.node};
    halves.maker = find_maker(halves);
    if (!halves.maker) return halves;

    traced_nodes_.insert(halves.maker->node);
    const tenon_node& maker = node_at(*halves.maker);
    if (maker.kind != TENON_NODE_COPY && !is_negation(maker)) return halves;
    Halves source = follow(maker.inputs[0], *halves.maker);
    ledger_.require(source.dtype == halves.dtype);
    source.is_negated = source.is_negated != is_negation(maker);
    return source;
  }

  std::optional<Place> find_maker(const Halves& halves) {
    const int bytes = size_of(halves.dtype);
    for (std::size_t node = halves.reader; node-- > first_;) {
      const tenon_operand& output = ledger_.nodes()[node]->outputs[0];
      if (!Extent(output).overlaps(extent_of(halves))) continue;
      const bool writes_halves = output.rank > 0 && output.shape[output.rank - 1] == half_width_;
      const std::int64_t columns = writes_halves ? half_width_ : 2 * half_width_;
      const std::int64_t rows = element_count(output) / columns;
      const std::optional<PitchedRows> written = as_rows(output, halves.dtype, rows, columns);
      if (!ledger_.require(written && (count_ == 1 || written->pitch == halves.rows.pitch))) break;

      const std::int64_t pitch = rows == 1 ? columns : written->pitch / bytes;
      const std::int64_t offset = (halves.rows.data - written->data) / bytes;
      const std::int64_t column = (offset % pitch + pitch) % pitch;
      const bool lies_between_rows = column >= columns && column + half_width_ <= pitch;
      if (lies_between_rows) continue;
      ledger_.require(offset >= 0 && column + half_width_ <= columns &&
                      offset / pitch + count_ <= rows);
      return Place{node, rows, columns, offset / pitch, column};
    }
    return std::nullopt;
  }

  // The two terms that make some halves: first that of the heads' first halves.
  std::array<Term, 2> terms_of(const Halves& halves, const SumOfProducts& sum) {
    const Place place = halves.maker.value_or(Place{});
    std::array<Term, 2> terms{};
    for (int i = 0; i < 2; ++i) {
      Halves values = follow(node_at(place).inputs[sum.inputs[2 * i]], place);
      Halves table = follow(node_at(place).inputs[sum.inputs[2 * i + 1]], place);
      if (!ledger_.has_match()) return {};
      if (ledger_.is_external(extent_of(values), values.reader)) std::swap(values, table);
      ledger_.require(table.rows.pitch == 0 && !table.is_negated && !halves.is_negated &&
                      halves.dtype == heads_.dtype);
      ledger_.read_external(extent_of(table), table.reader);
      const bool is_negated = std::exchange(values.is_negated, false) != (i == 1 && sum.subtracts);
      terms[i] = {values, table, is_negated};
    }
    if (std::less()(terms[1].values.rows.data, terms[0].values.rows.data)) {
      std::swap(terms[0], terms[1]);
    }
    return terms;
  }

  // The entries from a table's first half to its second, which are the same or come next.
  std::int64_t distance(const Halves& low, const Halves& high) {
    const std::int64_t bytes = high.rows.data - low.rows.data;
    ledger_.require(low.dtype == high.dtype &&
                    (bytes == 0 || bytes == half_width_ * size_of(low.dtype)));
    return bytes == 0 ? 0 : half_width_;
  }

  // The halves must be low * cos - high * sin, and high * cos + low * sin.
  void undo_rotation() {
    const auto sum_of = [&](const Halves& halves) {
      return halves.maker ? as_sum_of_products(node_at(*halves.maker)) : std::nullopt;
    };
    const std::optional<SumOfProducts> first = sum_of(halves_[0]);
    const std::optional<SumOfProducts> second = sum_of(halves_[1]);
    if (!first || !second) {
      ledger_.require(false);
      return;
    }
    const auto [low_cos, high_sin] = terms_of(halves_[0], *first);
    const auto [low_sin, high_cos] = terms_of(halves_[1], *second);
    ledger_.require(!low_cos.is_negated && high_sin.is_negated && !low_sin.is_negated &&
                    !high_cos.is_negated && first->rounds_products == second->rounds_products);
    ledger_.require(low_cos.values.has_values_of(low_sin.values) &&
                    high_cos.values.has_values_of(high_sin.values));
    const std::int64_t second_half = distance(low_cos.table, high_cos.table);
    ledger_.require(distance(high_sin.table, low_sin.table) == second_half);

    found_.rotation = {ledger_.vector_at(low_cos.table.rows.data, low_cos.table.dtype),
                       ledger_.vector_at(high_sin.table.rows.data, high_sin.table.dtype),
                       static_cast<std::int16_t>(second_half), first->rounds_products};
    halves_ = {low_cos.values, high_cos.values};
  }

  void undo_normalization() {
    const Place low = halves_[0].maker.value_or(Place{});
    const Place high = halves_[1].maker.value_or(Place{});
    const tenon_node& norm = node_at(low);
    if (!ledger_.require(norm.kind == TENON_NODE_NORMALIZE && are_whole_heads() &&
                         halves_[1].maker && high.node == low.node)) {
      return;
    }
    const tenon_operand& x = norm.inputs[0];
    ledger_.require(x.shape[x.rank - 1] == 2 * half_width_ && low.column == 0 &&
                    norm.params.normalize->center == 0 && !is_present(norm.inputs[2]));
    found_.normalizes = true;
    found_.epsilon = static_cast<float>(norm.params.normalize->epsilon);
    found_.norm_weight = ledger_.read(norm.inputs[1], low.node);
    ledger_.require(!found_.norm_weight.is_mailbox());
    halves_ = {follow(x, low), follow(x, high)};
  }

  Ledger& ledger_;
  std::size_t first_;
  std::set<std::size_t>& traced_nodes_;
  const tenon_operand& heads_;
  std::int64_t count_, half_width_;
  std::array<Halves, 2> halves_{};  // As far back as they have been traced.
  TracedHeads found_;
};

bool are_same_view(const tenon_operand& a, const tenon_operand& b) {
  if (a.data != b.data || a.dtype != b.dtype || a.rank != b.rank) return false;
  for (int d = 0; d < a.rank; ++d) {
    if (a.shape[d] != b.shape[d] || stride_of(a, d) != stride_of(b, d)) return false;
  }
  return true;
}

class AttentionMatcher {
 public:
  // The attention node is at `position`.
  AttentionMatcher(Ledger& ledger, std::size_t first, std::size_t position)
      : ledger_(ledger), first_(first), position_(position), node_(*ledger.nodes()[position]) {}

  Match match(const GpuInfo& gpu) {
    if (!ledger_.require(has_suitable_shapes(gpu))) return {};
    take_sizes(gpu);
    take_caches();
    take_mask();
    take_heads();
    ledger_.require(traced_nodes_.size() == position_ - first_);
    const int tasks = found_.head_count * found_.splits;
    found_.partials = ledger_.reserve_mailbox(std::int64_t{tasks} * kPartialPitch * sizeof(float));
    return {{.tasks = tasks, .is_attention = true, .attention = found_},
            position_ + (is_converted() ? 2 : 1)};
  }

 private:
  const tenon_operand& input(backend::AttentionInput which) const { return node_.inputs[which]; }
  std::int64_t head_bytes() const {
    return input(backend::kQuery).shape[3] * size_of(input(backend::kQuery).dtype);
  }

  bool has_suitable_shapes(const GpuInfo& gpu) const {
    const auto [batch, heads, queries, width] =
        std::to_array({input(backend::kQuery).shape[0], input(backend::kQuery).shape[1],
                       input(backend::kQuery).shape[2], input(backend::kQuery).shape[3]});
    const std::int64_t capacity = input(backend::kKey).shape[2];
    const bool sees_all_keys =
        node_.params.attention->causal == 0 || is_present(input(backend::kKeyCounts));
    return batch == 1 && queries == 1 && sees_all_keys &&
           heads <= std::min(gpu.multiprocessors, UCHAR_MAX) && width <= kMostHeadDim &&
           head_bytes() % kChunkBytes == 0 && input(backend::kValue).shape[3] == width &&
           2 * heads * capacity * head_bytes() <= kMostCacheReads;
  }

  void take_sizes(const GpuInfo& gpu) {
    const tenon_operand& q = input(backend::kQuery);
    const tenon_operand& k = input(backend::kKey);
    found_.head_count = q.shape[1];
    found_.heads_per_group = q.shape[1] / k.shape[1];
    found_.head_dim = q.shape[3];
    found_.capacity = static_cast<int>(k.shape[2]);
    found_.splits = std::min(gpu.multiprocessors / found_.head_count, kMostSplits);
    found_.scale = static_cast<float>(node_.params.attention->scale);
    found_.zero_rows = node_.params.attention->zero_rows;
  }

  void take_caches() {
    const tenon_operand& k = input(backend::kKey);
    const std::int64_t pitch = stride_of(k, 1) * size_of(k.dtype);
    ledger_.require(pitch % kChunkBytes == 0 && pitch <= INT_MAX);
    for (const tenon_operand& cache : {k, input(backend::kValue)}) {
      ledger_.require(is_aligned(cache.data, kChunkBytes) && stride_of(cache, 3) == 1 &&
                      stride_of(cache, 2) == found_.head_dim &&
                      stride_of(cache, 1) == stride_of(k, 1));
    }
    found_.keys = static_cast<char*>(k.data);
    found_.values = static_cast<char*>(input(backend::kValue).data);
    found_.cache_pitch = static_cast<int>(pitch);
    found_.key_count = read_integer(input(backend::kKeyCounts), position_);
  }

  const std::int64_t* read_integer(const tenon_operand& operand, std::size_t reader) {
    if (!is_present(operand)) return nullptr;
    ledger_.read_external(Extent(operand), reader);
    return static_cast<const std::int64_t*>(operand.data);
  }

  void take_mask() {
    const tenon_operand& mask = input(backend::kMask);
    if (!is_present(mask)) return;
    if (!ledger_.require(mask.packed_format == 0 && stride_of(mask, 3) == 1 &&
                         stride_of(mask, 1) <= INT_MAX / UCHAR_MAX - found_.capacity)) {
      return;
    }
    ledger_.read_external(Extent(mask), position_);
    found_.mask = ledger_.vector_at(mask.data, mask.dtype);
    found_.mask_pitch = static_cast<int>(stride_of(mask, 1));
  }

  TracedHeads trace(const tenon_operand& heads, std::size_t reader) {
    return HeadTracer(ledger_, first_, traced_nodes_, heads).trace(reader);
  }

  // The heads that are appended to a cache. Their source does not exist if none are.
  TracedHeads trace_append(const tenon_operand& cache) {
    for (std::size_t position = first_; position < position_; ++position) {
      const tenon_node& node = *ledger_.nodes()[position];
      if (node.kind != TENON_NODE_APPEND || !are_same_view(node.outputs[0], cache)) continue;
      if (!ledger_.require(node.params.append->axis == 2 && node.inputs[0].shape[2] == 1)) break;
      const std::int64_t* const start = read_integer(node.inputs[1], position);
      ledger_.require(found_.start == nullptr || found_.start == start);
      found_.start = start;
      found_.label = lasting_label(node);
      ledger_.require(ledger_.is_external(Extent(cache), position));
      traced_nodes_.insert(position);
      return trace(node.inputs[0], position);
    }
    ledger_.read_external(Extent(cache), position_);
    return {};
  }

  void take_heads() {
    const TracedHeads q = trace(input(backend::kQuery), position_);
    const TracedHeads k = trace_append(input(backend::kKey));
    const TracedHeads v = trace_append(input(backend::kValue));
    const auto preparation = [](const TracedHeads& heads) {
      return std::tie(heads.normalizes, heads.epsilon, heads.rotation);
    };
    ledger_.require(k.source.exists() == v.source.exists() &&
                    (!k.source.exists() || preparation(k) == preparation(q)) && !v.normalizes &&
                    !v.rotation.cosines.exists());
    found_.heads[kQueries] = q.source;
    found_.heads[kKeys] = k.source;
    found_.heads[kValues] = v.source;
    found_.norm_weights[kQueries] = q.norm_weight;
    found_.norm_weights[kKeys] = k.norm_weight;
    std::tie(found_.normalizes, found_.epsilon, found_.rotation) = preparation(q);
  }

  // Whether the next node converts the result, as for a product of fewer bits.
  bool is_converted() const {
    if (position_ + 1 == ledger_.nodes().size()) return false;
    const tenon_node& next = *ledger_.nodes()[position_ + 1];
    const tenon_operand& y = node_.outputs[0];
    const auto as_vector = [&](const tenon_operand& operand) {
      return as_rows(operand, y.dtype, 1, element_count(y));
    };
    return is_conversion(next) && are_same(as_vector(next.inputs[0]), as_vector(y));
  }

  Ledger& ledger_;
  std::size_t first_, position_;
  const tenon_node& node_;
  std::set<std::size_t> traced_nodes_;
  Attention found_{};
};

}  // namespace

Match match_attention(Ledger& ledger, std::size_t first, const GpuInfo& gpu) {
  const Nodes nodes = ledger.nodes();
  const std::size_t end = std::min(nodes.size(), first + kMostPreparingNodes + 1);
  for (std::size_t position = first; position < end; ++position) {
    if (nodes[position]->kind != TENON_NODE_ATTENTION) continue;
    return AttentionMatcher(ledger, first, position).match(gpu);
  }
  ledger.require(false);
  return {};
}

}  // namespace tenon::cuda::mega
