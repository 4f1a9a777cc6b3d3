#include "diff/reference_scales.hpp"

#include <algorithm>
#include <utility>

#include "compare/field_pair.hpp"

namespace stagescope {

ReferenceScales::Field& ReferenceScales::FieldOf(CaptureId capture) {
  const CallId call = reference_.CallOf(capture);
  return fields_[{reference_.RankOf(call), reference_.calls()[call].stage,
                  reference_.FieldOf(capture).name}];
}

double ReferenceScales::Of(CaptureId capture) {
  for (; listed_ < reference_.captures().size(); ++listed_)
    FieldOf(listed_).unread.push_back(listed_);
  auto& [unread, scale] = FieldOf(capture);
  for (const CaptureId id : std::exchange(unread, {})) {
    const FieldInfo& field = reference_.FieldOf(id);
    if (field.halo.empty()) {
      scale = std::max(scale, SummaryOf(reference_, id).Scale(field.type));
    } else if (reference_.captures()[id].has_values) {
      const ArrayView interior =
          ArrayPair{ArrayView::Of(reference_, id), ArrayView::Of(reference_, id), {}, field.halo}
              .Interior()
              .run;
      scale = std::max(scale, SummaryOf(interior, field).Scale(field.type));
    }
  }
  return scale;
}

}  // namespace stagescope
