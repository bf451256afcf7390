// The fixture of the tests of quantised models. Scales are powers of two, and inputs are small
// multiples of such, so that float32 computes the references exactly.
#pragma once

#include <algorithm>

#include "tests/microsoft/fixture.hpp"

namespace tenon::test {

inline constexpr int kOnnxUint4 = 21;
inline constexpr int kOnnxInt4 = 22;

inline Tensor reals(const Tensor& x) {
  return x.to(DType::float32);
}

inline Tensor quantized(const Tensor& x, const Tensor& scale, const Tensor& zero_point) {
  const int lowest = zero_point.dtype() == DType::int8 ? -128 : 0;
  return clamp(round(x / scale) + reals(zero_point), lowest, lowest + 255).to(zero_point.dtype());
}

inline Tensor dequantized(const Tensor& x, const Tensor& scale, const Tensor& zero_point) {
  return (reals(x) - reals(zero_point)) * scale;
}

// The low bits of each element, in bytes that start anew with each row.
inline Tensor packed(const Tensor& codes, int bits) {
  const std::int64_t per_byte = 8 / bits;
  const std::int64_t length = codes.size(-1);
  const std::int64_t row_bytes = (length + per_byte - 1) / per_byte;
  const std::vector<std::int64_t> all = codes.to(DType::int64).to_vector<std::int64_t>();
  std::vector<std::uint8_t> bytes(all.size() / length * row_bytes);
  for (std::int64_t i = 0; i < std::ssize(all); ++i) {
    const std::int64_t column = i % length;
    const std::int64_t code = all[i] & ((1 << bits) - 1);
    bytes[i / length * row_bytes + column / per_byte] |= code << (column % per_byte * bits);
  }
  return tensor(bytes).view({-1, row_bytes});
}

// A weight of one of ONNX's 4-bit types.
inline Message nibbles(const std::string& name, int type, const Tensor& values) {
  constexpr int kRawData = 9;
  const auto bytes = packed(values.flatten(), 4).to_vector<std::uint8_t>();
  return tensor_header(name, type, values.shape()) +
         field(kRawData, std::string(bytes.begin(), bytes.end()));
}

class QuantizedTest : public ModelTest {
 protected:
  // The graph's input is "x", and its output "y".
  static Model model_of(const Messages& nodes, const Messages& weights) {
    return load({{untyped("x")}, {untyped("y")}, nodes, weights}, 21);
  }

  // One of ONNX Runtime's operators, whose inputs after "x" are weights or are left out.
  static Model runtime_node(const std::string& type, const std::vector<Tensor>& weights,
                            const Messages& attributes = {}) {
    Names names{"x"};
    Messages messages;
    for (const Tensor& values : weights) {
      names.push_back(values.defined() ? "w" + std::to_string(names.size()) : "");
      if (values.defined()) messages.push_back(weight(names.back(), values));
    }
    return model_of({microsoft_node(type, names, {"y"}, attributes)}, messages);
  }

  static Tensor answer(const Model& model, const Tensor& x) { return model.run({x}).at(0).cpu(); }

  static Names kernels(const Model& model, const Tensor& x) {
    Names names;
    for (const KernelTime& time : Runner(model).inspect({{"x", x}}).times()) {
      names.push_back(time.name);
    }
    return names;
  }

  // The stand-in declines the quantised kinds, and so does a GPU before Ampere.
  static bool has_quantized_kernels() {
    const std::string description = device().description();
    return device() == Device::cpu() || (device().name().starts_with("cuda") &&
                                         description.find("capability 7.") == std::string::npos);
  }

  Tensor integers(const Shape& shape, int low, int high, DType dtype) {
    return randint(low, high + 1, shape, {}, generator_).to(dtype);
  }

  Tensor bytes(const Shape& shape, DType dtype) {
    return dtype == DType::int8 ? integers(shape, -128, 127, dtype)
                                : integers(shape, 0, 255, dtype);
  }

  Tensor scales(const Shape& shape) {
    return 0x1p-7 * reals(pow(2, integers(shape, 0, 2, DType::int64)));
  }
  Tensor eighths(const Shape& shape) { return integers(shape, -16, 16, DType::float32) / 8; }

 private:
  Generator generator_{1};
};

}  // namespace tenon::test
