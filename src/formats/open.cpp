#include "formats/open.hpp"

#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/array_files.hpp"
#include "formats/serialbox.hpp"
#include "serialbox/index.hpp"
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
    if (entry.is_directory(ignored) || entry.path().extension() == fs::path(path).extension()) {
      siblings.push_back(parent / entry.path().filename());
    }
  }
  throw Error(Quoted(path) + " does not exist" +
              (siblings.empty() ? "" : "; " + DescribeNearest(path, siblings)) +
              ". Record a trace with: stagescope run -o " + ShellWord(path) + " -- PROGRAM");
}

Trace TraceOfFile(const std::string& path, VariableFile file) {
  if (file.variables.empty() && !file.skipped.empty()) {
    throw Error(Quoted(path) +
                " holds no array that can be read: " + Quoted(file.skipped.front().name) +
                " is skipped, since " + file.skipped.front().reason);
  }
  return TraceOfVariables(path, std::move(file));
}

Trace OpenDirectory(const std::string& path) {
  if (IsNativeTrace(path)) return ReadNativeTrace(path);
  if (!serialbox::PrefixesIn(path).empty()) return ReadSerialbox(path, path, std::nullopt);
  if (auto files = ReadArrayDirectory(path)) return TraceOfFile(path, std::move(*files));
  throw Error(Quoted(path) + " is not a trace" + (fs::is_empty(path) ? ": it is empty" : "") +
              ". Give a directory that `stagescope run` wrote, or one with a Serialbox archive or "
              "files of arrays");
}

}  // namespace

Trace OpenTrace(const std::string& path) {
  std::error_code error;
  if (fs::is_directory(path, error)) return OpenDirectory(path);
  if (!fs::exists(path, error)) {
    const size_t colon = path.rfind(':');
    const std::string front = path.substr(0, colon);
    std::error_code ignored;
    if (colon == std::string::npos || !fs::exists(front, ignored)) RefuseMissing(path, error);
    const ReadAs as{TypeNamed(path.substr(colon + 1), [](auto type) { return Traits(type).name; })};
    if (as.untyped && IsFloating(*as.untyped) && SizeOf(*as.untyped) <= 2) {
      auto file = fs::is_directory(front, ignored) ? ReadArrayDirectory(front, as)
                                                   : ReadArrayFile(front, as);
      if (file) return TraceOfFile(path, std::move(*file));
    }
    if (fs::is_directory(front, ignored)) return ReadSerialbox(path, front, path.substr(colon + 1));
    return TraceOfFile(path, ReadRaw(front, path.substr(colon + 1)));
  }
  if (const auto archive = serialbox::LocationOfIndex(path))
    return ReadSerialbox(path, archive->directory, archive->prefix);
  if (auto file = ReadArrayFile(path)) return TraceOfFile(path, std::move(*file));
  const std::string directory = fs::absolute(path).parent_path();
  if (path.ends_with(".dat") && !serialbox::PrefixesIn(directory).empty()) {
    throw Error(Quoted(path) +
                " is a part of a Serialbox archive. Give its directory or its MetaData file, and "
                "pick the field with --field");
  }
  throw Error(
      Quoted(path) + " is not a trace" +
      (fs::is_empty(path)
           ? ": it is empty"
           : ", nor an npy, npz, safetensors, netCDF or HDF5 file, nor a table of numbers") +
      ". If it is raw binary, give its type and shape, as in " +
      ShellWord(path + ":float64[64,48]"));
}

}  // namespace stagescope
