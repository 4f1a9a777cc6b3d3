#include "server/rules.hpp"

#include <filesystem>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "match/mapping.hpp"
#include "report/markup.hpp"

namespace stagescope {

Rules::Rules(const std::string& map)
    : is_named_(!map.empty() && map != kNoMapping),
      path_(is_named_ ? map : kDefaultMappingFile),
      is_off_(map == kNoMapping) {}

// Returns what the file holds.
std::optional<std::string> Rules::Refresh() {
  std::optional<std::string> file;
  if (std::filesystem::exists(path_)) file = ReadMappingText(path_);
  if (file.value_or("") != applied_base_) applied_.reset();
  return file;
}

Rules::InForce Rules::Current() {
  const std::scoped_lock lock(mutex_);
  const std::optional<std::string> file = Refresh();
  if (applied_) return {applied_, true};
  if (is_named_ && !file) {
    throw Error("the mapping " + Quoted(path_) +
                " is gone. Put it back, or write rules in Settings");
  }
  return {is_off_ ? std::nullopt : file, false, is_off_};
}

Json Rules::Describe() {
  const std::scoped_lock lock(mutex_);
  const std::string file = Refresh().value_or("");
  std::string status = is_off_ ? "Not applied: the comparison is without it, as under --map none."
                               : "As in " + Printable(path_) + ".";
  if (file.empty()) status = "No rules.";
  if (applied_) status = "Applied, and not saved.";
  // A browser's box has plain line ends.
  return {{"path", path_},
          {"file", Replaced(file, '\r', "")},
          {"text", Replaced(applied_.value_or(file), '\r', "")},
          {"status", status}};
}

void Rules::Set(const std::string& text, const std::vector<std::string>& seen, bool saves) {
  ParseMapping(text, path_);
  const std::scoped_lock lock(mutex_);
  const std::string file = Refresh().value_or("");
  if (Storable(file) != file) {
    throw Error(Quoted(path_) +
                " is not UTF-8, so saving would spoil it. Save it as UTF-8 in an editor");
  }
  if (std::ranges::count(seen, Replaced(file, '\r', "")) == 0) {
    throw Error(Quoted(path_) + " has changed since you began, and was left as it is");
  }
  const std::string whole =
      file.find("\r\n") == std::string::npos ? text : Replaced(text, '\n', "\r\n");
  if (saves) ReplaceFile(path_, whole);
  applied_ = saves || whole == file ? std::nullopt : std::optional(whole);
  applied_base_ = file;
  is_off_ = false;
}

}  // namespace stagescope
