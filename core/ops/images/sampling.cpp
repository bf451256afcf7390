// Each op works out taps along every dimension of space, and leaves the pixels to weighted_gather.
#include "core/ops/images/sampling.hpp"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "core/ops/convolution.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/images/resize.hpp"
#include "core/ops/images/weighted_gather.hpp"
#include "core/ops/indexing.hpp"
#include "core/ops/matmul.hpp"
#include "core/ops/reduce.hpp"
#include "core/support/error.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

// The numbers from `first` on, as floats along one dimension of a tensor of that rank.
Tensor steps_along(int64_t first, Size count, int dim, int rank, DType dtype, Device& device) {
  return along(to(count_from(first, count, device), dtype), dim, rank);
}

Tensor real_size(Size size, DType dtype, Device& device) {
  return to(as_tensor(size, device), dtype);
}

// A whole position as an index. For NaN, and whatever int32 cannot hold, it and the next index lie
// outside every image.
Expression as_index(Expression position) {
  constexpr double kFarthest = 0x1p31;
  return choose(compute(TENON_OP_ABS, position) < kFarthest - 1, position, position.constant(-2));
}

Expression floor_of(Expression x) {
  return compute(TENON_OP_FLOOR, x);
}

// The two pixels around each point, along a new first dimension.
Taps linear_taps(std::string_view op, const Tensor& points) {
  const Tensor below =
      map(op, {points}, TENON_INT32, [](Expressions in) { return as_index(floor_of(in[0])); });
  const Tensor fractions =
      map(op, {points}, points.dtype, [](Expressions in) { return in[0] - floor_of(in[0]); });
  const Tensor steps = along(iota(2, points.device()), 0, points.rank() + 1);
  const Tensor weights = map(op, {fractions, steps}, points.dtype, [](Expressions in) {
    return choose(equal(in[1], 0), 1 - in[0], in[0]);
  });
  return {below + to(steps, TENON_INT32), weights};
}

// Each point is one pixel.
Taps single_taps(const Tensor& indices, DType dtype) {
  const Tensor one = full(Shape::filled(indices.rank() + 1, 1), 1, dtype, indices.device());
  return {unsqueeze(to(indices, TENON_INT32), 0), one};
}

// One dimension of the image that a grid samples.
class GridAxis {
 public:
  GridAxis(const GridSampleOptions& options, Size size, DType dtype, Device& device)
      : options_(options),
        size_(real_size(size, dtype, device)),
        reflects_(options.padding == "reflection" && size != 1) {}

  Taps taps(const Tensor& coordinates) const {
    if (options_.mode.ends_with("cubic")) return cubic_taps(coordinates);
    const bool is_nearest = options_.mode == "nearest";
    const DType type = is_nearest ? TENON_INT32 : size_.dtype;
    const Tensor points = map(kOp, {coordinates, size_}, type, [&](Expressions in) {
      const Expression point = fold_inside(to_pixels(in[0], in[1]), in[1]);
      return is_nearest ? as_index(compute(TENON_OP_ROUND, point)) : point;
    });
    return is_nearest ? single_taps(points, size_.dtype) : linear_taps(kOp, points);
  }

 private:
  static constexpr std::string_view kOp = "grid_sample";

  Expression to_pixels(Expression coordinate, Expression size) const {
    const Expression shifted = cast(coordinate, size.type()) + 1;
    return options_.aligns_corners ? shifted / 2 * (size - 1) : (shifted * size - 1) / 2;
  }

  // Brings a point that is outside back in, unless the padding is zeros.
  Expression fold_inside(Expression point, Expression size) const {
    if (options_.padding == "zeros") return point;
    if (reflects_) {
      const double margin = options_.aligns_corners ? 0 : 0.5;
      const Expression span = size - 1 + 2 * margin;
      const Expression distance = compute(TENON_OP_ABS, point + margin);
      const Expression phase = compute(TENON_OP_FMOD, distance, 2 * span);
      point = (span - margin) - compute(TENON_OP_ABS, phase - span);
    }
    return min(max(point, 0), size - 1);
  }

