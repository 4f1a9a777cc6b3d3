// What each reader makes of a small trace that is cut, or changed, at every byte.
#include <stagescope/stagescope.h>

#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "base/file.hpp"
#include "formats/open.hpp"
#include "programs.hpp"
#include "report/diff_json.hpp"
#include "report/diff_text.hpp"
#include "report/lineage_report.hpp"
#include "report/origins_report.hpp"
#include "report/profile_report.hpp"
#include "report/show_text.hpp"
#include "report/values_text.hpp"

namespace stagescope::tests {
namespace {

namespace fs = std::filesystem;

struct Reading {
  std::string text;
  bool is_refused = false;
  bool passes = false;
};

// By the command that reads so.
std::map<std::string, Reading> Readings(const Trace& reference, const std::string& path) {
  std::map<std::string, Reading> readings;
  Progress progress;
  const auto read = [&](const char* name, const std::function<Reading(const Trace&)>& reader) {
    try {
      readings[name] = reader(OpenTrace(path));
    } catch (const Error& error) {
      readings[name] = {error.what(), true};
    }
  };
  read("diff", [&](const Trace& run) {
    const DiffResult diff = Diff(reference, run, {}, progress);
    return Reading{DiffReport(diff, Detail::kBrief, Style()).Text(), false, diff.passes()};
  });
  read("diff, reversed", [&](const Trace& damaged) {
    const DiffResult diff = Diff(damaged, std::as_const(reference), {}, progress);
    return Reading{DiffJson(diff), false, diff.passes()};
  });
  read("nan", [&](const Trace& run) {
    const LineageGraph graph(run, progress);
    const OriginSearch search = FindOrigins(graph, "");
    return Reading{OriginsReport(search, false, Style()).Text(), false, search.passes()};
  });
  read("lineage", [&](const Trace& run) {
    const LineageGraph graph(run, progress);
    const CaptureId y = run.SelectField(run.Select(CallSelector::Parse("s")), "y", false);
    return Reading{LineageText(graph, WalkLineage(graph, y, false, 8), Style())};
  });
  read("profile", [](const Trace& run) {
    return Reading{ProfileReport(BuildProfile(CallTimes(run), {}), false, Style()).Text()};
  });
  read("show", [](const Trace& run) { return Reading{OverviewText(run, Style())}; });
  read("values", [](const Trace& run) {
    return Reading{
        ValuesText(run, run.Select(CallSelector::Parse("s")), "y", false, true, Style())};
  });
  read("verify", [&](const Trace& run) {
    run.store->Verify(run, progress);
    return Reading{run.IsWhole() ? "whole" : "cut short", false, run.IsWhole()};
  });
  return readings;
}

class Damage : public testing::TestWithParam<std::pair<const char*, const char*>> {
 protected:
  void SetUp() override {
    folder_ = testing::TempDir() + "stagescope-XXXXXX";
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    const Cells x = Changed(Changed(Cells(0.3, 12), -1.7, 4, 4), 9.1, 8, 4);
    Record(folder_ + "/reference", x, 2.0 * x);
    Record(run(), x, Jostled(2.0 * x));
    reference_ = OpenTrace(folder_ + "/reference");
    right_ = Readings(reference_, run());
    for (const auto& [name, reading] : right_) ASSERT_FALSE(reading.is_refused) << reading.text;
    for (const auto& entry : fs::directory_iterator(run())) {
      if (entry.path().extension() == GetParam().first) file_ = entry.path();
    }
    whole_ = File::OpenForReading(file_).ReadAll();
  }
  void TearDown() override { fs::remove_all(folder_); }

  [[nodiscard]] std::map<std::string, Reading> With(const std::string& bytes) const {
    std::ofstream(file_, std::ios::binary) << bytes;
    return Readings(reference_, run());
  }

  std::map<std::string, Reading> right_;
  std::string whole_;

 private:
  [[nodiscard]] std::string run() const { return folder_ + "/run"; }

  static void Record(const std::string& path, const Cells& x, const Cells& y) {
    const std::array<const char*, 2> options = {GetParam().second, nullptr};
    ASSERT_EQ(stagescope_start(path.c_str(), options.data()), nullptr);
    const stagescope_stage stage{.struct_size = sizeof stage, .name = "s"};
    const stagescope_call call = stagescope_begin(&stage);
    const int64_t count = std::ssize(x);
    for (const auto& [name, cells, role] :
         {std::tuple("x", &x, STAGESCOPE_AS_INPUT), {"y", &y, STAGESCOPE_AS_OUTPUT}}) {
      const stagescope_field field{.struct_size = sizeof field,
                                   .name = name,
                                   .data = &(*cells)[0],
                                   .type = STAGESCOPE_FLOAT64,
                                   .dimensions = 1,
                                   .shape = &count};
      stagescope_capture(call, role, &field);
    }
    stagescope_end(call);
    ASSERT_EQ(stagescope_finish(), nullptr);
  }

  std::string folder_;
  std::string file_;
  Trace reference_;
};

TEST_P(Damage, NoCutGoesUnnoticed) {
  for (size_t at = 0; at < whole_.size(); ++at) {
    for (const auto& [name, reading] : With(whole_.substr(0, at))) {
      const bool is_intact = name == "values" && reading.text == right_[name].text;
      ASSERT_FALSE(reading.passes) << name << " at " << at;
      ASSERT_TRUE(reading.is_refused || is_intact ||
                  reading.text.find("cut short") != std::string::npos)
          << name << " at " << at << ": " << reading.text;
    }
  }
}

TEST_P(Damage, NoFlippedBitGoesUnnoticed) {
  for (size_t at = 0; at < whole_.size(); ++at) {
    std::string bytes = whole_;
    bytes[at] = static_cast<char>(static_cast<unsigned char>(bytes[at]) ^ (1U << (at % 8)));
    for (const auto& [name, reading] : With(bytes)) {
      // Only `verify` must read every byte, but what the others give must be right.
      const bool is_right = name != "verify" && reading.text == right_[name].text;
      ASSERT_TRUE(is_right ||
                  (reading.is_refused && reading.text.find("/run/") != std::string::npos))
          << name << " at " << at << ": " << reading.text;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Files, Damage,
                         testing::Values(std::pair(".events", "level=full"),
                                         std::pair(".data", "level=full"),
                                         std::pair(".data", "compress=1")),
                         [](const auto& each) { return std::to_string(each.index); });

}  // namespace
}  // namespace stagescope::tests
