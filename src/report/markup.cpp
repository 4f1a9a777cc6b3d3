#include "report/markup.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"

namespace stagescope {
namespace {

// CTest finds its tags by pattern and undoes no entities, so these cannot be escaped.
std::string CtestName(std::string_view name) {
  std::string text = Printable(name);
  for (const char c : {'"', '<', '>', '&'}) std::ranges::replace(text, c, '_');
  return text;
}

}  // namespace

std::string Replaced(std::string_view text, char from, std::string_view to) {
  std::string out;
  for (const char& c : text) out += c == from ? to : std::string_view(&c, 1);
  return out;
}

// Printable has removed what XML cannot hold at all.
std::string Xml(std::string_view text) {
  const std::string opened = Replaced(Replaced(Printable(text), '&', "&amp;"), '<', "&lt;");
  return Replaced(Replaced(opened, '>', "&gt;"), '"', "&quot;");
}

std::string CsvText(std::string_view text) {
  std::string cell = Printable(text);
  if (cell.find_first_of("=+-@") == 0) cell.insert(0, "'");
  if (cell.find_first_of(",\"") == std::string::npos) return cell;
  return '"' + Replaced(cell, '"', "\"\"") + '"';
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