  // Here it is each tap that is folded inside, and not the point.
  Taps cubic_taps(const Tensor& coordinates) const {
    constexpr double kCubicA = -0.75;
    const Tensor points = map(kOp, {coordinates, size_}, size_.dtype,
                              [&](Expressions in) { return to_pixels(in[0], in[1]); });
    const Tensor steps = steps_along(-1, 4, 0, points.rank() + 1, points.dtype, points.device());
    return {
        map(kOp, {points, steps, size_}, TENON_INT32,
            [&](Expressions in) { return as_index(fold_inside(floor_of(in[0]) + in[1], in[2])); }),
        map(kOp, {points, steps}, points.dtype, [&](Expressions in) {
          const Expression distance = compute(TENON_OP_ABS, in[0] - floor_of(in[0]) - in[1]);
          return cubic_weight(distance, kCubicA);
        })};
  }

  const GridSampleOptions& options_;
  Tensor size_;
  bool reflects_;
};

// The bins of every region along one dimension of an image, and the samples in each.
class RegionAxis {
 public:
  // `start` and `end` are [regions, 1].
  RegionAxis(const RoiAlignOptions& options, const Tensor& start, const Tensor& end, int64_t bins,
             Size size)
      : options_(options), size_(real_size(size, start.dtype, start.device())) {
    const auto in_pixels = [&](const Tensor& edge) {
      return options.half_pixel ? edge * options.scale - 0.5 : edge * options.scale;
    };
    const Tensor origin = in_pixels(start);
    Tensor extent = in_pixels(end) - origin;
    if (!options.half_pixel) extent = apply(TENON_FN_MAXIMUM, {extent, 1});
    bin_size_ = extent / bins;
    bin_starts_ = origin + steps_along(0, bins, 1, 2, start.dtype, start.device()) * bin_size_;
    if (options.samples > 0) {
      counts_ = full({}, options.samples, start.dtype, start.device());
      samples_ = numbers_of_samples(options.samples);
    } else {
      adapt_samples(size.fixed());
    }
  }

  // As [taps, regions, bins]. A sample outside the image counts as zero, and so has no weight.
  Taps taps() const {
    const Tensor points =
        map(kOp, {bin_starts_, samples_, bin_size_, counts_}, size_.dtype,
            [](Expressions in) { return in[0] + (in[1] + 0.5) * in[2] / max(in[3], 1); });
    const Tensor last = size_ - 1;
    const Taps around = linear_taps(kOp, apply(TENON_FN_CLAMP, {points, 0, last}));
    const Tensor indices =
        map(kOp, {around.indices, last, samples_, counts_}, TENON_INT32, [](Expressions in) {
          const Expression index = min(in[0], cast(in[1], TENON_INT64));
          return choose(in[2] < in[3], index, index.constant(-1));
        });
    const Tensor weights =
        map(kOp, {around.weights, points, size_, counts_}, size_.dtype, [&](Expressions in) {
          const Expression weight = options_.takes_maximum ? in[0] : in[0] / max(in[3], 1);
          return choose((in[1] >= -1) & (in[1] <= in[2]), weight, weight.constant(0));
        });
    return {flatten(indices, 0, 1), flatten(weights, 0, 1)};
  }

 private:
  static constexpr std::string_view kOp = "roi_align";

  Tensor numbers_of_samples(int64_t count) const {
    return steps_along(0, count, 0, 3, size_.dtype, size_.device());
  }

  // Samples are then over half a pixel apart, so only so many fall inside the image, however large
  // a region is. The table has those, and at least one of the others at each end.
  void adapt_samples(int64_t size) {
    counts_ = apply(TENON_FN_CEIL, {bin_size_});
    const double largest =
        item(kOp, reduce(TENON_REDUCE_AMAX, counts_, {}, /*keepdim=*/false)).real();
    if (!(largest < kInfinity)) reject(kOp, "a region is not finite");
    const auto most = static_cast<int64_t>(std::clamp<double>(largest, 1, 2 * size + 8));
    const Tensor skipped =
        map(kOp, {bin_starts_, bin_size_, counts_}, size_.dtype, [&](Expressions in) {
          const Expression before = floor_of((-1 - in[0]) * in[2] / in[1]) - 2;
          return choose(in[2] > most, min(max(before, 0), in[2] - most), before.constant(0));
        });
    samples_ = skipped + numbers_of_samples(most);
  }

