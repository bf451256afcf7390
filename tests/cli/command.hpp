// Running the `tenon` command, with no shell in between.
#pragma once

#include <gmock/gmock.h>

#include <utility>

#include "tests/formats/program.hpp"

namespace tenon::test {

inline Outcome run_tenon(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), TENON_COMMAND);
  return run_program(std::move(arguments));
}

// The command exits with `status`, gives `cause` on standard error, and prints nothing else.
inline void expect_failure(const std::vector<std::string>& arguments, int status,
                           const std::string& cause) {
  const Outcome outcome = run_tenon(arguments);
  EXPECT_EQ(outcome.status, status) << outcome.err;
  EXPECT_THAT(outcome.err, testing::HasSubstr(cause));
  EXPECT_EQ(outcome.out, "");
}

}  // namespace tenon::test
