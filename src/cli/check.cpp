#include <unistd.h>

#include <deque>
#include <filesystem>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "cli/locating.hpp"
#include "cli/outputs.hpp"
#include "cli/runs.hpp"
#include "cli/temporary_path.hpp"
#include "cli/terminal.hpp"
#include "cli/verdict.hpp"
#include "diff/lone_fields.hpp"
#include "diff/noise_trace.hpp"
#include "formats/open.hpp"
#include "match/conformed_run.hpp"
#include "match/join.hpp"
#include "match/pairing.hpp"
#include "match/reconcile.hpp"
#include "match/value_pairing.hpp"
#include "server/kept_check.hpp"
#include "trace/claim.hpp"
#include "verdict/constants.hpp"

namespace stagescope {
namespace {

namespace fs = std::filesystem;

struct CheckArguments {
  std::string reference;
  std::string port;
  std::string directory;
  bool locates = false;
  bool ignores_io = false;
  Runs runs;
  VerdictOptions verdict;

  [[nodiscard]] std::vector<std::string> Inputs() const {
    std::vector<std::string> files = FilesNamedIn(reference + " " + port);
    files.push_back(reference);
    return files;
  }
};

// No command is a directory, or a file that cannot be executed.
bool IsTrace(const std::string& text) {
  std::error_code ignored;
  return fs::is_directory(text, ignored) ||
         (fs::is_regular_file(text, ignored) && access(text.c_str(), X_OK) != 0) ||
         fs::is_directory(text.substr(0, text.rfind(':')), ignored);
}

// Whether a tolerance or equal values leave nothing for noise to decide.
bool IsSettled(const DiffResult& diff) {
  return std::ranges::all_of(diff.results, [&](const FieldResult& field) {
    const FieldPair pair{diff.reference, diff.run, field.reference, field.run};
    return field.ruling.reason != Reason::kSummariesOnly &&
           (field.error == 0 || pair.ToleranceOr(diff.options.tolerance));
  });
}

bool HasReason(const DiffResult& diff, std::initializer_list<Reason> reasons) {
  return std::ranges::any_of(diff.results, [&](const FieldResult& field) {
    return std::ranges::count(reasons, field.ruling.reason) > 0;
  });
}

bool IsCoarser(const FieldPair& pair) {
  return pair.precision().epsilon > Traits(pair.reference_field().type).epsilon;
}

// Whether the port's own twins might show all the findings of some stage to be its noise, or flips.
bool HasMarginalStage(const DiffResult& diff) {
  std::map<uint32_t, bool> stages;
  for (const Finding& finding : diff.findings) {
    const FieldResult& field = diff.results[finding.result];
    const FieldPair pair = diff.PairOf(finding.result);
    const uint64_t count = finding.cells.count;
    const bool is_sparse =
        static_cast<double>(count) < kRival * static_cast<double>(pair.run_field().cells()) &&
        (count < kEnoughCells || IsCoarser(pair));
    bool& is_marginal =
        stages.try_emplace(diff.run->calls()[pair.run_capture().call].stage, true).first->second;
    is_marginal = is_marginal && field.has_noise && field.ruling.reason >= Reason::kIntegers &&
                  field.ruling.reason != Reason::kTolerance &&
                  (field.error < kPortExcuse * field.ruling.limit || is_sparse ||
                   field.error < PeakLimit(pair.precision().epsilon) * field.ruling.scale ||
                   field.ruling.reason == Reason::kIntegers);
  }
  return std::ranges::any_of(stages, [](const auto& stage) { return stage.second; });
}

// As for a timer or a work array. The results of the whole program should then still agree.
bool OnlyLeavesOut(const FilterText& filter) {
  const auto excludes = [](std::string_view part) {
    return part.empty() || Trimmed(part).starts_with('!');
  };
  return filter.rank.empty() && filter.calls.empty() &&
         std::ranges::all_of(SplitUnescaped(filter.stage + "," + filter.field, ','), excludes);
}

double CoarsestEpsilon(const Trace& trace) {
  double epsilon = 0;
  for (const FieldInfo& field : trace.fields())
    epsilon = std::max(epsilon, field.precision().epsilon);
  return epsilon;
}

uint64_t BadCellCount(const DiffResult& diff) {
  uint64_t count = 0;
  for (const Finding& finding : diff.findings) count += finding.cells.count;
  return count;
}

class Checker {
 public:
  explicit Checker(CheckArguments& given)
      : given_(given), runs_(given.runs), options_(given.verdict.ForDiff()) {}

