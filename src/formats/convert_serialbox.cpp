#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/convert.hpp"
#include "formats/serialbox.hpp"
#include "serialbox/archive.hpp"

namespace stagescope {
namespace {

using serialbox::Meta;

struct Typed {
  Meta operator()(bool value) const { return {serialbox::kBoolean, value}; }
  Meta operator()(int64_t value) const {
    return {std::in_range<int32_t>(value) ? serialbox::kInt32 : serialbox::kInt64, value};
  }
  Meta operator()(const std::string& value) const { return {serialbox::kString, Storable(value)}; }
  Meta operator()(double value) const {
    return std::isfinite(value) ? Meta{serialbox::kFloat64, value} : (*this)(MetaText(value));
  }
  Meta operator()(const std::vector<MetaScalar>& list) const {
    int type = serialbox::kBoolean;
    for (const MetaScalar& item : list) type = std::max(type, std::visit(*this, item).type);
    return {serialbox::kArray + type, list};
  }
};

serialbox::MetaMap TypedMeta(const std::vector<MetaItem>& items) {
  serialbox::MetaMap meta;
  for (const auto& [key, value] : items) meta[Storable(key)] = std::visit(Typed(), value);
  return meta;
}

// Writes the calls of one rank: those with inputs in sdb's convention, the others as they are.
class RankWriter {
 public:
  RankWriter(const Trace& trace, const serialbox::Location& location)
      : trace_(trace), archive_(serialbox::Archive::Open(serialbox::Mode::kWrite, location)) {}

  void Write(CaptureId id, const Export& array) {
    const FieldInfo& field = array.field;
    Buffer cells;
    std::byte* const data = cells.Reserve(field.bytes());
    size_t done = 0;
    array.stream([&](std::span<const std::byte> bytes) {
      std::memcpy(data + std::exchange(done, done + bytes.size()), bytes.data(), bytes.size());
    });
    const Shape strides =
        DenseStrides(field.shape, Order::kColumnMajor, static_cast<int64_t>(SizeOf(field.type)));
    archive_->Write(Registered(field), SavepointOf(trace_.captures()[id]),
                    {data, field.type, field.shape, strides});
  }

  void Finish(const Process& process) {
    serialbox::MetaMap meta = TypedMeta(process.meta);
    if (!stencils_.empty()) {
      meta.emplace("stencils",
                   Typed()(std::vector<MetaScalar>(stencils_.begin(), stencils_.end())));
    }
    archive_->SetMeta(std::move(meta));
    archive_->Close();
  }

 private:
  // A name has one type and shape in an archive, and is part of a file's.
  const std::string& Registered(const FieldInfo& info) {
    const auto [entry, is_new] = names_.try_emplace({info.name, info.type, info.shape});
    std::string& name = entry->second;
    if (!is_new) return name;
    constexpr size_t kLongest = 150;
    std::string plain = Printable(info.name.substr(0, kLongest));
    std::ranges::replace(plain, '/', '.');
    name = plain;
    for (int number = 2; archive_->FindField(name); ++number)
      name = plain + "~" + std::to_string(number);
    serialbox::Field field = serialbox::FieldLike(name, info.type, info.shape);
    if (info.from_fortran || !info.halo.empty())
      field.meta.merge(serialbox::FortranMeta(name, info.type, field.dims, info.halo));
    if (name != info.name) field.meta[kOwnNameKey] = Typed()(info.name);
    archive_->Register(name, std::move(field));
    return name;
  }

  serialbox::Savepoint SavepointOf(const Capture& capture) {
    const auto [entry, is_new] = savepoints_.try_emplace(capture.call);
    auto& [savepoint, has_inputs] = entry->second;
    if (is_new) {
      const std::string path = Storable(trace_.PathOf(capture.call));
      savepoint = {path, TypedMeta(trace_.InheritedMeta(capture.call)), {}};
      has_inputs = std::ranges::any_of(trace_.CapturesOf(capture.call), [&](CaptureId id) {
        return trace_.SideOf(id) == Side::kInput;
      });
      const Meta count = Typed()(calls_made_[path]++);
      if (has_inputs) {
        const size_t slash = path.rfind('/');
        savepoint.name = path.substr(0, slash);
        stencils_.insert(savepoint.name);
        auto& ids = stage_ids_[savepoint.name];
        savepoint.meta["stage_name"] = Typed()(path.substr(slash + 1));
        savepoint.meta["stage_id"] = Typed()(ids.try_emplace(path, std::ssize(ids)).first->second);
        savepoint.meta.emplace("invocation_count", count);
        if (slash == std::string::npos) savepoint.meta[kOwnNameKey] = Typed()(path);
      } else if (archive_->Find(savepoint)) {
        savepoint.meta["invocation_count"] = count;
      }
    }
    serialbox::Savepoint sided = savepoint;
    if (has_inputs) sided.name += capture.side == Side::kInput ? "__in" : "__out";
    return sided;
  }

  const Trace& trace_;
  std::shared_ptr<serialbox::Archive> archive_;
  std::map<std::tuple<std::string, ElementType, Shape>, std::string> names_;
  std::map<CallId, std::pair<serialbox::Savepoint, bool>> savepoints_;
  std::map<std::string, int64_t> calls_made_;
  std::map<std::string, std::map<std::string, int64_t>> stage_ids_;
  std::set<std::string> stencils_;
};

}  // namespace

Notes WriteSerialbox(const Trace& trace, std::span<const CaptureId> captures,
                     const serialbox::Location& location, bool overwrite) {
  Notes notes;
  std::map<std::string, std::vector<std::pair<CaptureId, Export>>> by_prefix;
  for (const CaptureId id : captures) {
    const std::string rank =
        trace.has_several_ranks() ? "_rank" + std::to_string(trace.RankOf(trace.CallOf(id))) : "";
    by_prefix[location.prefix + rank].emplace_back(
        id, ExportOf(
                trace, id, Order::kColumnMajor,
                [](ElementType type) { return serialbox::TypeIdOf(type).has_value(); }, notes));
  }
  for (const auto& [prefix, arrays] : by_prefix) {
    if (overwrite || !serialbox::Location{location.directory, prefix}.Exists()) continue;
    throw Error(Quoted(location.directory + ":" + prefix) +
                " exists already. Choose another prefix, or replace it with --overwrite");
  }
  for (const auto& [prefix, arrays] : by_prefix) {
    RankWriter writer(trace, {location.directory, prefix});
    for (const auto& [id, array] : arrays) writer.Write(id, array);
    writer.Finish(trace.ProcessOf(trace.CallOf(arrays.front().first)));
  }
  if (std::ranges::any_of(trace.fields(), [](const FieldInfo& field) {
        return field.fill || !field.placement.empty();
      })) {
    notes.emplace_back("an archive keeps no fill values and no placements");
  }
  return notes;
}

}  // namespace stagescope