  const RoiAlignOptions& options_;
  Tensor size_;
  Tensor bin_size_;    // [regions, 1]
  Tensor bin_starts_;  // [regions, bins]
  Tensor counts_;      // Of the samples in each bin.
  Tensor samples_;     // The numbers of those in the table, along the first of three dimensions.
};

// A deformable convolution as a product with the sampled taps of each position (im2col), for some
// rows of the output at a time.
class DeformedColumns {
 public:
  DeformedColumns(const Tensor& x, const DeformableConvolution& convolution, const Window& window,
                  const Shape& positions)
      : window_(window),
        groups_(convolution.groups),
        images_(permute(view(x, Shape{x.size(0), convolution.offset_groups,
                                      x.size(1) / convolution.offset_groups} +
                                    x.shape.slice(2)),
                        Dims{1, 2, 0} + Dims::iota(x.rank() + 1).slice(3))) {
    const Shape leading{x.size(0), convolution.offset_groups, window.size.product()};
    const Shape coordinates{positions.size()};
    offsets_ = transpose(reshape(convolution.offsets, leading + coordinates + positions), 0, 1);
    if (convolution.mask.defined())
      mask_ = transpose(reshape(convolution.mask, leading + positions), 0, 1);
  }

  // As [groups, N * positions, taps * channels of a group].
  Tensor of_rows(Size first, Size count) const {
    const Tensor offsets = narrow(offsets_, 4, first, count);
    const int rank = offsets.rank() - 1;  // Of [offset groups, N, taps, positions...].
    const DType type = widened(images_.dtype);
    const Size batch = offsets.size(1);
    std::vector<Taps> taps{single_taps(along(iota(batch, images_.device()), 1, rank), type)};
    for (int dim = 0; dim < window_.size.size(); ++dim) {
      const Tensor moves = select(offsets, 3, dim);
      const Tensor outputs = count_from(dim == 0 ? first : 0, moves.size(3 + dim), moves.device());
      const Tensor starts = to(outputs * window_.stride[dim] - window_.pad_before[dim], type);
      const Tensor places = along(starts, 3 + dim, rank) + along(tap_places(dim, type), 2, rank);
      taps.push_back(linear_taps(kOp, to(moves, type) + places));
    }
    if (mask_.defined()) taps[0].weights = unsqueeze(to(narrow(mask_, 3, first, count), type), 0);

    const Shape positions = offsets.shape.slice(4);
    const Size tap_count = offsets.size(2);
    const Tensor columns =
        empty(Shape{batch} + positions + Shape{tap_count} + images_.shape.slice(0, 2),
              images_.dtype, images_.device());
    const Dims order = Dims{rank - 1, rank, 0, rank - 2} + Dims::iota(rank - 2).slice(1);
    weighted_gather(kOp, images_, std::move(taps), TENON_COMBINE_SUM, permute(columns, order));

    const Size channels = images_.size(0) * images_.size(1) / groups_;
    const Tensor grouped =
        view(columns, {batch * positions.product(), tap_count, groups_, channels});
    return flatten(move_dim(grouped, 2, 0), 2);
  }

 private:
  static constexpr std::string_view kOp = "deform_conv";

  // Where each tap of the window lies along a dimension, before it is moved.
  Tensor tap_places(int dim, DType type) const {
    const Tensor places = iota(window_.size[dim], images_.device()) * window_.dilation[dim];
    return flatten(expand(along(to(places, type), dim, window_.size.size()), window_.size));
  }

  const Window& window_;
  int64_t groups_;
  Tensor images_;   // [offset groups, their channels, N, space...]: the batch counts as space.
  Tensor offsets_;  // [offset groups, N, taps, coordinates, positions...]
  Tensor mask_;     // [offset groups, N, taps, positions...]
};

}  // namespace

Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options) {
  constexpr std::string_view op = "grid_sample";
  const int space_rank = x.rank() - 2;
  if (grid.size(0) != x.size(0) || grid.size(-1) != space_rank) {
    reject(op, "the grid ", grid.shape, " must have the batch of ", x.shape, ", and ", space_rank,
           " coordinates for each point");
  }
  const Tensor points = flatten(grid, 1, -2);
  std::vector<Taps> taps;
  taps.reserve(space_rank);
  for (int dim = 0; dim < space_rank; ++dim) {
    const GridAxis axis(options, x.size(2 + dim), widened(x.dtype), x.device());
    taps.push_back(axis.taps(select(points, -1, space_rank - 1 - dim)));
  }
  Tensor y = empty(x.shape.slice(0, 2) + grid.shape.slice(1, 1 + space_rank), x.dtype, x.device());
  weighted_gather(op, x, std::move(taps), TENON_COMBINE_SUM, flatten(y, 2));
  return y;
}

