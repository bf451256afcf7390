// Times Fourier transforms, selection and elementary functions, as eager calls that are waited for.
//
//   signal DEVICE [PART OF A NAME]
#include <tenon/tenon.hpp>

#include <cstdint>
#include <cstdio>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "bench/timing.hpp"
#include "tests/formats/onnx_writer.hpp"

namespace {

using namespace tenon;

class Timer {
 public:
  Timer(Device device, std::string filter) : device_(device), filter_(std::move(filter)) {}

  // Prints the median of the runs that fit in a short while.
  void time(const std::string& name, const std::function<void()>& work) const {
    constexpr double kSeconds = 0.05;
    if (name.find(filter_) == std::string::npos) return;
    std::vector<double> times;
    for (double total = 0; total < kSeconds || times.size() < 3; total += times.back()) {
      times.push_back(bench::seconds_for([&] {
        work();
        device_.synchronize();
      }));
    }
    std::printf("%-44s %10.1f us\n", name.c_str(), bench::median(times) * 1e6);
  }

  Tensor uniform(const Shape& shape) const { return rand(shape, device_); }
  Device device() const { return device_; }

 private:
  Device device_;
  std::string filter_;
};

void time_transforms(const Timer& timer) {
  for (const Shape& shape :
       {Shape{24'000, 20}, Shape{3000, 400}, Shape{1000, 2048}, Shape{200, 6144}, Shape{1, 1 << 20},
        Shape{100, 1009}, Shape{1, 100'003}}) {
    const Tensor x = timer.uniform(shape);
    timer.time("rfft " + to_string(shape), [&] { rfft(x); });
  }
}

void time_suppression(const Timer& timer, std::int64_t classes, std::int64_t count,
                      std::int64_t most, float min_score) {
  const test::Message file = test::model_file(
      {{test::untyped("boxes"), test::untyped("scores")},
       {test::untyped("y")},
       {test::node("NonMaxSuppression", {"boxes", "scores", "most", "overlap", "least"}, {"y"})},
       {test::weight("most", tensor(most)), test::weight("overlap", tensor(0.5F)),
        test::weight("least", tensor(min_score))}});
  const Model model = Model::from_bytes(file.data(), file.size(), timer.device());
  const Tensor low = timer.uniform({1, count, 2}) * 600;
  const Tensor boxes = cat({low, low + 10 + timer.uniform({1, count, 2}) * 110}, 2);
  const Tensor scores = timer.uniform({1, classes, count});
  timer.time("selection: suppression " + to_string(Shape{classes, count}), [&] {
    model.run({boxes, scores});
  });
}

void time_selection(const Timer& timer) {
  struct TopK {
    Shape shape;
    int k;
  };
  for (const TopK& best :
       {TopK{{1, 128'000}, 5}, TopK{{32, 128'000}, 5}, TopK{{1, 200'000}, 1000}}) {
    const Tensor x = timer.uniform(best.shape);
    timer.time("selection: top " + std::to_string(best.k) + " of " + to_string(best.shape),
               [&] { topk(x, best.k); });
  }
  for (const Shape& shape : {Shape{1, 128'000}, Shape{1, 2'000'000}, Shape{1000, 1000}}) {
    const Tensor x = timer.uniform(shape);
    timer.time("selection: sort " + to_string(shape), [&] { sort(x); });
  }
  const Tensor mask = timer.uniform({4, 1080, 1920}) < 0.02;
  timer.time("selection: nonzero " + to_string(mask.shape()), [&] { nonzero(mask); });
  timer.time("bytes: any", [&] { mask.any(); });
  timer.time("bytes: sum", [&] { mask.sum(); });
  time_suppression(timer, 80, 25'200, 100, 0.9993F);
  time_suppression(timer, 1, 5000, INT64_MAX, -1);
  time_suppression(timer, 1, 20'000, INT64_MAX, -1);
}

void time_functions(const Timer& timer) {
  struct Function {
    std::string name;
    Tensor (*apply)(const Tensor&);
  };
  const std::vector<Function> functions{{"exp", exp},
                                        {"log", log},
                                        {"expm1", expm1},
                                        {"log1p", log1p},
                                        {"tanh", tanh},
                                        {"sigmoid", sigmoid},
                                        {"softplus", softplus},
                                        {"sin", sin},
                                        {"pow 4", [](const Tensor& x) { return pow(x, 4); }},
                                        {"pow 0.75", [](const Tensor& x) { return pow(x, 0.75); }}};
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Tensor x = (timer.uniform({100'000}) * 10).to(dtype);
    const std::string type = dtype == DType::float32 ? "float32 " : "float64 ";
    for (const Function& function : functions) {
      timer.time("function: " + type + function.name + " of 100,000", [&] { function.apply(x); });
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const Timer timer(Device(argc > 1 ? argv[1] : "cpu"), argc > 2 ? argv[2] : "");
  time_transforms(timer);
  time_selection(timer);
  time_functions(timer);
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
