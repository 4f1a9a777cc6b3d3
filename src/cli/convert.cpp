#include "formats/convert.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/outputs.hpp"
#include "cli/temporary_path.hpp"
#include "cli/terminal.hpp"
#include "formats/open.hpp"
#include "report/style.hpp"
#include "trace/copy.hpp"
#include "trace/reader.hpp"

namespace stagescope {
namespace {

namespace fs = std::filesystem;

struct ConvertArguments {
  std::string source;
  std::string target;
  Options options;
};

std::vector<CaptureId> Chosen(const Trace& trace, const Filter& filter) {
  const auto misses = filter.Misses(trace.stages(), trace.FieldNames());
  if (!misses.empty()) throw Error(misses.front().message);
  std::vector<CaptureId> chosen;
  for (CaptureId id = 0; id < trace.captures().size(); ++id) {
    if (trace.KeptBy(filter, trace.CallOf(id)) && filter.KeepsField(trace.FieldOf(id).name))
      chosen.push_back(id);
  }
  return chosen;
}

std::optional<FileFormat> FormatOf(const std::string& path) {
  const std::string suffix = Lowercase(fs::path(path).extension().native());
  if (suffix == ".npz") return FileFormat::kNpz;
  if (suffix == ".safetensors") return FileFormat::kSafetensors;
  if (suffix == ".nc" || suffix == ".nc4") return FileFormat::kNetcdf;

  return std::nullopt;
}

// Any other ending, or the name of a format, was meant as something else.
bool NamesATrace(const std::string& target) {
  constexpr std::array kFormats = {"npy", "npz",  "safetensors", "nc", "netcdf",
                                   "h5",  "hdf5", "serialbox",   ""};
  const fs::path name = Lowercase(target);
  const bool is_bare = !name.has_extension() && !name.filename().native().starts_with('.') &&
                       std::ranges::count(kFormats, name.native()) == 0;
  return is_bare || name.extension() == ".trace" || IsNativeTrace(target);
}

Notes Write(const ConvertArguments& given, const Trace& trace,
            const std::vector<CaptureId>& chosen) {
  const bool overwrite = given.options.contains("overwrite");
  const size_t colon = given.target.rfind(':');
  const bool is_archive = colon != std::string::npos &&
                          given.target.find('/', colon) == std::string::npos &&
                          !FormatOf(given.target);
  const std::string place = is_archive ? given.target.substr(0, colon) : given.target;
  if (std::error_code ignored;
      (overwrite || !is_archive) && fs::equivalent(PlaceOf(given.source), place, ignored)) {
    throw Error(Quoted(given.target) +
                " could replace what it is made from. Write to another place");
  }
  const auto format = FormatOf(given.target);
  if (is_archive ? place.empty() || colon + 1 == given.target.size()
                 : !format && !NamesATrace(given.target)) {
    throw Error("the target " + Quoted(given.target) +
                " does not say what to write. End it in .npz, .safetensors, .nc or .trace, or give "
                "a Serialbox archive as DIR:PREFIX");
  }
  if (format) RequireApart({given.target}, {given.source});
  const NoMoreOpen mask({given.source});
  if (!format && !is_archive) {
    WriteTraceCopy(trace, given.target, given.options);
    return trace.processes.front().meta.empty()
               ? Notes()
               : Notes{"a trace keeps no global meta-info or attributes"};
  }
  if (given.options.contains("compress")) throw Error("--compress is only for a trace");
  if (chosen.empty()) throw Error(Quoted(given.source) + " holds no fields");
  if (!format)
    return WriteSerialbox(trace, chosen, {place, given.target.substr(colon + 1)}, overwrite);
  if (!overwrite && fs::exists(given.target)) {
    throw Error(Quoted(given.target) +
                " exists already. Choose another path, or replace it with --overwrite");
  }
  const TemporaryPath draft(given.target + "." + std::to_string(getpid()));
  Notes notes = WriteArrayFile(trace, chosen, *format, draft.path());
  if (std::rename(draft.path().c_str(), given.target.c_str()) != 0) {
    throw Error(SystemFailure("write", given.target));
  }
  return notes;
}

int Convert(const ConvertArguments& given) {
  const Filter filter(FilterTextOf(given.options));
  Trace trace = OpenTrace(given.source);
  if (trace.without_records && !filter.DropsCalls() && FormatOf(given.target))
    trace = trace.without_records();
  const std::vector<CaptureId> chosen = Chosen(trace, filter);
  if (chosen.empty() && filter.text() != FilterText{})
    throw Error("the filters leave no field of " + Quoted(given.source));
  // A copy gets checksums of its own, which would vouch for what is damaged.
  if (!IsNativeTrace(given.source) && (trace.pads_shapes || trace.format.starts_with("npz"))) {
    trace.store->Verify(trace, ProgressBar("verifying").progress());
  }
  Notes notes = Write(given, trace, chosen);
  for (const Skipped& skipped : trace.skipped)
    notes.push_back(Quoted(skipped.name) + " is skipped: " + skipped.reason);
  if (!trace.IsWhole())
    notes.push_back(Quoted(given.source) + " is cut short, which only a trace goes on saying");
  Print("wrote " + Counted(chosen.size(), "field") + " to " + Printable(given.target) + "\n");
  for (const std::string& note : notes) Print("note: " + note + "\n");
  return kSuccess;
}

}  // namespace

Action DefineConvert(Command& command) {
  const auto given = std::make_shared<ConvertArguments>();
  command.Describe("Write a trace, or a part of it, in another format",
                   "  stagescope convert run.trace run.npz\n"
                   "  stagescope convert run.trace archive:model\n"
                   "  stagescope convert run.trace small.trace --stage flux --calls 7 --compress");
  command.Argument("SOURCE", given->source, "A trace, a Serialbox archive, or a file of arrays");
  command.Argument("TARGET", given->target,
                   "FILE.npz, FILE.safetensors, FILE.nc, DIR.trace, or DIR:PREFIX for Serialbox");
  command.FilterOptions(given->options);
  for (const char* name : {"overwrite", "compress"})
    command.RecordOption(RecordOptionNamed(name), given->options);
  return [given] { return Convert(*given); };
}

}  // namespace stagescope