Tensor roi_align(const Tensor& x, const Tensor& regions, const Tensor& images,
                 const RoiAlignOptions& options) {
  constexpr std::string_view op = "roi_align";
  enum { kLeftEdge, kTopEdge, kRightEdge, kBottomEdge, kEdgeCount };
  const Size count = regions.size(0);
  if (regions.size(1) != int{kEdgeCount} || images.numel() != count) {
    reject(op, "the regions must be [count, 4] with an index for each, not ", regions.shape,
           " with ", images.shape);
  }
  Tensor y = empty({count, x.size(1), options.height, options.width}, x.dtype, x.device());
  if (y.numel() == 0) return y;

  const DType type = widened(x.dtype);
  const auto edge = [&](int side) { return to(narrow(regions, 1, side, 1), type); };
  const Taps rows =
      RegionAxis(options, edge(kTopEdge), edge(kBottomEdge), options.height, x.size(2)).taps();
  const Taps columns =
      RegionAxis(options, edge(kLeftEdge), edge(kRightEdge), options.width, x.size(3)).taps();
  const auto spread = [](const Taps& taps, int other_bins) {
    const auto table = [&](const Tensor& t) { return unsqueeze(unsqueeze(t, 1), other_bins); };
    return Taps{table(taps.indices), table(taps.weights)};
  };

  // The batch counts as space, so that no image is copied for each region. The gather reports an
  // index that is out of range, where a tap would be left out.
  const Tensor checked = index_select(iota(x.size(0), x.device()), 0, images);
  const auto channels_first = [](const Tensor& t) { return unsqueeze(transpose(t, 0, 1), 0); };
  weighted_gather(op, channels_first(x),
                  {single_taps(along(checked, 1, 4), type), spread(rows, 4), spread(columns, 3)},
                  options.takes_maximum ? TENON_COMBINE_MAX : TENON_COMBINE_SUM, channels_first(y));
  return y;
}

Tensor deform_conv(const Tensor& x, const DeformableConvolution& convolution) {
  constexpr std::string_view op = "deform_conv";
  constexpr int64_t kMostColumnElements = 1 << 23;  // At a time.
  space_rank_of(op, x);
  const Tensor weight = to(convolution.weight, x.dtype);
  const int64_t groups = convolution.groups;
  const Window window = conv_window(op, x, weight, convolution.window, groups);
  const Shape positions = window.slide_over(op, x, /*ceil_mode=*/false);
  if (x.size(1) % convolution.offset_groups != 0) {
    reject(op, "cannot split the input ", x.shape, " into ", convolution.offset_groups,
           " groups of offsets");
  }
  const DeformedColumns columns(x, convolution, window, positions);

  const Size tap_count = window.size.product();
  const Size outputs = weight.size(0) / groups;
  const Tensor filters = reshape(weight, {groups, outputs, weight.size(1), tap_count});
  const Tensor matrices = flatten(permute(filters, {0, 3, 2, 1}), 1, 2);
  const Tensor y =
      empty(Shape{x.size(0)} + positions + Shape{groups, outputs}, x.dtype, x.device());

  // With a power of two for the count, one program serves many sizes.
  const Size rows = positions[0];
  const Size column_elements = x.size(0) * positions.product() * tap_count * x.size(1);
  int64_t blocks = 1;
  while (column_elements > blocks * kMostColumnElements && 2 * blocks <= rows)
    blocks *= 2;
  for (int64_t block = 0; block < blocks; ++block) {
    const Size first = rows * block / blocks;
    const Tensor place = slice(y, 1, first, rows * (block + 1) / blocks);
    Tensor product = matmul(columns.of_rows(first, place.size(1)), matrices);
    if (convolution.bias.defined())
      product = product + reshape(to(convolution.bias, x.dtype), {groups, 1, outputs});
    copy(place, view(transpose(product, 0, 1), place.shape));
  }
  return move_dim(flatten(y, -2), -1, 1);
}

}  // namespace tenon::core
