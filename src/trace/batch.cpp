#include "trace/batch.hpp"

namespace stagescope {

Record BatchDecoder::Next(Decoder& wire, const std::vector<EntryPoint>& entries, BeginEvent& begin,
                          EndEvent& end) {
  begin.parent = stack_.empty() ? 0 : stack_.back();
  begin.number = kUnnumbered;
  begin.meta.clear();
  end = {};
  uint64_t head = 0;
  for (wire.Unsigned(head); static_cast<Record>(head & 3U) >= Record::kAttribute;
       wire.Unsigned(head)) {
    if (static_cast<Record>(head & 3U) != Record::kAttribute ||
        head >> 2U > static_cast<uint64_t>(Attribute::kWork)) {
      throw DamageError("a record is of no known kind");
    }
    const auto attribute = static_cast<Attribute>(head >> 2U);
    if (attribute == Attribute::kParent) wire.Unsigned(begin.parent);
    if (attribute == Attribute::kNumber) wire.Unsigned(begin.number);
    if (attribute == Attribute::kMeta) Decode(wire, begin.meta.emplace_back());
    if (attribute == Attribute::kCall) wire.Unsigned(end.call);
    if (attribute == Attribute::kFailed) end.status = CallStatus::kFailed;
    if (attribute == Attribute::kWork) Decode(wire, end.work);
  }
  if (static_cast<Record>(head & 3U) == Record::kEnd) {
    end.time_ns = time_ns_ += head >> 2U;
    if (end.call != 0) return Record::kEnd;
    if (stack_.empty()) throw DamageError("a record ends no call");
    end.call = stack_.back();
    stack_.pop_back();
    return Record::kEnd;
  }
  if (head >> 2U >= entries.size()) throw DamageError("a record cites no known entry");
  uint64_t elapsed = 0;
  wire.Unsigned(elapsed);
  begin.call = stack_.emplace_back(++last_id_);
  begin.stage = entries[head >> 2U].stage;
  begin.site = entries[head >> 2U].site;
  begin.thread = thread_;
  begin.time_ns = time_ns_ += elapsed;
  return Record::kBegin;
}

}  // namespace stagescope