  int Run() try {
    const std::string directory = given_.directory.empty() ? NewCheckDirectory() : given_.directory;
    runs_.Start(directory);
    for (const char* name : {"port", "ordinary", "again", "noise", "port-noise"})
      RequireApart({runs_.PathOf(name), runs_.PathOf(name, ".log")}, given_.Inputs());
    can_run_reference_ = !IsTrace(given_.reference);
    if (!given_.ignores_io && can_run_reference_ && OnlyLeavesOut(options_.filter)) {
      std::error_code ignored;  // The first run says why.
      fs::create_directories(directory, ignored);
      runs_.KeepIoIn(&io_.emplace(directory));
    }
    reference_ =
        can_run_reference_ ? runs_.RecordReference(given_.reference) : OpenTrace(given_.reference);
    isolated_ = {{"against", reference_.path}, {"isolate", "1"}, {"map", kNoMapping}};
    if (!options_.precision.empty()) isolated_["precision"] = options_.precision;
    // A bug at the start leaves no values to pair by, and then only the programs' results show it.
    options_.may_share_nothing = io_ && IsWrapped(reference_);
    DiffResult result = Decide();
    if (result.results.empty() && !io_outcome_.first && io_outcome_.agreeing.empty()) {
      options_.may_share_nothing = false;
      result = Compare(*port_);
    }
    runs_.KeepIoIn(nullptr);
    if (IsWrapped(reference_)) result.findings.empty() ? NoteIo() : DoubtPairs();
    const size_t own_notices = result.notices.size();
    if (given_.locates && !has_hung_) Locate(result);
    if (runs_.is_spoilt() && can_run_reference_)
      runs_.Record("again", given_.reference, Summarised({}));
    if (runs_.is_spoilt() && !has_hung_) RecordOrdinary();
    result.notices.insert(result.notices.begin(), runs_.notices().begin(), runs_.notices().end());
    KeptCheck::Write(
        directory, reference_, options_.noise, result,
        {result.notices.begin(), result.notices.end() - static_cast<ptrdiff_t>(own_notices)});
    result.notices.push_back({Notice::Kind::kKeptIn, {ShellWord(directory)}});
    return given_.verdict.Report(reference_, result);
  } catch (const Interruption&) {
    runs_.WarnOfInterruption();
    throw;
  }

 private:
  DiffResult Decide() {
    const bool is_baseline = OpenNoiseOf(reference_).has_value();
    // The port is judged as it runs, and its values are not kept, unless the comparison needs them.
    keeps_values_ = options_.tolerance || options_.halos || options_.all || options_.depth ||
                    !(can_run_reference_ || is_baseline);
    if (is_baseline && IsWrapped(reference_)) PairNames(RecordOrdinary());
    if (!is_baseline) {
      // It leaves the port's own files, and shows its types and whether it fails.
      const Trace& ordinary = RecordOrdinary();
      PairNames(ordinary);
      const bool is_joined = AreDecomposedDifferently(reference_, ordinary);
      if (!is_joined && !options_.all && options_.gaps.empty() &&
          Compare(ordinary).verdict == Verdict::kIdentical && !CompareIo("ordinary"))
        return Compare(RenameOrdinary());
      keeps_values_ = keeps_values_ || is_joined;
      if (!keeps_values_) MeasureReference();
    }
    DiffResult result = JudgeIsolated();
    if (!is_baseline && options_.noise.empty() && !has_hung_ && !IsSettled(result)) {
      if (can_run_reference_) MeasureReference();
      if (!can_run_reference_ && IsPortSteady(false)) MeasurePort(0);
      result = Compare(*port_);
    }
    if ((can_run_reference_ || is_baseline) && !has_hung_ && HasMarginalStage(result))
      result = SecondOpinion(std::move(result));
    if (can_run_reference_ &&
        HasReason(result, {Reason::kAmplified, Reason::kCancellation, Reason::kNoiseRivalsSignal}))
      RepeatReference();
    if (!result.findings.empty() || !options_.gaps.empty()) return result;
    if (CompareIo("port") && options_.noise.empty()) {
      MeasureReference();
      CompareIo("port");
    }
    if (!io_outcome_.first) return result;
    options_.gaps.push_back(io_outcome_.first->gap);
    return Compare(*port_);
  }

