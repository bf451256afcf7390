// Reads files of handwritten digits, such as samples.txt.
#pragma once

#include <cstdint>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include <tenon/tenon.hpp>

inline constexpr int kSide = 8;
inline constexpr int kPixels = kSide * kSide;
inline constexpr int kFullInk = 16;

struct Digit {
  int label = 0;
  std::vector<int> pixels = std::vector<int>(kPixels);
  // What a classifier made of it.
  int answer = 0;
  float probability = 0;
};

inline std::vector<Digit> read_digits(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot open " + path);
  std::stringstream numbers;
  for (std::string line; std::getline(file, line);) {
    numbers << line.substr(0, line.find('#')) << '\n';
  }

  std::vector<Digit> digits;
  const auto read_up_to = [&](int highest) {
    int number = 0;
    if (numbers >> number && number >= 0 && number <= highest) return number;
    throw std::runtime_error(path + ": sample " + std::to_string(digits.size()) +
                             " is not a label from 0 to 9 and 64 pixels from 0 to 16");
  };
  do {
    Digit& digit = digits.emplace_back();
    digit.label = read_up_to(9);
    for (int& ink : digit.pixels) {
      ink = read_up_to(kFullInk);
    }
  } while (!(numbers >> std::ws).eof());
  return digits;
}

// As float32[digits, 1, 8, 8].
inline tenon::Tensor images_of(const std::vector<Digit>& digits) {
  std::vector<float> pixels;
  for (const Digit& digit : digits) {
    pixels.insert(pixels.end(), digit.pixels.begin(), digit.pixels.end());
  }
  return tenon::tensor(pixels, {static_cast<std::int64_t>(digits.size()), 1, kSide, kSide});
}
