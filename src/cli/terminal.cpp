#include "cli/terminal.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/error.hpp"
#include "base/file.hpp"
#include "report/style.hpp"

namespace stagescope {

using namespace std::chrono_literals;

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

ProgressBar::ProgressBar(std::string_view verb)
    : verb_(verb),
      next_draw_(std::chrono::steady_clock::now() + 500ms),
      progress_(isatty(STDERR_FILENO) == 1
                    ? [this](uint64_t done, uint64_t total) { Draw(done, total); }
                    : Progress::Listener()) {}

ProgressBar::~ProgressBar() {
  if (drawn_) (void)std::fputs("\r\x1b[K", stderr);
}

void ProgressBar::Draw(uint64_t done, uint64_t total) {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_draw_ || total == 0) return;
  next_draw_ = now + 100ms;
  drawn_ = true;
  constexpr uint64_t kWidth = 30;
  done = std::min(done, total);
  fmt::print(stderr, "\r{} [{:<{}}] {} of {}\x1b[K", verb_, std::string(done * kWidth / total, '#'),
             kWidth, ByteSize(done), ByteSize(total));
}

}  // namespace stagescope
