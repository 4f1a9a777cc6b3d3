// stagescope._serialbox: archives, for the Python interface of Serialbox.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "base/text.hpp"
#include "errors.hpp"
#include "serialbox/archive.hpp"

namespace nb = nanobind;

namespace stagescope::serialbox {
namespace {

// Python has each value with its type id, and a savepoint as its name and its meta-info.
using Entries = std::map<std::string, std::pair<int, MetaValue>>;
using Place = std::pair<std::string, Entries>;
using Range = std::tuple<std::optional<int64_t>, std::optional<int64_t>, int64_t>;

MetaMap MetaOf(const Entries& entries) {
  MetaMap meta;
  for (const auto& [key, entry] : entries) meta[key] = {entry.first, entry.second};
  return meta;
}

Entries EntriesOf(const MetaMap& meta) {
  Entries entries;
  for (const auto& [key, typed] : meta) entries[key] = {typed.type, typed.value};
  return entries;
}

Savepoint SavepointOf(const Place& place) { return {place.first, MetaOf(place.second), {}}; }

ElementType TypeOf(int type_id) {
  if (const auto type = ElementTypeOf(type_id)) return *type;
  throw Error("a field must be Boolean, Int32, Int64, Float32 or Float64");
}

Array ArrayOf(const nb::ndarray<nb::ro, nb::device::cpu>& given, int type_id) {
  Array array{static_cast<std::byte*>(const_cast<void*>(given.data())), TypeOf(type_id), {}, {}};
  for (size_t axis = 0; axis < given.ndim(); ++axis) {
    array.shape.push_back(static_cast<int64_t>(given.shape(axis)));
    array.strides.push_back(given.stride(axis) * static_cast<int64_t>(given.itemsize()));
  }
  return array;
}

void Write(Archive& archive, const std::string& name, const Place& place,
           const nb::ndarray<nb::ro, nb::device::cpu>& given, int type_id, bool registers) {
  const Array array = ArrayOf(given, type_id);
  if (registers) archive.Register(name, FieldLike(name, array.type, array.shape));
  archive.Write(name, SavepointOf(place), array);
}

void Read(const Archive& archive, const std::string& name, const Place& place,
          const nb::ndarray<nb::ro, nb::device::cpu>& into, int type_id,
          const std::vector<Range>& ranges) {
  std::vector<SliceSpec> slices;
  slices.reserve(ranges.size());
  for (const auto& [start, stop, step] : ranges) slices.push_back({start, stop, step});
  const Array array = ArrayOf(into, type_id);
  const nb::gil_scoped_release release;
  archive.Read(name, SavepointOf(place), array, slices);
}

std::vector<Place> Savepoints(const Archive& archive) {
  std::vector<Place> places;
  for (const Savepoint& each : archive.index().savepoints)
    places.emplace_back(each.name, EntriesOf(each.meta));
  return places;
}

}  // namespace
}  // namespace stagescope::serialbox

NB_MODULE(_serialbox, module) {
  using namespace stagescope::serialbox;
  using stagescope::NamesIn;
  using Name = const std::string&;
  nb::set_leak_warnings(false);
  stagescope::TranslateErrors();
  module.def("is_enabled", IsEnabled).def("set_enabled", SetEnabled);
  module.def("open", [](int mode, const nb::bytes& directory, Name prefix, Name back_end) {
    return Archive::Open(static_cast<Mode>(mode), {directory.c_str(), prefix}, back_end);
  });
  nb::class_<Archive>(module, "Archive")
      .def("meta", [](const Archive& archive) { return EntriesOf(archive.index().meta); })
      .def("set_meta", [](Archive& archive, const Entries& meta) { archive.SetMeta(MetaOf(meta)); })
      .def("field_names", [](const Archive& archive) { return NamesIn(archive.index().fields); })
      .def("has_field",
           [](const Archive& archive, Name name) { return archive.index().fields.contains(name); })
      .def("field",
           [](const Archive& archive, Name name) {
             const Field field = archive.RequireField(name);
             return std::tuple(TypeIdOf(field.type), field.dims, EntriesOf(field.meta),
                               field.Info(name).shape);
           })
      .def("register_field",
           [](Archive& archive, Name name, int type_id, const stagescope::Shape& dims,
              const Entries& meta) {
             archive.Register(name, {TypeOf(type_id), dims, MetaOf(meta), {}});
           })
      .def("set_field_meta", [](Archive& archive, Name name,
                                const Entries& meta) { archive.SetFieldMeta(name, MetaOf(meta)); })
      .def("savepoints", Savepoints)
      .def(
          "register_savepoint",
          [](Archive& archive, const Place& place) { return archive.Register(SavepointOf(place)); })
      .def("fields_at",
           [](const Archive& archive,
              const Place& place) -> std::optional<std::vector<std::string>> {
             const auto position = archive.Find(SavepointOf(place));
             if (!position) return std::nullopt;
             return NamesIn(archive.index().savepoints[*position].records);
           })
      .def("write", Write)
      .def("read", Read)
      .def("flush", &Archive::Flush)
      .def("close", &Archive::Close);
}