  [[nodiscard]] double PortEpsilon() const {
    return std::max(PrecisionNamed(options_.precision).epsilon, CoarsestEpsilon(*ordinary_));
  }

  // Whether that run puts out other numbers than the reference.
  bool CompareIo(const std::string& run) {
    if (!io_ || !IsWrapped(reference_)) return false;
    const bool has_doubles =
        std::ranges::count(reference_.fields(), ElementType::kFloat64, &FieldInfo::type) > 0;
    io_outcome_ = io_->Compare(run, {PortEpsilon(), PortEpsilon() > CoarsestEpsilon(reference_),
                                     options_.tolerance, has_doubles});
    return io_outcome_.first.has_value();
  }

  void NoteIo() {
    if (!io_ && !given_.ignores_io) {
      runs_.notices().push_back(
          {Notice::Kind::kIoNotCompared,
           {can_run_reference_ ? "a filter picks a part of them" : "the reference is not run"}});
    } else if (options_.gaps.empty() && !io_outcome_.agreeing.empty()) {
      runs_.notices().push_back({Notice::Kind::kIoAgrees, io_outcome_.agreeing});
    }
  }

  // A pair that was guessed wrongly gives findings too.
  void DoubtPairs() {
    if (!options_.mapping.paired.empty() && options_.gaps.empty() && !CompareIo("ordinary") &&
        !io_outcome_.agreeing.empty())
      runs_.notices().push_back({Notice::Kind::kIoAgreesAnyway, io_outcome_.agreeing});
  }

  void Locate(DiffResult& result) {
    const Locator locator{reference_,
                          {can_run_reference_ ? given_.reference : "", isolated_, twin_variables_},
                          {given_.port, ForPort(), variables_},
                          runs_};
    if (!result.findings.empty()) {
      locator.LocateFirstFinding(result);
    } else if (io_outcome_.first && io_outcome_.first->odd && !options_.gaps.empty() &&
               options_.gaps.front().kind != Gap::Kind::kPortFailed) {
      locator.LocateNumber(result, *io_outcome_.first->odd, PortEpsilon());
    }
  }

  [[nodiscard]] DiffResult Compare(const Trace& port) const {
    return Diff(reference_, port, options_, ProgressBar("comparing").progress());
  }

  static Options Summarised(Options options) {
    options["level"] = "summary";
    options["overwrite"] = "1";
    return options;
  }

  [[nodiscard]] Options ForPort() const {
    Options options = isolated_;
    if (!options_.mapping.path.empty()) options["map"] = options_.mapping.path;
    if (port_ != nullptr) options["overwrite"] = "1";
    return options;
  }

  const Trace& RecordPort(const std::string& name, Options options,
                          const Runs::Variables& variables) {
    const Trace& trace =
        traces_.emplace_back(runs_.Record(name, given_.port, std::move(options), variables));
    if (runs_.has_failed() && options_.gaps.empty()) {
      options_.gaps.push_back({.kind = Gap::Kind::kPortFailed,
                               .name = runs_.PathOf(name, ".log"),
                               .detail = runs_.Outcome()});
    }
    return trace;
  }

