#pragma once

#include <sys/types.h>
#include <string>
#include <vector>

// What a command writes must not destroy what it reads, nor show it to more people.
namespace stagescope {

// Throws Error if an output is an input, a part of one, or another output. Empty paths do not
// count.
void RequireApart(const std::vector<std::string>& outputs, const std::vector<std::string>& inputs);

// While it lives, a new file is open to nobody who cannot read all the inputs.
class NoMoreOpen {
 public:
  explicit NoMoreOpen(const std::vector<std::string>& inputs);
  ~NoMoreOpen();
  NoMoreOpen(const NoMoreOpen&) = delete;
  NoMoreOpen& operator=(const NoMoreOpen&) = delete;

 private:
  mode_t before_;
};

// The directory or the file that a trace is read from.
std::string PlaceOf(const std::string& trace);

}  // namespace stagescope
