#pragma once

#include <cstdint>
#include <string>

namespace stagescope {

// Inline, since the library for NVTX links nothing but the recorder.
inline void AppendUtf8(uint32_t code, std::string& text) {
  const unsigned more =
      unsigned{code >= 0x80} + unsigned{code >= 0x800} + unsigned{code >= 0x10000};
  text += static_cast<char>((more == 0 ? 0 : 0xFF80U >> more) | (code >> (6 * more)));
  for (unsigned i = more; i-- > 0;) text += static_cast<char>(0x80U | ((code >> (6 * i)) & 0x3FU));
}

}  // namespace stagescope
