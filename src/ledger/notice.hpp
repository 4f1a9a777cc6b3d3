#pragma once

#include <string>
#include <vector>

#include "trace/trace.hpp"

namespace stagescope {

// Something that a result says besides its verdict. report/notice_wording.cpp has the sentences.
struct Notice {
  enum class Kind : uint8_t {
    // Of the field `capture`, which is the first of `count`.
    kEscapedIsolation,
    kNoSpread,
    kHaloDiffers,
    kOtherBits,
    kOtherMasks,
    kNoFiniteValue,
    kOtherTypes,
    kCancellation,
    kAmplified,
    kBranchFlipped,
    kFlushed,
    kNotReproducible,
    kRebased,
    // Of the call `call`, likewise.
    kNoDeviceTime,
    kInGraph,
    kOnNoStream,
    kOpenInProfile,
    kOutlivesParent,
    kOverdrawn,
    kHoldsLaterStages,
    kPortNotReproducible,
    // Of `names`, or the first few of `count`.
    kRecorded,  // In the recorder's own words.
    kCutShort,
    kMissingRanks,
    kFreeNoiseRun,
    kBareCalls,
    kUncommonFields,
    kUncommonCalls,
    kFilteredCalls,
    kRecordedWithFilters,
    kNeedsMapping,
    kNeedsOtherPairing,
    kPairedDespiteMeta,
    kSkipped,
    kJoined,
    kLastValues,
    kOtherAttributes,
    kAxesByName,
    kAxesReversed,
    kRespelled,
    kMapped,
    kPairedByValues,
    kCovered,
    kOnlyReads,
    kNotLocated,
    kLocatedAfter,
    kLocatedBefore,
    kIoAgrees,
    kIoAgreesAnyway,
    kIoNotCompared,
    kUnsteadyReference,
    kFailedTwin,
    kUnrecordedState,
    kKeptIn,
    kWaitedForLaunches,
    kWaitedForFields,
    kSlowedByWrapping,
    // Of two models in one process.
    kLayersPairedByValues,
    kLayersWithoutPartner,
    kWithoutEffect,
    kIdleRows,
    kNarrowedState,
    kUntouchedAgrees,
    kUntouchedAsClose,
    kOnlyUntouched,
    // Of `count` hosts, whose first starts are `seconds` apart.
    kSeveralClocks,
    kClocksDisagree,
    // Of a finding in a joined field.
    kWorstPiece,
    kStaleHalo,
    kOnRanks,
    // Of a finding in a model.
    kMadeBetweenLayers,
    kReferencesLayer,
    kOtherParameter,
    kLoneParameter,
  };
  Kind kind;
  std::vector<std::string> names;
  uint64_t count = 1;
  const Trace* trace = nullptr;
  CallId call = kNone;
  CaptureId capture = kNone;
  double seconds = 0;
  double share = 0;
};

using Notices = std::vector<Notice>;

// Adds it, unless there is one of its kind and trace already, whose count then grows.
inline void CountIn(Notices& notices, const Notice& notice) {
  for (Notice& known : notices) {
    if (known.kind != notice.kind || known.trace != notice.trace) continue;
    ++known.count;
    return;
  }
  notices.push_back(notice);
}

}  // namespace stagescope
