
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/process.hpp"
#include "cli/temporary_path.hpp"
#include "cli/terminal.hpp"
#include "cli/verdict.hpp"
#include "formats/open.hpp"
#include "report/diff_text.hpp"
#include "report/json.hpp"
#include "report/wording.hpp"

namespace stagescope {
namespace {

struct ShellArguments {
  std::string reference;
  std::string run;
  std::string call;
  std::string field;
  bool input = false;
  VerdictOptions verdict;
};

uint32_t ChosenResult(const ShellArguments& given, const DiffResult& diff) {
  if (given.call.empty()) {
    if (!diff.findings.empty()) return BlamedResult(diff, diff.findings.front());
    throw Error("there is no finding to open; name a call and a field");
  }
  const CaptureId capture = diff.run->SelectField(diff.run->Select(CallSelector::Parse(given.call)),
                                                  Unescaped(given.field), given.input);
  const auto found = std::ranges::find(diff.results, capture, &FieldResult::run);
  if (found == diff.results.end())
    throw Error(FieldText(*diff.run, capture) + " was not compared; read it with stagescope.open");
  return static_cast<uint32_t>(found - diff.results.begin());
}

Json SaveArray(const ArrayView& view, const std::string& path) {
  std::string cells(view.cells() * SizeOf(view.type), '\0');
  view.CopyTo(reinterpret_cast<std::byte*>(cells.data()), Order::kRowMajor);
  WriteFile(path, cells);
  return {{"file", path}, {"type", Traits(view.type).name}, {"shape", view.shape}};
}

int OpenShell(const ShellArguments& given) {
  const std::string python = FindProgram("python") ? "python" : "python3";
  if (!Ask({python, "-c", "import stagescope"}).succeeded) {
    throw Error(
        "the " + python +
        " on PATH cannot import stagescope. Activate its environment; see `stagescope doctor`");
  }
  const Trace reference = OpenTrace(given.reference);
  const Trace run = OpenTrace(given.run);
  const DiffResult diff =
      Diff(reference, run, given.verdict.ForDiff(), ProgressBar("comparing").progress());
  const FieldPair pair = diff.PairOf(ChosenResult(given, diff));
  const RecordedPlace recorded = AsRecorded(*diff.run, pair.run, {});
  // They are as the comparison saw them, after any mapping.
  const ArrayPair arrays = pair.ShapesAgree()
                               ? ArrayPair::Of(pair)
                               : ArrayPair{ArrayView::Of(*diff.reference, pair.reference),
                                           ArrayView::Of(*diff.run, pair.run)};
  const TemporaryPath scratch = TemporaryPath::NewDirectory();  // Python removes it.
  const Json request = {{"reference", SaveArray(arrays.reference, scratch.path() + "/reference")},
                        {"run", SaveArray(arrays.run, scratch.path() + "/run")},
                        {"call", recorded.trace->CallOf(recorded.capture)},
                        {"title", FieldText(*diff.run, pair.run)}};
  if (given.call.empty()) Print(DiffReport(diff, Detail::kBrief, Style()).Text());
  Become({python, "-m", "stagescope._shell", given.reference, given.run, Dump(request)});
}

}  // namespace

Action DefineShell(Command& command) {
  const auto given = std::make_shared<ShellArguments>();
  command.Describe("Open Python at the first finding, with both arrays loaded",
                   "  stagescope shell cpu.trace gpu.trace\n  stagescope shell cpu.trace gpu.trace "
                   "'diffusion/flux#7' flx");
  command.Argument("REF", given->reference, "The trusted trace");
  command.Argument("RUN", given->run, "The one to judge");
  command.Argument("CALL", given->call, "In place of the finding, a call of the run", false);
  command.Argument("FIELD", given->field, "And its field", false);
  command.Switch("--input", given->input, "The input, where a call has an output of the same name");
  given->verdict.DeclareComparison(command);
  return [given] { return OpenShell(*given); };
}

}  // namespace stagescope
