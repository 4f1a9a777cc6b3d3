#include "kernels/unshuffle.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/unshuffle.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h comes first.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stagescope::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Returns the cells that it has done.
size_t JoinPlanes(const uint8_t* planes, size_t cells, size_t cell_bytes, uint8_t* out) {
  const hn::ScalableTag<uint8_t> d;
  const hn::ScalableTag<uint32_t> words;
  const size_t lanes = hn::Lanes(d);
  size_t at = 0;
  for (; at + lanes <= cells; at += lanes) {
    const auto join_four = [&](size_t plane, uint8_t* to) HWY_ATTR {
      const uint8_t* from = planes + (plane * cells) + at;
      hn::StoreInterleaved4(hn::LoadU(d, from), hn::LoadU(d, from + cells),
                            hn::LoadU(d, from + (2 * cells)), hn::LoadU(d, from + (3 * cells)), d,
                            to);
    };
    if (cell_bytes == 2) {
      hn::StoreInterleaved2(hn::LoadU(d, planes + at), hn::LoadU(d, planes + cells + at), d,
                            out + (2 * at));
    } else if (cell_bytes == 4) {
      join_four(0, out + (4 * at));
    } else {
      HWY_ALIGN uint32_t halves[2][hn::MaxLanes(d)];  // NOLINT(modernize-avoid-c-arrays)
      join_four(0, reinterpret_cast<uint8_t*>(halves[0]));
      join_four(4, reinterpret_cast<uint8_t*>(halves[1]));
      for (size_t i = 0; i < lanes; i += hn::Lanes(words)) {
        hn::StoreInterleaved2(hn::LoadU(words, &halves[0][i]), hn::LoadU(words, &halves[1][i]),
                              words, reinterpret_cast<uint32_t*>(out + (8 * (at + i))));
      }
    }
  }
  return at;
}

}  // namespace
}  // namespace stagescope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stagescope {

void Unshuffle(const std::byte* planes, size_t cells, size_t cell_bytes, std::byte* out,
               Target target) {
  size_t done = 0;
  if (cell_bytes == 2 || cell_bytes == 4 || cell_bytes == 8) {
    done =
        STAGESCOPE_FOR_TARGET(JoinPlanes, target)(reinterpret_cast<const uint8_t*>(planes), cells,
                                                  cell_bytes, reinterpret_cast<uint8_t*>(out));
  }
  for (size_t cell = done; cell < cells; ++cell) {
    for (size_t byte = 0; byte < cell_bytes; ++byte)
      out[(cell * cell_bytes) + byte] = planes[(byte * cells) + cell];
  }
}

}  // namespace stagescope
#endif
