#include "diff/port_precisions.hpp"

#include <set>

#include "base/text.hpp"

namespace stagescope {

PortPrecisions::PortPrecisions(std::string declared, const Trace* given)
    : declared_(std::move(declared)) {
  if (given == nullptr) return;
  const Trace& port = *given;
  std::set<std::pair<uint32_t, uint32_t>> seen;
  for (const Capture& capture : port.captures()) {
    const FieldInfo& field = port.fields()[capture.field];
    if (!IsFloating(field.type) ||
        !seen.emplace(port.calls()[capture.call].stage, capture.field).second)
      continue;
    const Precision own = field.precision();
    for (const std::string& stage : {Lowercase(port.PathOf(capture.call)), std::string()}) {
      Precision& known = known_[{stage, Lowercase(field.name)}];
      known = Coarser(known, own);
    }
    // Python's numbers are float64 in any port.
    if (field.cells() > 1 && (finest_.epsilon == 0 || own.epsilon < finest_.epsilon)) finest_ = own;
  }
}

Precision PortPrecisions::Of(const Trace& reference, CaptureId capture) const {
  const FieldInfo& field = reference.FieldOf(capture);
  if (!IsFloating(field.type)) return {};
  const std::string name = Lowercase(field.name);
  auto found = known_.find({Lowercase(reference.PathOf(reference.CallOf(capture))), name});
  if (found == known_.end()) found = known_.find({"", name});
  return Coarser(Coarser(field.precision(), PrecisionNamed(declared_)),
                 found == known_.end() ? finest_ : found->second);
}

}  // namespace stagescope
