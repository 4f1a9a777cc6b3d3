#include "base/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"

namespace stagescope {
namespace {

// A file must not get the number of a standard stream that the program has closed, or what any
// thread prints would land in it. A stand-in, on which writes fail too, holds each such number.
int PastStandardStreams(const auto& open_file, bool is_written = true) {
  std::vector<int> stand_ins;
  for (int stream = STDIN_FILENO; is_written && stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) stand_ins.push_back(open("/", O_PATH | O_CLOEXEC));
  }
  int descriptor = open_file();
  // It is only read, or another thread has let go of its own stand-in meanwhile.
  if (descriptor >= 0 && descriptor <= STDERR_FILENO) {
    stand_ins.push_back(descriptor);
    descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  }
  for (const int stand_in : stand_ins) close(stand_in);
  return descriptor;
}

int Open(const std::string& path, int flags, mode_t mode = 0666) {
  return PastStandardStreams([&] { return open(path.c_str(), flags | O_CLOEXEC, mode); },
                             (flags & O_ACCMODE) != O_RDONLY);
}

}  // namespace

std::string SystemFailure(std::string_view action, std::string_view path) {
  const std::string cause = std::generic_category().message(errno);
  return "cannot " + std::string(action) + " " + Quoted(path) + ": " + cause;
}

File File::OpenForReading(const std::string& path) {
  File file(Open(path, O_RDONLY | O_NONBLOCK), path);
  struct stat status{};
  if (file.descriptor_ < 0 || fstat(file.descriptor_, &status) != 0) {
    throw Error(SystemFailure("open", path));
  }
  if (!S_ISREG(status.st_mode)) throw Error(Quoted(path) + " is not a regular file");
  return file;
}

std::optional<File> File::CreateNew(const std::string& path, mode_t mode) {
  const int descriptor = Open(path, O_WRONLY | O_CREAT | O_EXCL, mode);
  if (descriptor >= 0) return File(descriptor, path);
  if (errno == EEXIST) return std::nullopt;
  throw Error(SystemFailure("create", path));
}

File File::OpenForWriting(const std::string& path) {
  File file(Open(path, O_WRONLY | O_CREAT | O_NONBLOCK), path);
  if (file.descriptor_ < 0) throw Error(SystemFailure("write", path));
  return file;
}

File File::Temporary() {
  const char* directory = std::getenv("TMPDIR");
  if (directory == nullptr || *directory == '\0') directory = "/tmp";
  std::string path = std::string(directory) + "/stagescope-XXXXXX";
  const int descriptor = PastStandardStreams([&] { return mkostemp(path.data(), O_CLOEXEC); });
  if (descriptor < 0) throw Error(SystemFailure("create", path) + ". Set TMPDIR");
  unlink(path.c_str());
  return {descriptor, path};
}

void File::WriteAt(uint64_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno != EINTR) throw Error(SystemFailure("write", path_));
    const auto written = static_cast<size_t>(std::max<ssize_t>(count, 0));
    offset += written;
    bytes = bytes.subspan(written);
  }
}

// Some parallel file systems have no locks.
bool File::TryLock() const {
  return flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

void File::HoldAsWriter() const {
  struct flock whole{};
  whole.l_type = F_WRLCK;
  fcntl(descriptor_, F_SETLK, &whole);
}

bool IsHeldByWriter(const std::string& path) {
  struct flock whole{};
  whole.l_type = F_RDLCK;
  const int descriptor = Open(path, O_RDONLY | O_NONBLOCK);
  if (descriptor < 0) return false;
  const bool is_held = fcntl(descriptor, F_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
  close(descriptor);
  return is_held;
}

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)), path_(std::move(other.path_)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  path_.swap(other.path_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

uint64_t File::Size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) throw Error(SystemFailure("measure", path_));
  return static_cast<uint64_t>(status.st_size);
}

size_t File::ReadAt(uint64_t offset, std::span<std::byte> into) const {
  size_t done = 0;
  while (done < into.size()) {
    const ssize_t count = pread(descriptor_, into.data() + done, into.size() - done,
                                static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw Error(SystemFailure("read", path_));
    done += static_cast<size_t>(std::max<ssize_t>(count, 0));
  }
  return done;
}

std::string File::ReadText(uint64_t offset, size_t most) const {
  std::string text(most, '\0');
  text.resize(ReadAt(offset, std::as_writable_bytes(std::span(text))));
  return text;
}

void File::Append(std::span<iovec> pieces) const {
  while (!pieces.empty()) {
    // A small write is quicker than a small writev.
    const ssize_t count = pieces.size() == 1
                              ? write(descriptor_, pieces[0].iov_base, pieces[0].iov_len)
                              : writev(descriptor_, pieces.data(),
                                       static_cast<int>(std::min<size_t>(pieces.size(), IOV_MAX)));
    if (count < 0 && errno != EINTR) throw Error(SystemFailure("write", path_));
    auto written = static_cast<size_t>(std::max<ssize_t>(count, 0));
    while (!pieces.empty() && written >= pieces[0].iov_len) {
      written -= pieces[0].iov_len;
      pieces = pieces.subspan(1);
    }
    if (pieces.empty()) break;
    pieces[0].iov_base = static_cast<char*>(pieces[0].iov_base) + written;
    pieces[0].iov_len -= written;
  }
}

void File::Append(std::string_view bytes) const {
  iovec piece{const_cast<char*>(bytes.data()), bytes.size()};
  Append(std::span(&piece, 1));
}

bool HaveSameBytes(const std::string& first, const std::string& second) {
  namespace fs = std::filesystem;
  if (!fs::is_regular_file(first) || !fs::is_regular_file(second)) return false;
  constexpr size_t kPiece = 1 << 20U;
  const std::array files = {File::OpenForReading(first), File::OpenForReading(second)};
  bool same = files[0].Size() == files[1].Size();
  for (uint64_t at = 0; same && at < files[0].Size(); at += kPiece)
    same = files[0].ReadText(at, kPiece) == files[1].ReadText(at, kPiece);
  return same;
}

void ReplaceFile(const std::string& path, std::string_view text) {
  namespace fs = std::filesystem;
  const fs::path target = fs::weakly_canonical(fs::absolute(path));
  const bool exists = fs::exists(target);
  if (exists && access(target.c_str(), W_OK) != 0) throw Error(SystemFailure("write", path));
  const std::string draft = target.string() + "." + std::to_string(getpid());
  const int descriptor = Open(draft, O_WRONLY | O_CREAT | O_EXCL);
  std::FILE* file = descriptor < 0 ? nullptr : fdopen(descriptor, "w");
  if (file == nullptr) throw Error(SystemFailure("write", path));
  const bool is_written = std::fwrite(text.data(), 1, text.size(), file) == text.size();
  if (std::fclose(file) != 0 || !is_written) {
    const std::string failure = SystemFailure("write", path);
    fs::remove(draft);
    throw Error(failure);
  }
  if (exists) fs::permissions(draft, fs::status(target).permissions());
  fs::rename(draft, target);
}

}  // namespace stagescope
