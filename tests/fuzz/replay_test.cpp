// Inputs with which a fuzzer once found a bug, in a directory for each target.
#include <gtest/gtest.h>

#include <filesystem>

#include "base/file.hpp"
#include "targets.hpp"

namespace stagescope {
namespace {

TEST(Fuzzing, WhatWasFoundIsRefusedOrRead) {
  size_t count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(FOUND)) {
    if (entry.is_directory()) continue;
    const std::string target = entry.path().parent_path().filename();
    EXPECT_NO_THROW(fuzz::Run(target, File::OpenForReading(entry.path()).ReadAll()))
        << entry.path();
    ++count;
  }
  EXPECT_GT(count, 0U);
}

}  // namespace
}  // namespace stagescope