  const Trace& RecordOrdinary() {
    Options options = Summarised({});
    // Names may have to be paired by the values.
    if (IsWrapped(reference_)) options.erase("level");
    return *(ordinary_ = &RecordPort("ordinary", std::move(options), {}));
  }

  void PairNames(const Trace& ordinary) {
    if (!options_.mapping.path.empty() || options_.given.contains("map") ||
        !MayNeedPairing(reference_, ordinary))
      return;
    const ValuePairing pairing = PairByValues(reference_, ordinary);
    const std::string path = runs_.PathOf("pairing", ".toml");
    if (!pairing.mapping.empty()) ReplaceFile(path, pairing.mapping);
    options_.mapping = pairing.AsMapping(path, "copy " + ShellWord(path));
  }

  const Trace& RenameOrdinary() {
    if (!runs_.overwrites() && fs::exists(runs_.PathOf("port"))) return *ordinary_;
    PrepareTraceDirectory(runs_.PathOf("port"), "", 0, true);
    for (const char* suffix : {".trace", ".log"})
      fs::rename(runs_.PathOf("ordinary", suffix), runs_.PathOf("port", suffix));
    return traces_.emplace_back(OpenTrace(runs_.PathOf("port")));
  }

  void RecordIsolated() {
    Options options = ForPort();
    if (!keeps_values_) options["level"] = "summary";
    port_ = &RecordPort("port", std::move(options), variables_);
    has_hung_ = runs_.has_hung();
  }

  DiffResult JudgeIsolated() {
    RecordIsolated();
    if (!keeps_values_ && AreDecomposedDifferently(reference_, *port_)) {
      keeps_values_ = true;
      RecordIsolated();
    }
    if (!has_hung_ && WasIsolatedOutOfStep()) {
      // Contents tell which calls are extra, and summaries have too little of them.
      keeps_values_ = true;
      variables_[kEarlierRunVariable] =
          fs::absolute((ordinary_ != nullptr ? *ordinary_ : RecordOrdinary()).path);
      RecordIsolated();
    }
    DiffResult result = Compare(*port_);
    // Whether an error follows from a halo shows only in the cells.
    const bool needs_halos = !result.findings.empty() &&
                             std::ranges::any_of(result.results, [](const FieldResult& field) {
                               return field.halo_differs;
                             });
    if (has_hung_ || keeps_values_ || !(needs_halos || HasReason(result, {Reason::kSummariesOnly})))
      return result;
    keeps_values_ = true;
    RecordIsolated();
    return Compare(*port_);
  }

  // Isolation pairs calls as they come, so after an extra one it hands out the wrong values.
  [[nodiscard]] bool WasIsolatedOutOfStep() const {
    const Reconciled traces = Reconcile(reference_, *port_, {}, options_.mapping, Filter(), false);
    return port_->IsWhole() && PairCalls(*traces.reference, *traces.run, Filter()).needed_hindsight;
  }

  void MeasureReference() {
    const std::string path = runs_.PathOf("noise");
    if (IsWrapped(reference_) && !AreDecomposedDifferently(reference_, *ordinary_)) {
      const std::string lone = LoneOutputsOf(reference_, Compare(*ordinary_));
      const std::string list = fs::absolute(runs_.PathOf("lone-outputs", ".txt"));
      if (!lone.empty()) ReplaceFile(twin_variables_[kLoneOutputsVariable] = list, lone);
    }
    runs_.MeasureNoise(
        {given_.reference, reference_, isolated_, kNoiseInPortsTypes, ordinary_, twin_variables_},
        path);
    options_.noise.push_back(&traces_.emplace_back(OpenTrace(path)));
    variables_[kNoiseVariable] = fs::absolute(path);
  }

