// The ways to run a program, which must all agree.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tests/property/machine.hpp"
#include "tests/support/array.hpp"

namespace tenon::test {

enum class Mode {
  eager,
  replayed,
  nested,  // The first half is a graph, which is replayed in the capture of the second.
};

// How the real inputs of a program are drawn.
struct Draws {
  DType rounding;  // They are values of this type, whatever type holds them.
  // With a seed, some of them hold infinities, NaN, the largest finite value or 2^23.
  std::optional<std::uint32_t> extremes;
  // With a seed, each element then moves towards zero by up to two roundings.
  std::optional<std::uint32_t> nudges;
  bool overflows = false;  // Whether the largest finite value becomes infinite instead.
};

// A program runs for several rounds. Before each but the first, some inputs get new values, by a
// copy or by rebinding, and the others keep whatever the program wrote to them. After each round
// the outputs and the inputs are read.
struct Outcome {
  struct Reading {
    std::string name;
    Array array;
  };

  std::vector<Reading> readings;
  std::string plan;
};

// Runs eagerly on the CPU, and finds out which inputs the program wants.
struct FirstRun {
  FirstRun(const Program& program, const Draws& draws, DType dtype);

  std::vector<InputSpec> inputs;
  Outcome outcome;
  double largest = 1;   // The greatest magnitude along the way.
  std::string listing;  // What each step read and gave.
};

Outcome run(const Program& program, const std::vector<InputSpec>& inputs, const Draws& draws,
            Device device, Mode mode);

}  // namespace tenon::test
