#include "report/markup.hpp"

#include <fmt/format.h>

#include <array>
#include <filesystem>

#include "base/text.hpp"

namespace stagescope {
namespace {

// CTest finds its tags by pattern and undoes no entities, so these cannot be escaped.
std::string CtestName(std::string_view name) {
  std::string text = Printable(name);
  for (char& c : text) {
    if (std::string_view("\"<>&").find(c) != std::string_view::npos) c = '_';
  }
  return text;
}

}  // namespace

// Printable has removed what XML cannot hold at all.
std::string Xml(std::string_view text) {
  std::string out;
  for (const char c : Printable(text)) {
    const size_t special = std::string_view("&<>\"").find(c);
    constexpr std::array kEntities = {"&amp;", "&lt;", "&gt;", "&quot;"};
    out += special == std::string_view::npos ? std::string(1, c) : kEntities[special];
  }
  return out;
}

std::string CsvText(std::string_view text) {
  std::string cell = Printable(text);
  if (cell.find_first_of("=+-@") == 0) cell.insert(0, "'");
  if (cell.find_first_of(",\"") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + "\"";
}

std::string CtestMeasurement(std::string_view name, double value) {
  return fmt::format(
      "<CTestMeasurement type=\"numeric/double\" name=\"{}\">{}</CTestMeasurement>\n",
      CtestName(name), value);
}

std::string CtestFile(std::string_view name, const std::string& path) {
  return fmt::format("<CTestMeasurementFile type=\"file\" name=\"{}\">{}</CTestMeasurementFile>\n",
                     CtestName(name), CtestName(std::filesystem::absolute(path).native()));
}

}  // namespace stagescope
