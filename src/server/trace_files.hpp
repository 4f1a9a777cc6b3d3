#pragma once

#include <set>
#include <string>

// What the viewer learns of traces from the file system alone.
namespace stagescope {

struct FileStamp {
  size_t hash = 0;  // It changes with any file of the trace, whatever its format.
  bool is_being_written = false;

  bool operator==(const FileStamp&) const = default;
  void Add(const std::string& trace);
};

// Adds the trace, and those in the same directory.
void AddNeighbours(const std::string& trace, std::set<std::string>& found);

}  // namespace stagescope
