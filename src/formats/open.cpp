#include "formats/open.hpp"

#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/serialbox.hpp"
#include "trace/reader.hpp"

namespace stagescope {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void RefuseMissing(const std::string& path, const std::error_code& cause) {
  if (cause && cause != std::errc::no_such_file_or_directory) {
    throw Error("cannot open " + Quoted(path) + ": " + cause.message());
  }
  const fs::path parent = fs::path(path).parent_path();
  std::vector<std::string> siblings;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(parent.empty() ? "." : parent, ignored)) {
    if (entry.is_directory(ignored)) siblings.push_back(parent / entry.path().filename());
  }
  throw Error(Quoted(path) + " does not exist" +
              (siblings.empty() ? "" : "; " + DescribeNearest(path, siblings)) +
              ". Record a trace with: stagescope run -o " + ShellWord(path) + " -- PROGRAM");
}

}  // namespace

Trace OpenTrace(const std::string& path) {
  std::error_code error;
  if (!fs::exists(path, error)) {
    const size_t colon = path.rfind(':');
    std::error_code ignored;
    if (colon == std::string::npos || !fs::is_directory(path.substr(0, colon), ignored)) {
      RefuseMissing(path, error);
    }
    return ReadSerialbox(path, path.substr(0, colon), path.substr(colon + 1));
  }
  if (IsNativeTrace(path)) return ReadNativeTrace(path);
  if (fs::is_directory(path, error) && !SerialboxPrefixes(path).empty()) {
    return ReadSerialbox(path, path, std::nullopt);
  }
  throw Error(Quoted(path) + " is not a trace" +
              (fs::is_directory(path, error) && fs::is_empty(path, error) ? ": it is empty" : "") +
              ". Give a directory that `stagescope run` wrote, or one with a Serialbox archive");
}

}  // namespace stagescope
