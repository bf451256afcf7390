/* Convolution and pooling, on row-major float64 operands. */
#include <math.h>

#include "plain.h"

enum { kFirstSpaceDimension = 2 };
enum { kInPadding = -1, kPastPadding = -2 };

static int64_t count_taps(const tenon_node* node, const tenon_window* window) {
  int64_t taps = 1;
  for (int d = 0; d < node->inputs->rank - kFirstSpaceDimension; ++d)
    taps *= window->size[d];
  return taps;
}

/* Where, in one channel of x, a tap of the window of output element `position` falls. */
static int64_t locate_tap(const tenon_node* node, const tenon_window* window, int64_t position,
                          int64_t tap) {
  const int64_t* x_space = node->inputs->shape + kFirstSpaceDimension;
  const int64_t* y_space = node->outputs->shape + kFirstSpaceDimension;
  int64_t offset = 0;
  int in_padding = 0;
  for (int d = node->inputs->rank - kFirstSpaceDimension - 1; d >= 0; --d) {
    const int64_t start = position % y_space[d] * window->stride[d] - window->pad_before[d];
    const int64_t at = start + tap % window->size[d] * window->dilation[d];
    if (at >= x_space[d] + window->pad_after[d]) return kPastPadding;
    in_padding |= at < 0 || at >= x_space[d];
    offset += at * plain_count(node->inputs, kFirstSpaceDimension + d + 1);
    position /= y_space[d];
    tap /= window->size[d];
  }
  return in_padding ? kInPadding : offset;
}

static double convolve_at(const tenon_node* node, int64_t position) {
  const tenon_convolution_params* params = node->params.convolution;
  const int64_t filters = node->inputs[1].shape[0];
  const int64_t channels = node->inputs[1].shape[1];
  const int64_t taps = count_taps(node, &params->window);
  const int64_t x_plane = plain_count(node->inputs, kFirstSpaceDimension);
  const int64_t y_channel = position / plain_count(node->outputs, kFirstSpaceDimension);
  const int64_t group = y_channel / (filters / params->groups); /* Counted across the batch. */
  const double* x = (const double*)node->inputs[0].data + group * channels * x_plane;
  const double* weight =
      (const double*)node->inputs[1].data + y_channel % filters * channels * taps;

  double sum = 0;
  for (int64_t tap = 0; tap < taps; ++tap) {
    const int64_t offset = locate_tap(node, &params->window, position, tap);
    if (offset < 0) continue;
    for (int64_t c = 0; c < channels; ++c)
      sum += x[c * x_plane + offset] * weight[c * taps + tap];
  }
  return sum;
}

static double pool_at(const tenon_node* node, int64_t position) {
  const tenon_pool_params* params = node->params.pool;
  const int64_t taps = count_taps(node, &params->window);
  const int64_t x_plane = plain_count(node->inputs, kFirstSpaceDimension);
  const int64_t channel = position / plain_count(node->outputs, kFirstSpaceDimension);
  const double* x = (const double*)node->inputs->data + channel * x_plane;

  double largest = -INFINITY;
  double sum = 0;
  double divisor = 0;
  for (int64_t tap = 0; tap < taps; ++tap) {
    const int64_t offset = locate_tap(node, &params->window, position, tap);
    if (offset == kInPadding && params->mode == TENON_POOL_AVERAGE_PADDED) ++divisor;
    if (offset < 0) continue;
    if (x[offset] > largest || isnan(x[offset])) largest = x[offset];
    sum += x[offset];
    ++divisor;
  }
  return params->mode == TENON_POOL_MAX ? largest : sum / divisor;
}

static void fill(const tenon_node* node, double (*value_at)(const tenon_node*, int64_t)) {
  const int64_t count = plain_count(node->outputs, 0);
  double* y = node->outputs->data;
  for (int64_t i = 0; i < count; ++i)
    y[i] = value_at(node, i);
}

void plain_convolution(const tenon_node* node) {
  fill(node, convolve_at);
}

void plain_pool(const tenon_node* node) {
  fill(node, pool_at);
}
