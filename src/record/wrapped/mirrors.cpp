#include "record/wrapped/mirrors.hpp"

#include <algorithm>
#include <cstring>

namespace stagescope::wrapped {
namespace {

void Transfer(const DeviceArray& array, std::vector<std::byte>& bytes, Direction direction) {
  CudaBackend()->WaitFor(array, {});
  CudaBackend()->Copy(array, {}, {.width = bytes.size()}, bytes.data(), direction);
}

}  // namespace

void Mirrors::BeforeWork(const std::vector<Variable>& variables, bool is_own, Touches& touches) {
  const uint8_t touch = is_own ? kWritten : kWrittenEarlier;
  if (pending_ != touch) Refresh(touches);
  pending_ = touch;
  for (const Variable& variable : variables) {
    const Piece& piece = variable.pieces[0];
    if (piece.most == 0 || variable.pieces.size() > 1 || mirrors_.contains(piece.first)) continue;
    const std::optional<DeviceArray> array = LocateCudaPointer(BytesAt(piece.first));
    if (!array || array->is_on_host) continue;
    Mirror mirror{*array};
    mirror.cells.resize(
        std::min(array->bytes_after, static_cast<uint64_t>(piece.count * piece.stride)));
    Transfer(*array, mirror.cells, Direction::kToHost);
    mirror.on_device = mirror.cells;
    const auto first = reinterpret_cast<Address>(mirror.cells.data());
    Allocations::Get().MarkSet({first, first + mirror.cells.size()});
    mirrors_[piece.first] = std::move(mirror);
  }
}

void Mirrors::Refresh(Touches& touches) {
  if (pending_ == 0) return;
  // The program may have freed it.
  std::erase_if(mirrors_, [&](const auto& entry) {
    const auto now = LocateCudaPointer(BytesAt(entry.first));
    if (now && now->bytes_after >= entry.second.cells.size()) return false;
    const auto first = reinterpret_cast<Address>(entry.second.cells.data());
    touches.Forget({first, first + entry.second.cells.size()});
    return true;
  });
  for (auto& [address, mirror] : mirrors_) {
    Transfer(mirror.array, mirror.cells, Direction::kToHost);
    const auto first = reinterpret_cast<Address>(mirror.cells.data());
    ForEachPart({first, first + mirror.cells.size()}, [&](Address page, size_t offset,
                                                          size_t size) {
      const std::byte* before = &mirror.on_device[page + offset - first];
      if (std::memcmp(before, BytesAt(page + offset), size) == 0) return;
      Page& touched = touches.PageAt(page);
      for (size_t i = 0; i < size; ++i) {
        if (before[i] == BytesAt(page + offset)[i]) continue;
        pending_ == kWritten ? touches.Write(touched, offset + i, 1, 0)
                             : static_cast<void>(touched.touches[offset + i] |= kWrittenEarlier);
      }
    });
    mirror.on_device = mirror.cells;
  }
  pending_ = 0;
}

void Mirrors::Substitute(std::vector<Variable>& variables) const {
  for (Variable& variable : variables) {
    Piece& piece = variable.pieces[0];
    const auto mirror = piece.most == 0 ? mirrors_.end() : mirrors_.find(piece.first);
    if (mirror == mirrors_.end()) continue;
    const auto first = reinterpret_cast<Address>(mirror->second.cells.data());
    variable.device_offset = piece.first - first;
    piece = {first, std::ssize(mirror->second.cells) / piece.stride, piece.stride};
  }
}

void Mirrors::WriteBack() {
  for (auto& [address, mirror] : mirrors_) {
    if (mirror.cells == mirror.on_device) continue;
    Transfer(mirror.array, mirror.cells, Direction::kToDevice);
    mirror.on_device = mirror.cells;
  }
}

}  // namespace stagescope::wrapped
