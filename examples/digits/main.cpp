// Classifies handwritten digits with an ONNX model, on the best device that there is.
#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include <tenon/tenon.hpp>

#include "samples.hpp"

namespace {

constexpr std::string_view kShades = "  ..::--==++**##@";  // For 0 to 16 units of ink.

void classify(const tenon::Model& model, std::vector<Digit>& digits) {
  const tenon::Tensor probabilities = model.run({images_of(digits)})[0];
  const std::vector<int> answers = tenon::argmax(probabilities, 1).to_vector<int>();
  const std::vector<float> highest = tenon::amax(probabilities, 1).to_vector<float>();
  for (std::size_t i = 0; i < digits.size(); ++i) {
    digits[i].answer = answers[i];
    digits[i].probability = highest[i];
  }
}

// Each pixel is two characters wide, to look square. The line below the picture has the answer.
std::string draw_line(const Digit& digit, int row) {
  if (row == kSide) {
    const long percent = std::lround(100 * digit.probability);
    return "    " + std::to_string(digit.answer) + " (" + std::to_string(percent) + "%)";
  }
  std::string line;
  for (int column = 0; column < kSide; ++column) {
    line.append(2, kShades[digit.pixels[row * kSide + column]]);
  }
  return line;
}

void draw(const std::vector<Digit>& digits) {
  constexpr std::size_t kAcross = 5;
  for (std::size_t first = 0; first < digits.size(); first += kAcross) {
    std::cout << '\n' << std::left;
    for (int row = 0; row <= kSide; ++row) {
      for (std::size_t i = first; i < std::min(first + kAcross, digits.size()); ++i) {
        std::cout << std::setw(2 * kSide) << draw_line(digits[i], row);
      }
      std::cout << '\n';
    }
  }
}

void explain_why_no_gpu() {
  bool found_a_plugin = false;
  for (const tenon::PluginAttempt& attempt : tenon::plugin_report()) {
    if (attempt.state == tenon::PluginState::absent) continue;
    std::cout << "No GPU was used: " << attempt.path << ": " << attempt.message << '\n';
    found_a_plugin = true;
  }
  if (!found_a_plugin) std::cout << "No GPU was used, because no plugin was found.\n";
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: digits digits.onnx samples.txt\n";
    return 2;
  }
  const tenon::Device device = tenon::Device::best();
  const tenon::Model model(argv[1], device);
  std::vector<Digit> digits = read_digits(argv[2]);
  classify(model, digits);
  draw(digits);

  const auto is_right = [](const Digit& digit) { return digit.answer == digit.label; };
  std::cout << '\n'
            << "Read " << std::count_if(digits.begin(), digits.end(), is_right) << " of "
            << digits.size() << " digits correctly, on " << device << " (" << device.description()
            << ").\n";
  if (device.is_cpu()) explain_why_no_gpu();
} catch (const std::exception& error) {
  std::cerr << "digits: " << error.what() << '\n';
  return 1;
}
