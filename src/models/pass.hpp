#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "trace/view.hpp"

// One run of a model, as the adapter of its framework reports it.
namespace stagescope::models {

enum class Role : uint8_t {
  kInput,  // Of the outermost layer: an argument.
  kOutput,
  kState,      // A small parameter or buffer, or an array before its update. It is never judged.
  kParameter,  // Any other, which only a pass that asks for it takes.
  kResult,     // What the model returns, which the other must return too.
};

// One call of a layer.
struct Layer {
  std::string path;
  std::string label;  // Its name inside the model, with dots.
  uint64_t number = 0;
  uint32_t parent = kNone;
  Site site;
};

// An array that a layer takes or gives. Its key is the same in every pass of its model.
struct Tap {
  uint32_t layer = 0;
  Role role = Role::kOutput;
  FieldInfo field;  // Dense and row-major.
  bool is_replaceable = true;
  std::string key;
  // These three are of a pass that keeps its values.
  uint32_t first = kNone;  // The first tap with the same values, which made them.
  Summary summary;
  ArrayView values;
};

// The start of the keys of such taps, which a count completes.
std::string KeyOf(const Layer& layer, Role role, const std::string& name);

// The arrays of several passes by their hashes, so that equal ones are held once.
using ArrayPool = std::unordered_map<Hash, std::weak_ptr<const ArrayReader>, HashHasher>;

class Pass {
 public:
  static constexpr uint32_t kEveryLayer = kNone;
  // Gives the values that the model is to go on with, in new memory, or none for its own. It clears
  // the tap's values if they need not be kept.
  using Handler = std::function<std::optional<ArrayView>(Tap& tap, const ArrayView& given)>;

  // With a `pool` it keeps the values. Layers deeper than `depth` are to run untouched.
  explicit Pass(ArrayPool* pool, Handler handler = {}, uint32_t depth = kEveryLayer)
      : pool_(pool), handler_(std::move(handler)), depth_(depth) {}

  // The adapter's side, which is thread-safe. A `parent` of kNone is the innermost open layer.
  // A whole model inside a function is not part of its layers' labels.
  uint32_t Enter(const std::string& name, uint32_t parent, bool is_model, Site site);
  void Leave(uint32_t layer);
  // The number for Take, or kNone if the values are not needed.
  uint32_t Announce(uint32_t layer, Role role, const std::string& name);
  // `field` gives the type, the shape and the strides of `data`.
  std::optional<ArrayView> Take(uint32_t number, const FieldInfo& field, const std::byte* data,
                                bool is_replaceable);
  void Remark(const std::string& text);

  void WantOnly(std::function<bool(const std::string& key)> wants) { wants_ = std::move(wants); }
  // Of all but the results.
  void ReleaseValues();

  [[nodiscard]] uint32_t depth() const { return depth_; }
  [[nodiscard]] const std::vector<Layer>& layers() const { return layers_; }
  [[nodiscard]] const std::vector<Tap>& taps() const { return taps_; }
  [[nodiscard]] const std::vector<std::string>& remarks() const { return remarks_; }
  [[nodiscard]] const Tap* Find(const std::string& key) const;
  [[nodiscard]] std::string NameOf(uint32_t tap) const {
    return layers_[taps_[tap].layer].path + " " + taps_[tap].field.name;
  }
  // The layer whose own code made it; kNone for an argument.
  [[nodiscard]] uint32_t MakerOf(const Tap& tap) const {
    return tap.role == Role::kInput ? layers_[tap.layer].parent : tap.layer;
  }
  [[nodiscard]] bool IsArgument(const Tap& tap) const { return MakerOf(tap) == kNone; }

 private:
  void Summarise(Tap& tap, const ArrayView& given);

  ArrayPool* pool_;
  Handler handler_;
  uint32_t depth_;
  std::function<bool(const std::string& key)> wants_;
  std::mutex mutex_;
  std::vector<Layer> layers_;
  std::vector<uint32_t> open_;
  std::vector<Tap> announced_;
  std::vector<Tap> taps_;
  std::vector<std::string> remarks_;
  std::unordered_map<std::string, uint64_t> counts_;  // Of the paths, and of the keys.
  std::unordered_map<std::string, uint32_t> by_key_;
  std::unordered_map<Hash, uint32_t, HashHasher> by_contents_;
  Buffer scratch_;
};

// The bytes of a view that is dense, row-major and in memory.
inline const std::byte* BytesOf(const ArrayView& view) {
  Buffer unused;
  return view.reader->Read(static_cast<uint64_t>(view.offset) * SizeOf(view.type), 0, unused);
}
// Such a view, of a copy of the cells. Integers that `type` cannot hold become 0.
ArrayView DenseCopy(const ArrayView& view, ElementType type);
// The same for one that is to be kept, and not handed to a model.
ArrayView LastingCopy(const ArrayView& view);
ArrayView LastingArrayOf(ElementType type, const Shape& shape);
// Of an array that has just been made.
inline std::byte* BytesToFill(const ArrayView& view) {
  return const_cast<std::byte*>(BytesOf(view));
}

// Runs a model once, on the same arguments and from the same state each time.
using Model = std::function<void(Pass& pass)>;

}  // namespace stagescope::models
