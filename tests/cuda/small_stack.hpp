// A few layers of a decoder, in the many forms that models give them, for one token at a time.
#pragma once

#include <tenon/tenon.hpp>

#include <cstdint>
#include <vector>

namespace tenon::test {

enum class RotaryForm {
  kNone,
  kRotateHalf,  // x * cos + cat(-x2, x1) * sin
  kByHalves,    // cat(x1 * cos - x2 * sin, x2 * cos + x1 * sin), on queries and keys together.
  kBackwards    // Turns the other way, which the megakernel does not.
};

struct StackForm {
  const char* name = "";
  DType dtype = DType::float16;
  bool has_float32_caches = false;
  int layers = 3;
  std::int64_t hidden = 192, inner = 352, vocabulary = 1001;
  std::int64_t heads = 6, key_heads = 2, head_dim = 64;
  std::int64_t capacity = 160;
  RotaryForm rotary = RotaryForm::kRotateHalf;
  bool normalizes_heads = false;
  bool is_gpt = false;  // Layer normalisation, biases and GELU, in place of RMS and SwiGLU.
  bool has_mask = false;
  int bits = 16;
  int block_size = 32;
  bool has_zeros = false;
  bool has_float32_scales = false;
};

class SmallStack {
 public:
  // Equal forms have equal weights and caches.
  SmallStack(const StackForm& form, Device device);

  // Has the next step take a new token at this position, and see the keys up to there.
  void move_to(std::int64_t position);

  // Gives the logits, and then each layer's hidden state if they are wanted.
  std::vector<Tensor> step(bool gives_hidden_states) const;

  const std::vector<Tensor>& caches() const { return caches_; }

 private:
  struct Linear {
    Tensor weights, scales, zeros, bias;
  };
  struct Norm {
    Tensor weight, bias;
  };
  struct Layer {
    Norm attention_norm, feed_forward_norm;
    Linear qkv, out, gate, up, down;
  };

  Tensor uniform(const Shape& shape, DType dtype, double low = -1, double high = 1);
  Linear make_linear(std::int64_t rows, std::int64_t columns);
  Norm make_norm(std::int64_t width);

  Tensor apply(const Linear& linear, const Tensor& x) const;
  Tensor apply(const Norm& norm, const Tensor& x) const;
  Tensor rotate(const Tensor& x) const;
  Tensor attend(const Tensor& qkv, const Tensor& keys, const Tensor& values) const;

  StackForm form_;
  Device device_;
  DType cache_type_;
  Generator generator_;
  std::vector<Layer> layers_;
  Norm last_norm_;
  Linear words_;
  Tensor query_weight_, key_weight_;
  std::vector<Tensor> caches_;
  Tensor token_, position_, key_count_, cosines_, sines_, mask_;
};

}  // namespace tenon::test
