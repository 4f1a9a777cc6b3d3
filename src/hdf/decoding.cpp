#include <algorithm>
#include <cmath>
#include <cstring>

#include "hdf/netcdf.hpp"

namespace stagescope::hdf {
namespace {

class Decoder : public ArrayReader {
 public:
  Decoder(std::shared_ptr<const ArrayReader> stored, Decoding decoding, const FieldInfo& field)
      : stored_(std::move(stored)),
        decoding_(std::move(decoding)),
        type_(field.type),
        fill_(field.fill.value_or(Value{})) {}

  const std::byte* Read(uint64_t offset, size_t size, Buffer& scratch) const override {
    const size_t from = SizeOf(decoding_.stored);
    const size_t to = SizeOf(type_);
    const size_t cells = size / to;
    Buffer raw;
    const std::byte* in = stored_->Read(offset / to * from, cells * from, raw);
    std::byte* out = scratch.Reserve(size);
    if (decoding_.scale_and_offset) {
      Unpack(in, cells, out);
    } else {
      std::memcpy(out, in, size);
    }
    for (const Value& missing : decoding_.missing) {
      for (size_t i = 0; i < cells; ++i) {
        if (std::memcmp(in + (i * from), missing.bytes.data(), from) == 0)
          std::memcpy(out + (i * to), fill_.bytes.data(), to);
      }
    }
    return out;
  }

 private:
  void Unpack(const std::byte* in, size_t cells, std::byte* out) const {
    const auto [scale, offset] = *decoding_.scale_and_offset;
    std::vector<double> values(cells);
    ToDoubles(decoding_.stored, in, cells, values.data());
    for (size_t i = 0; i < cells; ++i) {
      const double value = (values[i] * scale) + offset;
      if (type_ == ElementType::kFloat32)
        reinterpret_cast<float*>(out)[i] = static_cast<float>(value);
      if (type_ == ElementType::kFloat64) reinterpret_cast<double*>(out)[i] = value;
    }
  }

  std::shared_ptr<const ArrayReader> stored_;
  Decoding decoding_;
  ElementType type_;
  Value fill_;
};

}  // namespace

std::shared_ptr<const ArrayReader> Decoded(std::shared_ptr<const ArrayReader> stored,
                                           Decoding decoding, const FieldInfo& field) {
  if (!decoding.scale_and_offset) std::erase(decoding.missing, field.fill);
  if (!decoding.scale_and_offset && decoding.missing.empty()) return stored;
  return std::make_shared<Decoder>(std::move(stored), std::move(decoding), field);
}

}  // namespace stagescope::hdf
