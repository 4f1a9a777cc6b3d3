#include "cli/outputs.hpp"

#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "serialbox/index.hpp"
#include "trace/directory.hpp"

namespace stagescope {
namespace {

namespace fs = std::filesystem;

// The input itself, and the files that it holds, but for the reports that may have been put there.
std::vector<fs::path> PartsOf(const std::string& input) {
  std::vector<fs::path> parts = {PlaceOf(input)};
  std::error_code ignored;
  for (const fs::path& part : fs::directory_iterator(parts.front(), ignored)) {
    constexpr std::array kOthers = {".html", ".xml", ".csv", ".svg", ".folded"};
    const bool is_timeline = part.extension() == ".json" &&
                             part.filename().native().find("MetaData") == std::string::npos;
    if (!is_timeline && std::ranges::count(kOthers, part.extension().native()) == 0)
      parts.push_back(part);
  }
  return parts;
}

}  // namespace

std::string PlaceOf(const std::string& trace) {
  std::error_code ignored;
  if (const auto index = serialbox::LocationOfIndex(trace)) return index->directory;
  return fs::exists(trace, ignored) ? trace : trace.substr(0, trace.rfind(':'));
}

void RequireApart(const std::vector<std::string>& outputs, const std::vector<std::string>& inputs) {
  std::error_code ignored;
  std::vector<fs::path> seen;
  for (const std::string& output : outputs) {
    if (output.empty() || fs::is_other(output, ignored)) continue;
    for (const std::string& input : inputs) {
      const auto is_output = [&](const fs::path& part) {
        return fs::equivalent(part, output, ignored);
      };
      if (!input.empty() && fs::exists(output, ignored) &&
          std::ranges::any_of(PartsOf(input), is_output)) {
        throw Error("writing " + Quoted(output) + " would destroy the input " + Quoted(input) +
                    ". Write to another place");
      }
    }
    seen.push_back(fs::weakly_canonical(fs::absolute(output), ignored));
    if (std::ranges::count(seen, seen.back()) > 1)
      throw Error(Quoted(output) + " is named for two outputs. Give each its own");
  }
}

NoMoreOpen::NoMoreOpen(const std::vector<std::string>& inputs) : before_(umask(0)) {
  mode_t mask = before_;
  for (const std::string& input : inputs) {
    for (const fs::path& part : PartsOf(input)) {
      struct stat status{};
      if (part.extension() == kCommandSuffix || stat(part.c_str(), &status) != 0) continue;
      const mode_t needed = S_ISDIR(status.st_mode) ? S_IXOTH : S_IROTH;
      const bool is_public = (status.st_mode & needed) != 0;
      if (!is_public) mask |= S_IRWXO;
      if ((status.st_mode & (needed << 3U)) == 0 || (!is_public && status.st_gid != getegid()))
        mask |= S_IRWXG;
    }
  }
  umask(mask);
}

NoMoreOpen::~NoMoreOpen() { umask(before_); }

}  // namespace stagescope
