#include "record/provenance.hpp"

#include <elf.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <climits>
#include <cstring>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "device/shared_library.hpp"
#include "trace/directory.hpp"

namespace stagescope {
namespace {

// The command line belongs to it, and the program may leave it before its first stage.
std::array<char, PATH_MAX> first_directory{};

__attribute__((constructor)) void KeepFirstDirectory() {
  const int saved_errno = errno;
  if (getcwd(first_directory.data(), first_directory.size()) == nullptr) first_directory = {};
  errno = saved_errno;
}

std::vector<std::string> CommandLine() {
  std::string text;
  try {
    // Files in /proc have no size until they are read.
    const File file = File::OpenForReading("/proc/self/cmdline");
    std::array<char, 4096> block{};
    while (const size_t size = file.ReadAt(text.size(), std::as_writable_bytes(std::span(block)))) {
      text.append(block.data(), size);
    }
  } catch (const Error&) {
    return {};
  }
  return NullTerminatedWords(text);
}

// The first object that dl_iterate_phdr visits is the program.
int ReadBuildId(dl_phdr_info* program, size_t /*size*/, void* out) {
  for (const auto& segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    const auto padded = [&](size_t size) {
      const size_t alignment = std::max<size_t>(segment.p_align, 4);
      return (size + alignment - 1) / alignment * alignment;
    };
    const uintptr_t address = program->dlpi_addr + segment.p_vaddr;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers.
    const auto* notes = reinterpret_cast<const unsigned char*>(address);
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
      ElfW(Nhdr) note;
      std::memcpy(&note, notes + at, sizeof note);
      const size_t content = padded(at + sizeof note + note.n_namesz);
      at = padded(content + note.n_descsz);
      if (note.n_type != NT_GNU_BUILD_ID || at > segment.p_memsz) continue;
      for (const unsigned byte : std::span(notes + content, note.n_descsz)) {
        constexpr std::string_view kDigits = "0123456789abcdef";
        static_cast<std::string*>(out)->append({kDigits[byte >> 4U], kDigits[byte & 0xFU]});
      }
      return 1;
    }
  }
  return 1;
}

}  // namespace

Origin DescribeProcess(const Job& job, const RecordSettings& settings) {
  Origin origin;
  origin.rank = job.rank;
  origin.rank_count = job.rank_count;
  origin.pid = static_cast<uint32_t>(getpid());
  origin.level = settings.level;
  origin.started_unix_ns =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  origin.library_version = STAGESCOPE_VERSION;
  origin.host = HostName();
  origin.directory = first_directory.data();
  WalkLoadedObjects(ReadBuildId, &origin.build_id);
  origin.command = CommandLine();
  origin.options = settings.options;
  return origin;
}

}  // namespace stagescope
