#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

namespace stagescope {

using FlagsByCommand = std::map<std::string, std::vector<std::string>>;

// What may stand for the last of `words`, which follow "stagescope", one on each line. It is empty
// where the shell should offer files.
std::string Completions(const FlagsByCommand& flags, std::span<const std::string> words);

}  // namespace stagescope
