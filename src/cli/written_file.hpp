#pragma once

#include <optional>
#include <string>

#include "ledger/ledger.hpp"
#include "locate/parting.hpp"
#include "verdict/printed_numbers.hpp"

// Files that the two programs of a check have written, in whatever format. These throw Error.
namespace stagescope {

// In what the two programs put out.
struct IoDifference {
  Gap gap;
  std::optional<std::array<OddNumber, 2>> odd;  // The reference's and the port's.
};

// None if the numbers agree to rounding. The gap lacks its name.
std::optional<IoDifference> DifferenceOfFiles(const Versions& paths, const Allowance& allowance);

std::optional<std::array<OddNumber, 2>> OddNumbersOf(const TextComparison& texts);

// Text with no table of real numbers in it.
bool IsLog(const std::string& path);

}  // namespace stagescope
