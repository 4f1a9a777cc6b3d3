#include <cstring>

#include "hdf/netcdf.hpp"

namespace stagescope::hdf {
namespace {

void Unpack(const Decoding& decoding, const std::byte* in, size_t cells, ElementType type,
            std::byte* out) {
  const auto [scale, offset] = *decoding.scale_and_offset;
  std::vector<double> values(cells);
  ToDoubles(decoding.stored, in, cells, values.data());
  for (size_t i = 0; i < cells; ++i) {
    const double value = (values[i] * scale) + offset;
    if (type == ElementType::kFloat32) reinterpret_cast<float*>(out)[i] = static_cast<float>(value);
    if (type == ElementType::kFloat64) reinterpret_cast<double*>(out)[i] = value;
  }
}

}  // namespace

std::shared_ptr<const ArrayReader> Decoded(std::shared_ptr<const ArrayReader> stored,
                                           Decoding decoding, const FieldInfo& field) {
  if (!decoding.scale_and_offset) std::erase(decoding.missing, field.fill);
  if (!decoding.scale_and_offset && decoding.missing.empty()) return stored;
  const Value fill = field.fill.value_or(Value{});
  return ReaderOf([=, type = field.type](uint64_t offset, size_t size, Buffer& scratch) {
    const size_t from = SizeOf(decoding.stored);
    const size_t to = SizeOf(type);
    const size_t cells = size / to;
    Buffer raw;
    const std::byte* in = stored->Read(offset / to * from, cells * from, raw);
    std::byte* out = scratch.Reserve(size);
    if (decoding.scale_and_offset) {
      Unpack(decoding, in, cells, type, out);
    } else {
      std::memcpy(out, in, size);
    }
    for (const Value& missing : decoding.missing) {
      for (size_t i = 0; i < cells; ++i) {
        if (std::memcmp(in + (i * from), missing.bytes.data(), from) == 0)
          std::memcpy(out + (i * to), fill.bytes.data(), to);
      }
    }
    return out;
  });
}

}  // namespace stagescope::hdf
