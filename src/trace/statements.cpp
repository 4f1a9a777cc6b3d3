#include "trace/statements.hpp"

#include <array>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace stagescope {

void StatementLog::Write(const std::string& path) const {
  std::string joined;
  for (const std::string& text : texts) joined += text + '\0';
  const std::array<uint64_t, 4> header = {joined.size(), steps.size(), first_recent,
                                          is_whole ? 1U : 0U};
  const File file = File::OpenForWriting(path);
  file.WriteAt(0, std::as_bytes(std::span(header)));
  file.WriteAt(sizeof header, std::as_bytes(std::span(joined)));
  file.WriteAt(sizeof header + joined.size(), std::as_bytes(std::span(steps)));
}

StatementLog StatementLog::Read(const std::string& path) {
  const File file = File::OpenForReading(path);
  std::array<uint64_t, 4> header{};
  if (file.ReadAt(0, std::as_writable_bytes(std::span(header))) != sizeof header ||
      std::max(header[0], header[1]) > file.Size() ||
      file.Size() != sizeof header + header[0] + (header[1] * sizeof(Step)))
    throw Error(Quoted(path) + " is cut short; is the disk full?");
  StatementLog log{.steps = std::vector<Step>(header[1]),
                   .first_recent = std::min(header[1], header[2]),
                   .is_whole = header[3] != 0};
  const std::string joined = file.ReadText(sizeof header, header[0]);
  for (size_t at = 0; at < joined.size(); at += log.texts.back().size() + 1)
    log.texts.emplace_back(&joined[at]);
  (void)file.ReadAt(sizeof header + header[0], std::as_writable_bytes(std::span(log.steps)));
  for (const Step& step : log.steps) {
    for (const uint32_t text : {step.statement, step.variable}) {
      if (text != Step::kNoText && text >= log.texts.size())
        throw Error(Quoted(path) + " is damaged; does the program write outside its arrays?");
    }
  }
  return log;
}

}  // namespace stagescope
