#pragma once

#include <map>
#include <memory>
#include <vector>

#include "match/mapping.hpp"
#include "trace/view.hpp"

namespace stagescope {

// Gives the run's spelling of a name that the run has only in another letter case.
class Respeller {
 public:
  Respeller() = default;
  Respeller(const std::vector<std::string>& reference, const std::vector<std::string>& run);

  [[nodiscard]] const std::string& operator()(const std::string& name) const {
    const auto found = spellings_.find(name);
    return found == spellings_.end() ? name : found->second;
  }
  [[nodiscard]] bool empty() const { return spellings_.empty(); }

 private:
  std::map<std::string, std::string> spellings_;
};

// Applies the [[field]] rules to the captures of a mapped trace, and serves their arrays.
class MappedFields : public ArrayStore {
 public:
  MappedFields(std::shared_ptr<const Trace> source, std::vector<FieldRule> rules, Respeller respell)
      : source_(std::move(source)),
        rules_(std::move(rules)),
        respell_(std::move(respell)),
        used_(rules_.size()) {}

  // Adds a capture of the source to `call` of `mapped`, unless a rule ignores it. Throws Error.
  void Add(Trace& mapped, CallId call, CaptureId source, bool optional);
  // Throws Error for a rule that matched nothing, here or in the run.
  void RequireAllUsed(const Trace& mapped, const Trace* run) const;

  [[nodiscard]] CaptureDetails Describe(const Capture& capture) const override;
  [[nodiscard]] std::shared_ptr<const ArrayReader> Open(const Trace& trace,
                                                        const Capture& capture) const override;
  [[nodiscard]] ArrayView View(const Trace& trace, const Capture& capture) const override;
  std::string Verify(const Trace& /*trace*/, Progress& progress) const override {
    return source_->store->Verify(*source_, progress);
  }

 private:
  uint32_t MapField(Trace& mapped, const std::string& path, const FieldInfo& original,
                    bool optional);

  std::shared_ptr<const Trace> source_;
  std::vector<FieldRule> rules_;
  Respeller respell_;
  std::vector<bool> used_;
  std::map<std::tuple<uint32_t, uint32_t, bool>, uint32_t> known_;
  std::vector<std::vector<const FieldRule*>> reshapings_;  // By mapped field.
};

}  // namespace stagescope
