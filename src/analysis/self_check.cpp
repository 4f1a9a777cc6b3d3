#include "analysis/self_check.hpp"

#include <algorithm>
#include <set>

#include "analysis/spread.hpp"
#include "base/text.hpp"

namespace stagescope {
namespace {

using Stages = std::set<std::string>;

// The stages with a call whose output differs although nothing that it recorded before did.
Stages StagesThatDifferUnprompted(const Trace& reference, const Trace& twin,
                                  const CallPairing& pairing) {
  Stages stages;
  std::vector<bool> prompted(twin.calls.size());
  for (CaptureId id = 0; id < twin.captures.size(); ++id) {
    const Capture& capture = twin.captures[id];
    const CallId partner = pairing.run.partner[capture.call];
    const FieldPair pair{&reference, &twin,
                         partner == kNone ? kNone : PartnerField(twin, id, reference, partner), id};
    Progress unused;
    const bool differs =
        pair.reference != kNone &&
        (!pair.ShapesAgree() || !Compare(pair, std::nullopt, unused).interior.equal());
    const bool halo_differs = pair.reference != kNone && !pair.SameHash();
    if (capture.side == Side::kInput && halo_differs) prompted[capture.call] = true;
    const CallId parent = twin.calls[capture.call].parent;
    const bool has_inputs =
        twin.captures[twin.CapturesOf(capture.call).front()].side == Side::kInput;
    if (capture.side == Side::kOutput && differs && !prompted[capture.call] &&
        (has_inputs || parent == kNone || !prompted[parent])) {
      stages.insert(twin.PathOf(capture.call));
    }
    const bool nudged = capture.replaced && twin.RecordedWith("jitter");
    for (CallId call = parent; (differs || nudged) && call != kNone;
         call = twin.calls[call].parent) {
      prompted[call] = true;
    }
  }
  return stages;
}

std::string Listed(const Stages& stages) {
  constexpr size_t kMostListed = 5;
  std::vector<std::string> names;
  for (const std::string& stage : stages) {
    if (names.size() < kMostListed) names.push_back(Quoted(stage));
  }
  return Join(names, ", ") + (stages.size() > kMostListed
                                  ? " and " + std::to_string(stages.size() - kMostListed) + " more"
                                  : "");
}

}  // namespace

std::vector<std::string> ReviewReference(const Trace& reference, const Trace& again,
                                         const Trace& jittered) {
  const CallPairing pairing = PairCalls(reference, again, Filter());
  const Stages unsteady = StagesThatDifferUnprompted(reference, again, pairing);
  Stages stateful =
      StagesThatDifferUnprompted(reference, jittered, PairCalls(reference, jittered, Filter()));
  std::erase_if(stateful, [&](const std::string& stage) { return unsteady.contains(stage); });
  std::vector<std::string> notes;
  if (!unsteady.empty()) {
    notes.push_back("the reference is not reproducible: run again with the same inputs, " +
                    Listed(unsteady) +
                    " gave other values, which count as noise. Look for threads, random seeds, "
                    "clocks or other state that was not recorded");
  }
  if (std::ranges::count(pairing.reference.fate, Fate::kMissing) +
          std::ranges::count(pairing.run.fate, Fate::kMissing) >
      0) {
    notes.emplace_back("the reference is not reproducible: run again, it made other calls");
  }
  if (!stateful.empty()) {
    notes.push_back("the reference depends on state that was not recorded: " + Listed(stateful) +
                    " changed under jitter although no recorded input did. Mark what is read there "
                    "as inputs, or an error in it will be blamed there");
  }
  return notes;
}

}  // namespace stagescope