  // A race in the port must not count as noise.
  bool IsPortSteady(bool to_the_bit) {
    if (has_hung_ || port_->captures().empty()) return false;
    const TemporaryPath scratch(runs_.PathOf("again"));
    const Trace again = runs_.Record("again", given_.port, ForPort(), variables_);
    Progress unused;
    const DiffResult repeat = Diff(*port_, again, {.precision = options_.precision}, unused);
    const auto unsteady = std::ranges::find_if(repeat.results, [&](const FieldResult& field) {
      return to_the_bit ? field.error > 0 : IsBad(field.ruling.standing);
    });
    if (unsteady == repeat.results.end()) return true;
    runs_.notices().push_back({Notice::Kind::kPortNotReproducible,
                               {repeat.run->SelectorOf(repeat.run->CallOf(unsteady->run)).Text()}});
    return false;
  }

  void MeasurePort(uint64_t round) {
    const std::string path =
        runs_.PathOf("port-noise" + (round == 0 ? "" : "-" + std::to_string(round)));
    runs_.MeasureNoise({given_.port, *port_, ForPort(), kNoiseOfPort, nullptr, variables_, round},
                       path);
    options_.noise.push_back(&traces_.emplace_back(OpenTrace(path)));
  }

  // Twins of the port, for as long as they explain more of its bad cells.
  DiffResult SecondOpinion(DiffResult result) {
    constexpr uint64_t kMostRounds = 8;
    if (!std::exchange(keeps_values_, true)) {
      RecordIsolated();
      result = Compare(*port_);
    }
    if (!IsPortSteady(true)) return result;
    for (uint64_t round = 0; round < kMostRounds && HasMarginalStage(result); ++round) {
      const uint64_t before = BadCellCount(result);
      MeasurePort(round);
      result = Compare(*port_);
      const bool may_flip = round == 0 && !result.findings.empty() &&
                            IsCoarser(result.PairOf(result.findings.front().result));
      if (BadCellCount(result) >= before - (before / kEnoughCells) && !may_flip) break;
    }
    return result;
  }

  // So much noise may be the reference's own, from run to run.
  void RepeatReference() {
    const Trace again = runs_.Record("again", given_.reference, Summarised(isolated_));
    const std::vector<std::string> stages = StagesThatDifferUnprompted(reference_, again, false);
    if (!stages.empty())
      runs_.notices().insert(runs_.notices().begin(), {Notice::Kind::kUnsteadyReference, stages});
  }

  CheckArguments& given_;
  Runs& runs_;
  DiffOptions options_;
  std::optional<ProgramIo> io_;
  ProgramIo::Outcome io_outcome_;
  Trace reference_;
  bool can_run_reference_ = false;
  bool keeps_values_ = false;
  bool has_hung_ = false;
  Options isolated_;
  Runs::Variables variables_;
  Runs::Variables twin_variables_;
  std::deque<Trace> traces_;
  const Trace* ordinary_ = nullptr;
  const Trace* port_ = nullptr;
};

}  // namespace

Action DefineCheck(Command& command) {
  const auto given = std::make_shared<CheckArguments>();
  command.Describe("Run a reference and its port, and name every stage of the port that is wrong",
                   "  stagescope check --reference 'python model.py' --port './model --gpu'\n"
                   "  stagescope check --reference cpu.trace --port ./model --junit report.xml\n\n"
                   "Exit status: 0 identical or equivalent; 1 suspect, wrong or incomplete;\n"
                   "2 the reference failed, or there is nothing to compare.");
  command.Path("--reference", "COMMAND", given->reference,
               "A shell command, or a trace or a baseline of the reference");
  command.Path("--port", "COMMAND", given->port, "The shell command to judge");
  command.Path("-o", "DIR", given->directory,
               "Where the traces go; by default a new stagescope-check/N");
  command.Switch("--locate", given->locates,
                 "Go on to the first statement that differs, in wrapped programs");
  command.Switch("--ignore-io", given->ignores_io,
                 "Do not compare what two wrapped programs print, or write to files");
  given->runs.Declare(command);
  given->verdict.Declare(command);
  return [given] {
    return given->verdict.Guarded(given->Inputs(), [&] {
      if (given->reference.empty() || given->port.empty()) {
        throw Error(
            "check needs both programs: stagescope check --reference 'COMMAND' --port 'COMMAND'");
      }
      return Checker(*given).Run();
    });
  };
}

}  // namespace stagescope
