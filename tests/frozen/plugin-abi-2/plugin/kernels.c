/* Reductions, products and indexing, on row-major operands of 64-bit types. */
#include <inttypes.h>
#include <stdio.h>

#include "plain.h"

static plain_value combine(tenon_combiner combiner, tenon_dtype type, plain_value total,
                           plain_value next) {
  switch (combiner) {
    case TENON_COMBINE_PRODUCT: return plain_apply(TENON_OP_MUL, type, total, next);
    case TENON_COMBINE_MAX: return plain_apply(TENON_OP_MAX, type, total, next);
    case TENON_COMBINE_MIN: return plain_apply(TENON_OP_MIN, type, total, next);
    case TENON_COMBINE_ASSIGN: return next;
    default: return plain_apply(TENON_OP_ADD, type, total, next);
  }
}

/* By halves, so that rounding errors grow with the logarithm of the count. */
static plain_value fold(tenon_combiner combiner, tenon_dtype type, const plain_value* x,
                        int64_t count) {
  if (count == 1) return *x;
  const int64_t half = count / 2;
  return combine(combiner, type, fold(combiner, type, x, half),
                 fold(combiner, type, x + half, count - half));
}

/* The first position of the maximum or minimum, or of NaN, which alone differs from itself. */
static int64_t find_best(tenon_combiner combiner, tenon_dtype type, const plain_value* x,
                         int64_t count) {
  const plain_value best = fold(combiner, type, x, count);
  int64_t position = 0;
  while (plain_apply(TENON_OP_NOT_EQUAL, type, x[position], best).bits &&
         plain_apply(TENON_OP_EQUAL, type, x[position], x[position]).bits) {
    ++position;
  }
  return position;
}

void plain_reduce(const tenon_node* node) {
  const tenon_combiner combiner = node->params.reduce->combiner;
  const tenon_dtype type = node->inputs->dtype;
  const int64_t rows = plain_count(node->outputs, 0);
  const int64_t length = plain_count(node->inputs, 0) / rows;
  const plain_value* x = node->inputs->data;
  plain_value* y = node->outputs->data;
  for (int64_t row = 0; row < rows; ++row, x += length) {
    switch (combiner) {
      case TENON_COMBINE_ARGMAX:
        y[row].integer = find_best(TENON_COMBINE_MAX, type, x, length);
        break;
      case TENON_COMBINE_ARGMIN:
        y[row].integer = find_best(TENON_COMBINE_MIN, type, x, length);
        break;
      case TENON_COMBINE_MEAN:
        y[row].real = fold(TENON_COMBINE_SUM, type, x, length).real / (double)length;
        break;
      default: y[row] = fold(combiner, type, x, length);
    }
  }
}

void plain_scan(const tenon_node* node) {
  const tenon_combiner combiner = node->params.scan->combiner;
  const int64_t count = plain_count(node->inputs, 0);
  const int64_t length = plain_count(node->inputs, node->inputs->rank - 1);
  const plain_value* x = node->inputs->data;
  plain_value* y = node->outputs->data;
  for (int64_t i = 0; i < count; ++i) {
    y[i] = i % length == 0 ? x[i] : combine(combiner, node->inputs->dtype, y[i - 1], x[i]);
  }
}

void plain_matmul(const tenon_node* node) {
  const tenon_operand* result = node->outputs;
  const int64_t height = result->shape[result->rank - 2];
  const int64_t width = result->shape[result->rank - 1];
  const int64_t depth = node->inputs[0].shape[result->rank - 1];
  const int64_t count = plain_count(result, 0);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t row = i / width;
    const int64_t batch = row / height;
    const plain_value* a = (const plain_value*)node->inputs[0].data + row * depth;
    const plain_value* b = (const plain_value*)node->inputs[1].data + batch * depth * width;
    plain_value sum = {0};
    for (int64_t k = 0; k < depth; ++k) {
      const plain_value term =
          plain_apply(TENON_OP_MUL, result->dtype, a[k], b[k * width + i % width]);
      sum = plain_apply(TENON_OP_ADD, result->dtype, sum, term);
    }
    ((plain_value*)result->data)[i] = sum;
  }
}

/* The place in `table` that element `position` of the indices names, or null with a message. */
static plain_value* look_up(const tenon_node* node, const tenon_operand* table, int32_t axis,
                            int64_t position, tenon_message* error) {
  const tenon_operand* indices = &node->inputs[1];
  const int64_t index = ((const int64_t*)indices->data)[position];
  const int64_t size = table->shape[axis];
  if (index < -size || index >= size) {
    snprintf(error->text, sizeof error->text,
             "%s: index %" PRId64 " is out of range for a dimension of size %" PRId64, node->label,
             index, size);
    return NULL;
  }
  const int64_t outer = position / plain_count(indices, axis);
  const int64_t inner = plain_count(indices, axis + 1);
  const int64_t row = outer * size + (index < 0 ? index + size : index);
  return (plain_value*)table->data + row * inner + position % inner;
}

tenon_status plain_gather(const tenon_node* node, tenon_message* error) {
  const int64_t count = plain_count(node->outputs, 0);
  plain_value* y = node->outputs->data;
  for (int64_t i = 0; i < count; ++i) {
    const plain_value* source = look_up(node, node->inputs, node->params.gather->axis, i, error);
    if (!source) return TENON_ERROR_OUT_OF_RANGE;
    y[i] = *source;
  }
  return TENON_OK;
}

tenon_status plain_scatter(const tenon_node* node, tenon_message* error) {
  const tenon_scatter_params* params = node->params.scatter;
  const int64_t count = plain_count(node->inputs, 0);
  const plain_value* updates = node->inputs->data;
  for (int64_t i = 0; i < count; ++i) {
    plain_value* target = look_up(node, node->outputs, params->axis, i, error);
    if (!target) return TENON_ERROR_OUT_OF_RANGE;
    *target = combine(params->combiner, node->outputs->dtype, *target, updates[i]);
  }
  return TENON_OK;
}
