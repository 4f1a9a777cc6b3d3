#include "diff/self_check.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "diff/noise_runs.hpp"
#include "match/pairing.hpp"

namespace stagescope {
namespace {

using Stages = std::set<std::string>;

// The stages with a call whose output differs although nothing that it recorded before did.
Stages StagesThatDifferUnprompted(const Trace& reference, const Trace& twin,
                                  const CallPairing& pairing) {
  Stages stages;
  std::vector<bool> prompted(twin.calls().size());
  for (CaptureId id = 0; id < twin.captures().size(); ++id) {
    const Capture& capture = twin.captures()[id];
    const CallId partner = pairing.run.partner[capture.call];
    const FieldPair pair{&reference, &twin,
                         partner == kNone ? kNone : PartnerField(twin, id, reference, partner), id};
    Progress unused;
    const bool differs =
        pair.reference != kNone &&
        (!pair.ShapesAgree() || !Compare(pair, std::nullopt, unused).interior.equal());
    const bool halo_differs = pair.reference != kNone && !pair.SameHash();
    if (capture.side == Side::kInput && halo_differs) prompted[capture.call] = true;
    const CallId parent = twin.calls()[capture.call].parent;
    const bool has_inputs = twin.SideOf(twin.CapturesOf(capture.call).front()) == Side::kInput;
    if (capture.side == Side::kOutput && differs && !prompted[capture.call] &&
        (has_inputs || parent == kNone || !prompted[parent])) {
      stages.insert(twin.PathOf(capture.call));
    }
    const bool nudged = capture.replaced && twin.RecordedWith("jitter");
    for (CallId call = parent; (differs || nudged) && call != kNone;
         call = twin.calls()[call].parent) {
      prompted[call] = true;
    }
  }
  return stages;
}

}  // namespace

Notices ReviewReference(const Trace& reference, const Trace& again, const Trace& jittered) {
  const CallPairing pairing = PairCalls(reference, again, Filter());
  const Stages unsteady = StagesThatDifferUnprompted(reference, again, pairing);
  Stages stateful =
      StagesThatDifferUnprompted(reference, jittered, PairCalls(reference, jittered, Filter()));
  std::erase_if(stateful, [&](const std::string& stage) { return unsteady.contains(stage); });
  Notices notices;
  if (!unsteady.empty())
    notices.push_back({Notice::Kind::kUnsteadyReference, {unsteady.begin(), unsteady.end()}});
  if (std::ranges::count(pairing.reference.fate, Fate::kMissing) > 0 ||
      std::ranges::count(pairing.run.fate, Fate::kMissing) > 0)
    notices.push_back({Notice::Kind::kOtherCallsInReference});
  if (!stateful.empty())
    notices.push_back({Notice::Kind::kUnrecordedState, {stateful.begin(), stateful.end()}});
  return notices;
}

}  // namespace stagescope
