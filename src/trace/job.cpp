#include "trace/job.hpp"

#include <cstdlib>

#include "base/enum_words.hpp"
#include "base/text.hpp"

namespace stagescope {

std::string Twin::Text() const { return WordOf(kind) + ":" + std::to_string(seed); }

std::optional<Twin> Twin::OfThisProcess() {
  const char* text = std::getenv(kTwinVariable);
  const auto parts = SplitUnescaped(text == nullptr ? "" : text, ':');
  const auto named = parts.size() == 2 ? FromWord<Kind>(parts[0]) : std::nullopt;
  if (!named) return std::nullopt;
  return Twin{*named, ParseNumber<uint64_t>(parts[1]).value_or(0)};
}

}  // namespace stagescope
