#include "cli/terminal.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <fstream>

#include "base/error.hpp"
#include "base/file.hpp"
#include "report/style.hpp"

namespace stagescope {

void Print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw Error(SystemFailure("write", "standard output"));
  }
}

void Warn(std::string_view message) noexcept {
  for (const std::string_view part :
       {std::string_view("stagescope: "), message, std::string_view("\n")}) {
    (void)std::fwrite(part.data(), 1, part.size(), stderr);
  }
}

void WriteFile(const std::string& path, const std::function<void(std::ostream&)>& write) {
  std::ofstream file(path);
  if (file) write(file);
  if (!file.flush()) throw Error(SystemFailure("write", path));
}

void WriteFile(const std::string& path, std::string_view text) {
  WriteFile(path, [text](std::ostream& out) { out << text; });
}

void RequireWritable(const std::string& path) {
  if (path.empty()) return;
  const bool existed = access(path.c_str(), F_OK) == 0;
  if (!std::ofstream(path, std::ios::app)) throw Error(SystemFailure("write", path));
  if (!existed) unlink(path.c_str());
}

ProgressBar::ProgressBar(std::string_view verb, Unit unit)
    : verb_(verb),
      unit_(unit),
      next_draw_(std::chrono::steady_clock::now() + std::chrono::milliseconds(500)),
      progress_(isatty(STDERR_FILENO) == 1
                    ? [this](uint64_t done, uint64_t total) { Draw(done, total); }
                    : Progress::Listener()) {}

ProgressBar::~ProgressBar() {
  if (drawn_) (void)std::fputs("\r\x1b[K", stderr);
}

void ProgressBar::Draw(uint64_t done, uint64_t total) {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_draw_ || total == 0) return;
  next_draw_ = now + std::chrono::milliseconds(100);
  drawn_ = true;
  constexpr uint64_t kWidth = 30;
  done = std::min(done, total);
  fmt::print(stderr, "\r{} [{:<{}}] {} of {}\x1b[K", verb_, std::string(done * kWidth / total, '#'),
             kWidth, unit_ == Unit::kBytes ? ByteSize(done) : Grouped(done),
             unit_ == Unit::kBytes ? ByteSize(total) : Counted(total, "run"));
}

}  // namespace stagescope
