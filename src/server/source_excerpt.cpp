#include "server/source_excerpt.hpp"

#include <fmt/format.h>

#include <chrono>
#include <filesystem>
#include <sstream>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "report/markup.hpp"
#include "report/statement_report.hpp"

namespace stagescope {
namespace {

constexpr uint64_t kMostSourceBytes = uint64_t{64} << 20U;
constexpr size_t kLongestSourceLine = 400;

struct LineRange {
  uint32_t line;
  uint32_t before;
  uint32_t after;
};

int64_t WrittenNs(const std::filesystem::path& path) {
  std::error_code ignored;
  const auto time =
      std::chrono::file_clock::to_sys(std::filesystem::last_write_time(path, ignored));
  return std::chrono::nanoseconds(time.time_since_epoch()).count();
}

// Throws Error.
Json LinesOf(const std::filesystem::path& path, const LineRange& range, const Trace& trace) {
  const File file = File::OpenForReading(path);
  const int64_t started = trace.processes.front().origin.started_unix_ns;
  // Its lines may have moved, and another one would be taken for the guilty one.
  if (WrittenNs(path) > (started > 0 ? started : WrittenNs(trace.path)))
    throw Error(Quoted(path.filename().native()) + " has changed since this run");
  std::istringstream text(file.ReadText(0, std::min(file.Size(), kMostSourceBytes)));
  Json lines = Json::array();
  std::string line;
  for (uint64_t number = 1;
       number <= uint64_t{range.line} + range.after && std::getline(text, line); ++number) {
    if (number + range.before < range.line) continue;
    if (line.ends_with('\r')) line.pop_back();
    lines.push_back(
        {number, Printable(Replaced(line.substr(0, kLongestSourceLine), '\t', "    "))});
  }
  return lines;
}

Json Excerpt(const std::filesystem::path& path, const LineRange& range, const Trace& trace,
             const std::string& remark, bool reads_file) {
  Json json = {{"where", fmt::format("{}:{}", Printable(path.filename().native()), range.line)},
               {"path", Printable(path.native())},
               {"line", range.line},
               {"remark", remark},
               {"lines", Json::array()}};
  try {
    if (reads_file) json["lines"] = LinesOf(path, range, trace);
  } catch (const Error& error) {
    json["remark"] = remark + "; " + error.what();
  }
  return json;
}

}  // namespace

Json ExcerptOf(const Trace& trace, CallId call, bool reads_file) {
  const uint32_t site = trace.calls()[call].site;
  if (site == kNone || trace.sites[site].file.empty()) return {};
  const Origin& origin = trace.ProcessOf(call).origin;
  return Excerpt(std::filesystem::path(origin.directory) / trace.sites[site].file,
                 {trace.sites[site].line, 0, 6}, trace, "the stage begins here", reads_file);
}

Json ExcerptOf(const GuiltyStatement::Place& statement, const Trace& trace, bool reads_file) {
  Json json = Excerpt(std::filesystem::path(statement.directory) / statement.file,
                      {statement.line, 3, 3}, trace, AssignmentText(statement), reads_file);
  if (json["lines"].empty() && !statement.source.empty())
    json["lines"].push_back({statement.line, Printable(statement.source)});
  json["debug"] = statement.debug;
  return json;
}

}  // namespace stagescope
