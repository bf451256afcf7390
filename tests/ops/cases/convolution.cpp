// Convolutions and their transposes, at shapes that reach each kind of kernel.
#include <tenon/elementwise.hpp>
#include <tenon/nn.hpp>

#include <array>

#include "tests/ops/harness/epilogue.hpp"
#include "tests/ops/harness/reference.hpp"
#include "tests/ops/harness/table.hpp"
#include "tests/ops/harness/window.hpp"

namespace tenon::test {
namespace {

struct Convolution {
  const char* name;
  Shape input;
  std::int64_t outputs;
  Window window;
  std::int64_t groups = 1;
  Shape output_padding = {};  // Only a transposed convolution has any.

  bool transposed() const { return !output_padding.empty(); }
};

const Convolution kConvolutions[] = {
    {"stem", {1, 3, 64, 64}, 64, {{7, 7}, {2}, {3}}},
    {"patches", {2, 3, 32, 32}, 24, {{8, 8}, {8}}},
    {"one_channel", {2, 1, 8, 8}, 8, {{3, 3}, {1}, {1}}},
    {"1x1", {1, 64, 28, 28}, 128, {{1, 1}}},
    {"1x1_strided", {2, 128, 14, 14}, 64, {{1, 1}, {2}}},
    {"1x1_padded", {1, 8, 5, 5}, 8, {{1, 1}, {1}, {1}}},
    {"1x1_deep", {1, 1024, 7, 7}, 96, {{1, 1}}},
    {"3x3", {1, 64, 28, 28}, 64, {{3, 3}, {1}, {1}}},
    {"3x3_deep", {1, 512, 7, 7}, 72, {{3, 3}, {1}, {1}}},
    {"3x3_strided", {2, 32, 15, 15}, 48, {{3, 3}, {2}, {1}}},
    {"3x3_unpadded", {3, 16, 9, 12}, 16, {{3, 3}}},
    {"odd_channels", {3, 5, 11, 13}, 7, {{3, 3}, {1}, {1}}},
    {"one_output", {1, 24, 6, 6}, 1, {{5, 5}, {1}, {2}}},
    {"whole_image", {2, 16, 4, 4}, 10, {{4, 4}}},
    {"oblong", {1, 8, 12, 17}, 12, {{1, 7}, {2, 1}, {0, 3}}},
    {"dilated", {1, 16, 19, 19}, 24, {{3, 3}, {1}, {2, 3}, {2, 3}}},
    {"asymmetric_padding", {2, 8, 10, 10}, 16, {{3, 3}, {2}, {0, 2, 1, 0}}},
    {"wide_padding", {1, 8, 3, 3}, 8, {{2, 2}, {1}, {3}}},
    {"grouped", {2, 32, 9, 9}, 64, {{3, 3}, {1}, {1}}, 4},
    {"grouped_odd", {1, 9, 8, 7}, 15, {{3, 2}, {2}, {1}}, 3},
    {"depthwise", {2, 32, 14, 14}, 32, {{3, 3}, {1}, {1}}, 32},
    {"depthwise_strided", {1, 19, 17, 17}, 19, {{5, 5}, {2}, {2}}, 19},
    {"depthwise_multiplied", {1, 6, 8, 8}, 18, {{3, 3}, {1}, {2}, {2}}, 6},
    {"1d", {2, 16, 100}, 24, {{5}, {2}, {2}}},
    {"1d_causal", {1, 10, 33}, 10, {{4}, {1}, {6, 0}, {2}}, 10},
    {"3d", {2, 8, 6, 7, 8}, 16, {{3, 3, 3}, {1}, {1}}},
    {"3d_uneven", {1, 6, 7, 6, 9}, 4, {{2, 3, 1}, {2, 1, 2}, {1, 0, 0}, {1, 2, 1}}, 2},
    {"no_batch", {0, 3, 5, 5}, 4, {{3, 3}}},
    {"transposed", {2, 16, 7, 7}, 8, {{4, 4}, {2}, {1}}, 1, {0}},
    {"transposed_uneven", {1, 6, 5, 4}, 9, {{3, 2}, {2, 3}, {1, 0}, {2, 1}}, 3, {1, 2}},
    {"transposed_cropped", {1, 3, 9, 9}, 2, {{2, 2}, {1}, {3}}, 1, {0}},
    {"transposed_1d", {2, 8, 20}, 5, {{5}, {3}, {2}}, 1, {1}},
    {"transposed_phases_1d", {2, 8, 20}, 5, {{16}, {8}, {4}}, 1, {7}},
    {"transposed_phases_2d", {2, 5, 4, 6}, 3, {{6, 3}, {3, 1}, {0, 2}}, 1, {2, 0}},
    {"transposed_phases_3d", {1, 4, 3, 4, 1}, 3, {{2, 4, 3}, {2, 2, 3}, {0, 1, 1}}, 1, {1, 0, 0}},
    {"transposed_3d", {1, 4, 3, 4, 3}, 3, {{2, 2, 3}, {2}}, 1, {0}},
};

Shape weight_shape(const Convolution& c) {
  Shape shape = {c.outputs, c.input[1] / c.groups};
  if (c.transposed()) shape = {c.input[1], c.outputs / c.groups};
  shape.insert(shape.end(), c.window.size.begin(), c.window.size.end());
  return shape;
}

Shape output_shape(const Convolution& c) {
  Shape shape = {c.input[0], c.outputs};
  for (const Slide& slide : slides_of(c.window)) {
    const std::size_t dim = shape.size();
    if (c.transposed()) {
      const std::int64_t extra = c.output_padding[(dim - 2) % c.output_padding.size()];
      shape.push_back(slide.tap(c.input[dim] - 1, 0) + slide.reach() - slide.after + extra);
    } else {
      shape.push_back(slide.positions(c.input[dim]));
    }
  }
  return shape;
}

// For each tap of the window at `position`: where it falls in a channel of the input, or -1.
Index sources_at(const Convolution& c, const Index& position) {
  const std::vector<Slide> slides = slides_of(c.window);
  Index sources(count_of(c.window.size));
  Index offset(slides.size());
  for (std::int64_t& source : sources) {
    for (std::size_t dim = 0; dim < slides.size() && source >= 0; ++dim) {
      const Slide& slide = slides[dim];
      std::int64_t at = slide.tap(position[dim], offset[dim]);
      if (c.transposed()) {
        at = position[dim] - slide.tap(0, offset[dim]);
        at = at % slide.stride == 0 ? at / slide.stride : -1;
      }
      const std::int64_t length = c.input[dim + 2];
      source = at >= 0 && at < length ? source * length + at : -1;
    }
    advance(offset, c.window.size);
  }
  return sources;
}

// As [output, channel of its group, tap].
std::vector<double> filters_of(const Convolution& c, const Array& weight) {
  if (!c.transposed()) return to_doubles(weight);
  const std::int64_t taps = count_of(c.window.size);
  const std::int64_t outputs = c.outputs / c.groups;
  const std::int64_t channels = c.input[1] / c.groups;
  return to_doubles(
      generate(weight.dtype, {c.groups, outputs, channels, taps}, [&](const Index& i) {
        return weight.values[((i[0] * channels + i[2]) * outputs + i[1]) * taps + i[3]];
      }).exact);
}

Expected convolved(const Convolution& c, const Array& x, const Array& weight) {
  Expected expected(x.dtype, output_shape(c));
  const Shape space(expected.exact.shape.begin() + 2, expected.exact.shape.end());
  const std::int64_t area = count_of(space);
  const std::int64_t input_area = count_of({c.input.begin() + 2, c.input.end()});
  const std::int64_t depth = weight.size() / c.outputs;
  const std::vector<double> filters = filters_of(c, weight);

  for (std::int64_t position = 0; position < area; ++position) {
    const Index sources = sources_at(c, index_of(space, position));
    for (std::int64_t image = 0; image < c.input[0]; ++image) {
      std::vector<double> patch;
      for (std::int64_t channel = 0; channel < c.input[1]; ++channel) {
        const Number* plane = &x.values[(image * c.input[1] + channel) * input_area];
        for (const std::int64_t source : sources) {
          patch.push_back(source < 0 ? 0 : static_cast<double>(plane[source]));
        }
      }
      for (std::int64_t output = 0; output < c.outputs; ++output) {
        const std::int64_t group = output / (c.outputs / c.groups);
        const Estimate y = dot(x.dtype, &patch[group * depth], &filters[output * depth], depth);
        expected.set((image * c.outputs + output) * area + position, y.value, y.slack);
      }
    }
  }
  return expected;
}

Tensor convolve(const Convolution& c, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const Window& w = c.window;
  const std::size_t choice = w.size.size() - 1;
  if (c.transposed()) {
    const std::array ops = {conv_transpose1d, conv_transpose2d, conv_transpose3d};
    return ops[choice](x, weight, bias, w.stride, w.padding, c.output_padding, c.groups,
                       w.dilation);
  }
  const std::array ops = {conv1d, conv2d, conv3d};
  return ops[choice](x, weight, bias, w.stride, w.padding, w.dilation, c.groups);
}

// The operands of one convolution, and its results without and with the bias.
struct Problem {
  Problem(Trial& trial, const Convolution& c, DType dtype, Layout layout = Layout::dense)
      : x(trial.uniform(dtype, c.input), layout),
        weight(trial.uniform(dtype, weight_shape(c), -0.25, 0.25), layout),
        bias(trial.uniform(dtype, {c.outputs}), layout),
        bare(convolved(c, x, weight)) {
    Array by_channel = bias;
    by_channel.shape.resize(c.input.size() - 1, 1);
    biased = plus(bare, by_channel);
  }

