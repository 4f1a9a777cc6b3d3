#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace stagescope {

// An open file. Every failure throws an Error that names it. Reads may run on several threads.
class File {
 public:
  // Refuses anything but a regular file, so that a pipe or a device cannot hang a reader.
  static File OpenForReading(const std::string& path);
  // None if the file exists already.
  static std::optional<File> CreateNew(const std::string& path, mode_t mode = 0666);

  // Creates it if need be, and keeps what it holds.
  static File OpenForWriting(const std::string& path);
  // For reading and writing. It has no name, and is gone when it is closed.
  static File Temporary();

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  [[nodiscard]] uint64_t Size() const;
  // Returns the number of bytes read, which is short only at the end of the file.
  [[nodiscard]] size_t ReadAt(uint64_t offset, std::span<std::byte> into) const;
  // It allocates `most` bytes whatever the file's size, which those in /proc do not tell.
  [[nodiscard]] std::string ReadText(uint64_t offset, size_t most) const;
  [[nodiscard]] std::string ReadAll() const { return ReadText(0, Size()); }
  // Consumes `pieces`.
  void Append(std::span<iovec> pieces) const;
  void Append(std::string_view bytes) const;
  void WriteAt(uint64_t offset, std::span<const std::byte> bytes) const;
  // False if another open file holds the lock, which lasts until this one is closed.
  [[nodiscard]] bool TryLock() const;
  // Until this process closes it, IsHeldByWriter is true in all others. A fork does not inherit
  // that.
  void HoldAsWriter() const;
  // By which this process can open it again, though it has no name.
  [[nodiscard]] std::string PathByDescriptor() const {
    return "/proc/self/fd/" + std::to_string(descriptor_);
  }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  File(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {}

  int descriptor_;
  std::string path_;
};

// "cannot ACTION 'PATH': " and the text of errno.
std::string SystemFailure(std::string_view action, std::string_view path);
// False on a file system that has no locks.
bool IsHeldByWriter(const std::string& path);
// False unless both are regular files. Throws Error.
bool HaveSameBytes(const std::string& first, const std::string& second);

// For a file of the user's: it is renamed into place, so that a full disk loses nothing. Links to
// it and its permissions stay. Throws Error.
void ReplaceFile(const std::string& path, std::string_view text);

}  // namespace stagescope
