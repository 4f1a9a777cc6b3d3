#pragma once

#include <map>
#include <memory>
#include <variant>
#include <vector>

#include "trace/view.hpp"

namespace stagescope {

// Serves global arrays from the pieces that ranks and blocks recorded, a range at a time.
class JoinedFields : public ArrayStore {
 public:
  struct Tile {
    Patch patch;
    uint32_t piece = 0;
  };
  // In order of their starts on the axis that has the most distinct ones.
  struct Tiling : std::vector<Tile> {
    size_t axis = 0;
    int64_t longest = 0;  // On that axis.

    void Sort();
    // At least those that meet the box.
    [[nodiscard]] std::span<const Tile> Near(const Box& box) const;
  };

  explicit JoinedFields(std::shared_ptr<const Trace> source) : source_(std::move(source)) {}

  // Both return the locator of a capture, or why there can be none.
  std::variant<uint64_t, std::string> Join(std::vector<CaptureId> pieces);
  // For a field with no place in a global array, which all pieces must agree on.
  std::variant<uint64_t, std::string> Share(const std::vector<CaptureId>& pieces);

  [[nodiscard]] const Trace& source() const { return *source_; }
  [[nodiscard]] std::span<const CaptureId> PiecesOf(const Capture& capture) const {
    return arrays_[capture.locator].pieces;
  }
  // Null for a field that was shared.
  [[nodiscard]] const Tiling* TilingOf(const Capture& capture) const {
    return arrays_[capture.locator].tiling.get();
  }
  // The capture of the source that holds a cell, and the cell's index there.
  [[nodiscard]] std::pair<CaptureId, Index> Locate(const Capture& capture, const Index& cell) const;

  [[nodiscard]] CaptureDetails Describe(const Capture& capture) const override;
  [[nodiscard]] std::shared_ptr<const ArrayReader> Open(const Trace& trace,
                                                        const Capture& capture) const override;
  [[nodiscard]] ArrayView View(const Trace& trace, const Capture& capture) const override;
  std::string Verify(const Trace& /*trace*/, Progress& progress) const override {
    return source_->store->Verify(*source_, progress);
  }

 private:
  struct Array {
    std::vector<CaptureId> pieces;
    std::shared_ptr<const Tiling> tiling;
    Hash identity;
  };
  using TilingOrFault = std::variant<std::shared_ptr<const Tiling>, std::string>;

  [[nodiscard]] TilingOrFault MakeTiling(const std::vector<CaptureId>& pieces) const;

  std::shared_ptr<const Trace> source_;
  std::vector<Array> arrays_;
  std::map<std::vector<uint32_t>, TilingOrFault> tilings_;  // By the fields of the pieces.
};

// A patch of a field's view, on the axes of the global array.
ArrayView PatchView(const ArrayView& local, const FieldInfo& field, const Patch& patch);
// What the field would be if it held the whole global array.
FieldInfo GlobalField(const FieldInfo& piece);

}  // namespace stagescope