  Operand x;
  Operand weight;
  Operand bias;
  Expected bare;
  Expected biased;
};

void check_epilogue(Trial& trial, const Convolution& c, const Problem& problem,
                    const Activation& activation, Layout layout) {
  const Operand residual(trial.uniform(problem.x.dtype, problem.bare.exact.shape), layout);
  trial.check(
      {activation.name, "of convolution plus residual"},
      {{problem.x, layout},
       {problem.weight, Layout::frozen},
       {problem.bias, Layout::frozen},
       residual},
      [&](const Tensors& in) { return activation.op(convolve(c, in[0], in[1], in[2]) + in[3]); },
      activated(plus(problem.biased, residual), activation));
}

void check_shape(Trial& trial, const Convolution& c, DType dtype) {
  const Problem problem(trial, c, dtype);
  const Op op = [&](const Tensors& in) { return convolve(c, in[0], in[1], in[2]); };
  trial.check({"convolution"}, {problem.x, problem.weight, {}}, op, problem.bare);
  trial.check({"convolution"}, {problem.x, {problem.weight, Layout::frozen}, problem.bias}, op,
              problem.biased);
  check_epilogue(trial, c, problem, activations()[1], Layout::channels_last);
}

void check_variants(Trial& trial, const Convolution& c, DType dtype) {
  const Problem dense(trial, c, dtype);
  for (const Activation& activation : activations()) {
    check_epilogue(trial, c, dense, activation, Layout::dense);
  }
  for (const Layout layout : kViewLayouts) {
    const Problem problem(trial, c, dtype, layout);
    trial.check(
        {"convolution"}, {problem.x, problem.weight, problem.bias},
        [&](const Tensors& in) { return convolve(c, in[0], in[1], in[2]); }, problem.biased);
  }
}

// Each meets every activation and every layout.
const Convolution kVaried[] = {
    {"varied_3x3", {2, 16, 9, 10}, 24, {{3, 3}, {1}, {1}}},
    {"varied_1x1", {2, 24, 5, 8}, 19, {{1, 1}}},
    {"varied_depthwise", {2, 16, 9, 10}, 16, {{3, 3}, {1}, {1}}, 16},
};

}  // namespace

void add_convolution_cases(Table& table) {
  for (const DType dtype : float_types()) {
    for (const Convolution& c : kConvolutions) {
      table.add({c.name, dtype}, [&c, dtype](Trial& trial) { check_shape(trial, c, dtype); });
    }
    for (const Convolution& c : kVaried) {
      table.add({c.name, dtype}, [&c, dtype](Trial& trial) { check_variants(trial, c, dtype); });
    }
  }
}

}  // namespace tenon::test
