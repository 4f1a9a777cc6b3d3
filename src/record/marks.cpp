#include "record/marks.hpp"

#include <algorithm>
#include <cstring>
#include <span>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "device/host_copy.hpp"

namespace stagescope {
namespace {

constexpr const char* kUnknownFlag = "it has a flag that this release does not know";
static_assert(STAGESCOPE_BOOL == static_cast<int>(ElementType::kBool) &&
              STAGESCOPE_FLOAT16 == static_cast<int>(ElementType::kFloat16) &&
              STAGESCOPE_FLOAT8_E5M2 == static_cast<int>(ElementType::kFloat8E5m2));

constexpr size_t kShownNameBytes = 200;

// Reads one byte past the limit, so that a longer text can be refused.
std::string_view Bounded(const char* text) {
  return text == nullptr ? "" : std::string_view(text, strnlen(text, kMaxNameBytes + 1));
}

// A program built against an older header passes a shorter struct.
template <class Struct>
Struct Widened(const Struct* given, const char* type) {
  if (given == nullptr) throw Misuse(std::string("a ") + type + " is a null pointer");
  if (given->struct_size <= sizeof(size_t)) {
    throw Misuse(std::string("a ") + type + " has no struct_size; set it to the struct's sizeof");
  }
  Struct full{};
  std::memcpy(&full, given, std::min(given->struct_size, sizeof full));
  return full;
}

std::optional<MetaValue> ReadMetaValue(const stagescope_meta& meta) {
  switch (meta.kind) {
    case STAGESCOPE_META_BOOL:
      return meta.integer != 0;
    case STAGESCOPE_META_INTEGER:
      return meta.integer;
    case STAGESCOPE_META_REAL:
      return meta.real;
    case STAGESCOPE_META_TEXT:
      if (meta.text == nullptr || Bounded(meta.text).size() > kMaxNameBytes) return std::nullopt;
      return std::string(meta.text);
    default:
      return std::nullopt;
  }
}

template <class Item>
std::span<const Item> ListOf(const Item* items, size_t count) {
  return items == nullptr ? std::span<const Item>() : std::span(items, count);
}

Placement ReadPlacement(const stagescope_field& given) {
  Placement placement;
  auto axes = static_cast<size_t>(given.dimensions);
  if (const stagescope_blocks* blocks = given.blocked) {
    placement.blocking = {.axis = static_cast<uint32_t>(blocks->axis), .length = blocks->length};
    if (blocks->block_axis != -1) {
      placement.blocking->block_axis = static_cast<uint32_t>(blocks->block_axis);
      axes -= std::min<size_t>(axes, 1);
    }
  }
  std::ranges::copy(ListOf(given.global_shape, axes), std::back_inserter(placement.global_shape));
  std::ranges::copy(ListOf(given.global_start, axes), std::back_inserter(placement.start));
  return placement;
}

void Locate(const stagescope_field& given, FieldMark& mark) {
  mark.producer = ReadStream(given.stream);
  mark.address = reinterpret_cast<uintptr_t>(given.data);
  if (mark.info.cells() == 0) return;
  if (given.buffer == nullptr && given.data == nullptr)
    RefuseField(given.name, "its data is a null pointer");
  mark.device = given.buffer != nullptr ? LocateOpenClBuffer(given.buffer, given.byte_offset)
                                        : LocateCudaPointer(given.data);
  if (!mark.device) {
    if (mark.producer.api == Api::kCuda) RefuseField(given.name, "CUDA does not know its address");
    return;
  }
  mark.address = mark.device->address;
  // Pinned memory may be registered piece by piece.
  if (!mark.device->is_on_host && !FitsAllocation(*mark.device, mark.info)) {
    RefuseField(given.name, "its shape " + IndexText(mark.info.shape) +
                                " reaches outside its allocation, which has " +
                                std::to_string(mark.device->bytes_after) +
                                " bytes from its first cell on");
  }
}

}  // namespace

Stream ReadStream(stagescope_stream stream) {
  if (stream.api < STAGESCOPE_NO_API || stream.api > STAGESCOPE_OPENCL_API) {
    throw Misuse(std::to_string(stream.api) + " is not a stagescope_api");
  }
  Stream read{static_cast<Api>(stream.api), stream.handle};
  if (read.api == Api::kOpenCl && read.handle == nullptr)
    throw Misuse("its queue is a null pointer");
  if (read.api == Api::kCuda && read.handle == nullptr) read.handle = reinterpret_cast<void*>(1);
  return read;
}

std::string ReadStateName(const char* name) {
  const std::string_view text = Bounded(name);
  if (!text.empty() && text.size() <= kMaxNameBytes) return std::string(text);
  throw Misuse("state was not kept: its name is empty, or over the limit of " +
               std::to_string(kMaxNameBytes) + " bytes");
}

bool FieldMark::IsWritable() const {
  for (size_t axis = 0; axis < info.shape.size(); ++axis) {
    if (info.shape[axis] > 1 && info.strides[axis] == 0) return false;
  }
  return !read_only;
}

void RefuseField(const char* name, const std::string& fault) {
  throw Misuse("field " + Quoted(Bounded(name).substr(0, kShownNameBytes)) +
               " was not recorded: " + fault);
}

Site StageMark::site() const {
  return {std::string(Bounded(given.file)), static_cast<uint32_t>(given.line),
          std::string(Bounded(given.function))};
}

StageMark ReadStageMark(const stagescope_stage* stage) {
  StageMark mark{Widened(stage, "stagescope_stage")};
  const stagescope_stage& given = mark.given;
  const std::string_view name = Bounded(given.name);
  const auto refuse = [&](const std::string& fault) {
    return Misuse("stage " + Quoted(name.substr(0, kShownNameBytes)) + " at " +
                  Printable(mark.site().file) + ":" + std::to_string(mark.site().line) +
                  " was not recorded: " + fault);
  };
  if (name.empty()) throw refuse("its name is empty or a null pointer");
  if (name.size() > kMaxNameBytes) {
    throw refuse("its name is over the limit of " + std::to_string(kMaxNameBytes) + " bytes");
  }
  if ((given.flags & ~uint64_t{STAGESCOPE_DETACHED}) != 0) throw refuse(kUnknownFlag);
  if (given.meta_count > kMaxMetaValues) {
    throw refuse("it is over the limit of " + std::to_string(kMaxMetaValues) + " meta values");
  }
  if (given.meta_count > 0 && given.meta == nullptr) {
    throw refuse("its meta list is a null pointer");
  }
  for (const stagescope_meta& meta : ListOf(given.meta, given.meta_count)) {
    const std::string_view key = Bounded(meta.key);
    auto value = ReadMetaValue(meta);
    if (key.empty() || key.size() > kMaxNameBytes || !value ||
        FindMeta(mark.meta, key) != nullptr) {
      throw refuse("its meta value " + Quoted(key.substr(0, kShownNameBytes)) +
                   " is null, of no known kind, given twice, or over the limit of " +
                   std::to_string(kMaxNameBytes) + " bytes");
    }
    mark.meta.push_back({std::string(key), std::move(*value)});
  }
  return mark;
}

FieldMark ReadFieldMark(const stagescope_field* field) {
  const stagescope_field given = Widened(field, "stagescope_field");
  const auto type = ElementTypeFromCode(given.type);
  if (!type) RefuseField(given.name, std::to_string(given.type) + " is not a stagescope_type");
  if (given.flags >= uint64_t{2} * STAGESCOPE_FROM_BFLOAT16) RefuseField(given.name, kUnknownFlag);
  const auto dimensions = static_cast<size_t>(given.dimensions);
  if (given.dimensions < 0) {
    RefuseField(given.name, "it has no extents; give them, or write &x for a single number");
  }
  if (dimensions > kMaxDimensions) {
    RefuseField(given.name, "it has " + std::to_string(given.dimensions) +
                                " dimensions; the limit is " + std::to_string(kMaxDimensions));
  }
  if (dimensions > 0 && given.shape == nullptr) {
    RefuseField(given.name, "its shape is a null pointer");
  }

  FieldMark mark{.data = static_cast<const std::byte*>(given.data),
                 .read_only = (given.flags & STAGESCOPE_READ_ONLY) != 0};
  FieldInfo& info = mark.info;
  const auto numbers = [dimensions](const int64_t* list) {
    return Shape(ListOf(list, dimensions).begin(), ListOf(list, dimensions).end());
  };
  info.name = Bounded(given.name);
  info.type = *type;
  if ((given.flags & STAGESCOPE_FROM_FLOAT16) != 0) info.computed_in = ElementType::kFloat16;
  if ((given.flags & STAGESCOPE_FROM_BFLOAT16) != 0) info.computed_in = ElementType::kBfloat16;
  info.shape = numbers(given.shape);
  info.strides = numbers(given.byte_strides);
  info.lower_bounds = numbers(given.lower_bounds);
  for (const char* axis : ListOf(given.axes, dimensions)) info.axes.emplace_back(Bounded(axis));
  const auto widths = ListOf(given.halo, 2 * dimensions);
  if (std::ranges::any_of(widths, [](int64_t width) { return width != 0; })) {
    for (size_t i = 0; i < widths.size(); i += 2) info.halo.push_back({widths[i], widths[i + 1]});
  }
  if (given.fill != nullptr) info.fill = Value::Load(*type, given.fill);
  info.placement = ReadPlacement(given);
  info.from_fortran = (given.flags & STAGESCOPE_COLUMN_MAJOR) != 0 && !info.lower_bounds.empty();
  if (const auto fault = info.Fault()) RefuseField(given.name, *fault);

  if (info.strides.empty()) {
    const bool column_major = (given.flags & STAGESCOPE_COLUMN_MAJOR) != 0;
    info.strides = DenseStrides(info.shape, column_major ? Order::kColumnMajor : Order::kRowMajor,
                                static_cast<int64_t>(SizeOf(*type)));
  }
  info.order = NaturalOrder(info.shape, info.strides);
  Locate(given, mark);
  return mark;
}

}  // namespace stagescope
