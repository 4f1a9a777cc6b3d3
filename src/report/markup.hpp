#pragma once

#include <string>
#include <string_view>

// Puts users' text into other formats, where it must stay text.
namespace stagescope {

std::string Replaced(std::string_view text, char from, std::string_view to);
std::string Xml(std::string_view text);
// A spreadsheet would run a cell that starts like a formula, so an apostrophe goes before it.
std::string CsvText(std::string_view text);
// A line that CTest picks out of a test's output, for CDash.
std::string CtestMeasurement(std::string_view name, double value);
std::string CtestFile(std::string_view name, const std::string& path);

}  // namespace stagescope
