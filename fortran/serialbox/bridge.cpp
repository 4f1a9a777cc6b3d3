// What m_serialize.f90 calls.
#include "bridge.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <random>

namespace stagescope::serialbox {
namespace {

constexpr size_t kAxes = 4;

std::string_view TextOf(const FortranArray& value) {
  return {static_cast<const char*>(value.data), static_cast<size_t>(value.cell_bytes)};
}

void SetText(const FortranArray& value, std::string text) {
  text.resize(static_cast<size_t>(value.cell_bytes), ' ');
  std::ranges::copy(text, static_cast<char*>(value.data));
}

// Serialbox keeps a string as its character codes.
Array ArrayOfCodes(std::vector<int32_t>& codes) {
  return {reinterpret_cast<std::byte*>(codes.data()),
          ElementType::kInt32,
          {std::ssize(codes)},
          {sizeof(int32_t)}};
}

bool IsString(const FortranArray& given) {
  return given.type == kFortranText && given.dimensions == 0;
}

template <class Each>
void ForEachCell(const Array& array, Each each) {
  stagescope::Index index(array.shape.size());
  for (bool more = CellCount(array.shape) > 0; more;
       more = Advance(index, array.shape, Order::kColumnMajor)) {
    each(array.data + Offset(index, array.strides));
  }
}

// The same from run to run, and apart from the program's own random numbers.
template <class Real>
void Perturb(const Array& array, double amplitude) {
  thread_local std::mt19937_64 generator(OrStop([] {
    const char* text = std::getenv("STAGESCOPE_PERTURB_SEED");
    const auto seed = text == nullptr ? uint64_t{1} : ParseNumber<uint64_t>(text);
    if (!seed)
      throw Error("STAGESCOPE_PERTURB_SEED is " + Quoted(text) + "; it takes a whole number");
    return *seed;
  }));
  std::uniform_real_distribution<double> uniform(-1, 1);
  ForEachCell(array, [&](std::byte* cell) {
    Real& value = *reinterpret_cast<Real*>(cell);
    value = static_cast<Real>(value * (1 + (amplitude * uniform(generator))));
  });
}

Meta MetaOf(const std::string& key, const FortranArray& value) {
  if (IsString(value)) {
    const std::string_view text = TextOf(value);
    return {kString, std::string(text.substr(0, text.find_last_not_of(' ') + 1))};
  }
  const Array array = ArrayOf(key, value);
  const auto type = TypeIdOf(array.type);
  if (!type || value.dimensions != 0)
    throw Error("the meta-info " + Quoted(key) + " must be one logical, number or string");
  const Value cell = Value::Load(array.type, array.data);
  if (*type == kBoolean) return {*type, cell.Integer() != 0};
  if (IsFloating(array.type)) return {*type, cell.Real()};
  return {*type, static_cast<int64_t>(cell.Integer())};
}

MetaMap With(MetaMap map, const std::string& key, const FortranArray& value) {
  const Meta meta = MetaOf(key, value);
  if (map.emplace(key, meta).first->second != meta) {
    throw Error("the meta-info " + Quoted(key) + " is there already, with another value");
  }
  return map;
}

void Get(const MetaMap& map, const std::string& key, const FortranArray& into) {
  const auto found = map.find(key);
  if (found == map.end()) throw Error("there is no meta-info " + Quoted(key));
  const MetaValue& value = found->second.value;
  if (IsString(into)) {
    SetText(into, MetaText(value));
    return;
  }
  const ElementType type = ArrayOf(key, into).type;
  std::optional<Value> cell;
  if (const auto* flag = std::get_if<bool>(&value))
    cell = Value::Load(ElementType::kBool, flag).As(type);
  if (const auto* whole = std::get_if<int64_t>(&value))
    cell = Value::Load(ElementType::kInt64, whole).As(type);
  if (const auto* real = std::get_if<double>(&value)) cell = Value::Nearest(type, *real);
  if (!cell || into.dimensions != 0) {
    throw Error("the meta-info " + Quoted(key) + " is " + Quoted(MetaText(value)) +
                ", which this variable cannot hold");
  }
  std::memcpy(into.data, cell->bytes.data(), static_cast<size_t>(into.cell_bytes));
}

Halo HaloOf(const int* widths) {
  Halo halo;
  for (size_t axis = 0; axis < kAxes; ++axis)
    halo.push_back({widths[2 * axis], widths[(2 * axis) + 1]});
  return halo;
}

}  // namespace

Archive& Opened(const Handle* archive) {
  if (archive != nullptr) return **archive;
  throw Error(
      "a serializer is not open. Call fs_create_serializer, or ppser_initialize with prefix_ref to "
      "read");
}

Savepoint& Created(Savepoint* savepoint) {
  if (savepoint != nullptr) return *savepoint;
  throw Error("a savepoint has not been created. Call fs_create_savepoint");
}

Array ArrayOf(const std::string& name, const FortranArray& given) {
  const auto type = ElementTypeFromCode(given.type);
  Array array{static_cast<std::byte*>(given.data),
              type.value_or(ElementType::kBool),
              {given.shape, given.shape + given.dimensions},
              {given.strides, given.strides + given.dimensions}};
  if (!type) throw Error(Quoted(name) + " is of a type that Serialbox does not have");
  if (std::ranges::count(array.shape, -1) > 0)
    throw Error(Quoted(name) + " is of assumed size; pass a section");
  return array;
}

void Write(Archive& archive, const std::string& name, const Savepoint& savepoint,
           const Array& array, const int* halo) {
  Field field = FieldLike(name, array.type, array.shape);
  if (!archive.FindField(name))
    field.meta.merge(FortranMeta(name, field.type, field.dims, HaloOf(halo)));
  archive.Register(name, std::move(field));
  archive.Write(name, savepoint, array);
}

BRIDGE void ss_fail(const char* message) {
  OrStop([&] { throw Error(Printable(message)); });
}
BRIDGE void ss_enable(bool enabled) { SetEnabled(enabled); }
BRIDGE bool ss_is_enabled() { return IsEnabled(); }

BRIDGE Handle* ss_open(const char* directory, const char* prefix, int mode, const char* back_end) {
  return OrStop([&] {
    return new Handle(Archive::Open(static_cast<Mode>(mode), {directory, prefix}, back_end));
  });
}

BRIDGE void ss_close(Handle* archive) {
  if (archive != nullptr) OrStop([&] { (*archive)->Close(); });
  delete archive;
}

BRIDGE int ss_mode(const Handle* archive) {
  return OrStop([&] { return static_cast<int>(Opened(archive).mode()); });
}

BRIDGE bool ss_is_at(const Handle* archive, const char* directory, const char* prefix) {
  return OrStop([&] {
    const Location& location = Opened(archive).location();
    std::error_code ignored;
    return location.prefix == prefix &&
           std::filesystem::equivalent(location.directory, directory, ignored);
  });
}

BRIDGE void ss_print(const Handle* handle) {
  OrStop([&] {
    const Archive& archive = Opened(handle);
    (void)std::printf("%s: %zu fields, %zu savepoints\n",
                      Printable(archive.location().MainIndex()).c_str(),
                      archive.index().fields.size(), archive.index().savepoints.size());
    (void)std::fflush(stdout);
  });
}

BRIDGE Savepoint* ss_new_savepoint(const char* name) {
  return OrStop([&] { return new Savepoint{name, {}, {}}; });
}
BRIDGE void ss_delete_savepoint(Savepoint* savepoint) { delete savepoint; }

// The meta-info is that of the savepoint if there is one, else of the field if there is one.
BRIDGE void ss_add_meta(const Handle* handle, Savepoint* savepoint, const char* field,
                        const char* key, const FortranArray* value) {
  OrStop([&] {
    if (savepoint != nullptr) {
      savepoint->meta = With(savepoint->meta, key, *value);
    } else if (Archive& archive = Opened(handle); *field == '\0') {
      archive.SetMeta(With(archive.index().meta, key, *value));
    } else if (IsEnabled() || archive.FindField(field)) {
      archive.SetFieldMeta(field, With(archive.RequireField(field).meta, key, *value));
    }
  });
}

BRIDGE void ss_get_meta(const Handle* handle, const Savepoint* savepoint, const char* field,
                        const char* key, const FortranArray* value) {
  OrStop([&] {
    if (savepoint != nullptr) {
      Get(savepoint->meta, key, *value);
    } else {
      Get(*field == '\0' ? Opened(handle).index().meta : Opened(handle).RequireField(field).meta,
          key, *value);
    }
  });
}

BRIDGE void ss_register(const Handle* archive, const char* name, int type_id, const int* sizes,
                        const int* halo) {
  OrStop([&] {
    Field field{
        ElementTypeOf(type_id).value_or(ElementType::kInt32), {sizes, sizes + kAxes}, {}, {}};
    while (field.dims.size() > 1 && field.dims.back() <= 0) field.dims.pop_back();
    if (field.dims.size() == 1) field.dims[0] = std::max<int64_t>(field.dims[0], 1);
    field.meta = FortranMeta(name, field.type, field.dims, HaloOf(halo));
    Opened(archive).Register(name, std::move(field));
  });
}

BRIDGE bool ss_has_field(const Handle* archive, const char* name) {
  return OrStop([&] { return Opened(archive).FindField(name).has_value(); });
}

// Returns the number of axes.
BRIDGE int ss_layout(const Handle* archive, const char* name, int* sizes, int* halo) {
  return OrStop([&] {
    const Field field = Opened(archive).RequireField(name);
    for (size_t axis = 0; axis < kAxes; ++axis) {
      sizes[axis] = axis < field.dims.size() ? static_cast<int>(field.dims[axis]) : 0;
      for (const size_t end : {0U, 1U}) {
        const auto width = field.meta.find(std::string("__") + "ijkl"[axis] +
                                           (end == 0 ? "minus" : "plus") + "halosize");
        halo[(2 * axis) + end] =
            width == field.meta.end()
                ? 0
                : static_cast<int>(MetaNumber(width->second.value).value_or(0));
      }
    }
    return static_cast<int>(field.dims.size());
  });
}

BRIDGE void ss_write(const Handle* archive, Savepoint* savepoint, const char* name,
                     const FortranArray* given, const int* halo) {
  if (!IsEnabled()) return;
  OrStop([&] {
    std::vector<int32_t> codes;
    for (const char letter : IsString(*given) ? TextOf(*given) : "")
      codes.push_back(static_cast<unsigned char>(letter));
    Write(Opened(archive), name, Created(savepoint),
          IsString(*given) ? ArrayOfCodes(codes) : ArrayOf(name, *given), halo);
  });
}

BRIDGE void ss_read(const Handle* handle, Savepoint* savepoint, const char* name,
                    const FortranArray* given, double perturbation) {
  if (!IsEnabled()) return;
  OrStop([&] {
    const Archive& archive = Opened(handle);
    if (IsString(*given)) {
      std::vector<int32_t> codes(archive.RequireField(name).Info(name).cells());
      archive.Read(name, Created(savepoint), ArrayOfCodes(codes));
      std::string text;
      for (const int32_t code : codes) text += static_cast<char>(code);
      SetText(*given, std::move(text));
      return;
    }
    const Array array = ArrayOf(name, *given);
    archive.Read(name, Created(savepoint), array);
    // A logical is wider than the byte that was read.
    if (array.type == ElementType::kBool) {
      ForEachCell(array, [&](std::byte* cell) {
        std::memset(cell + 1, 0, static_cast<size_t>(given->cell_bytes - 1));
      });
    }
    if (perturbation != 0 && array.type == ElementType::kFloat32)
      Perturb<float>(array, perturbation);
    if (perturbation != 0 && array.type == ElementType::kFloat64)
      Perturb<double>(array, perturbation);
  });
}

}  // namespace stagescope::serialbox
