#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace stagescope {

// Where two programs first part, on the way to a bad cell.
struct GuiltyStatement {
  struct Place {
    std::string file;
    uint32_t line = 0;
    std::string routine;
    std::string variable;
    std::optional<double> value;  // None if this program does not make the other's assignment.
    std::string directory;        // That the file is relative to.
    std::string source;           // The text of the line, if its file is at hand.
    std::string debug;            // The command that stops there.
  };
  Place port;
  std::optional<Place> reference;
};

}  // namespace stagescope
