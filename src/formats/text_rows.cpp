#include "formats/text_rows.hpp"

#include <iconv.h>

#include <algorithm>
#include <boost/token_functions.hpp>
#include <deque>

#include "base/text.hpp"
#include "formats/array_files.hpp"

namespace stagescope {
namespace {

constexpr uint64_t kMostTableBytes = uint64_t{2} << 30U;
constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

// As Excel and PowerShell write it.
bool IsUtf16(std::string_view start) {
  return start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF");
}

std::optional<std::string> FromUtf16(std::string bytes) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1) return std::nullopt;
  std::string text(2 * bytes.size(), '\0');
  std::array ends = {bytes.data(), text.data()};
  std::array left = {bytes.size(), text.size()};
  iconv(converter, ends.data(), left.data(), &ends[1], &left[1]);
  iconv_close(converter);
  text.resize(text.size() - left[1]);
  return left[0] == 0 ? std::optional(std::move(text)) : std::nullopt;
}

bool LooksLikeText(std::string_view start) {
  return std::ranges::none_of(start,
                              [](unsigned char c) { return c < '\t' || (c > '\r' && c < '\x1a'); });
}

// Typesetting that spreadsheets and web pages put into numbers, and the end mark of DOS.
void ReplaceTypography(std::string& text) {
  for (const auto& [from, to] : {std::pair<std::string_view, char>{"\xC2\xA0", ' '},
                                 {"\xE2\x80\xAF", ' '},
                                 {"\xE2\x88\x92", '-'},
                                 {kUtf8Mark, ' '},
                                 {"\x1a", ' '}}) {
    if (text.find(from) == std::string::npos) continue;
    size_t kept = 0;
    for (size_t at = 0; at < text.size(); ++kept) {
      const bool matches = text.compare(at, from.size(), from) == 0;
      text[kept] = matches ? to : text[at];
      at += matches ? from.size() : 1;
    }
    text.resize(kept);
  }
}

// Of numpy and gnuplot, of Octave, and of Fortran; and Excel's line that names the separator.
bool IsComment(std::string_view line) {
  line = Trimmed(line);
  if (line.starts_with("#N/A") || line.starts_with("#DIV") || line.starts_with("#NUM") ||
      line.starts_with("#VALUE"))
    return false;
  return line.starts_with('#') || line.starts_with('%') || line.starts_with('!') ||
         line.starts_with("sep=");
}

}  // namespace

std::optional<TextRows> TextRows::Read(const std::string& path) {
  constexpr size_t kSniffed = 4096;
  const File file = File::OpenForReading(path);
  const std::string start = BytesAt(file, 0, kSniffed);
  if (!IsUtf16(start) && !LooksLikeText(start)) return std::nullopt;
  if (file.Size() > kMostTableBytes)
    throw Error(Quoted(path) + " is over the limit of 2 GiB for a table of text. Save it as npy");
  auto text = IsUtf16(start) ? FromUtf16(file.ReadAll()) : file.ReadAll();
  if (!text || !LooksLikeText(std::string_view(*text).substr(0, kSniffed))) return std::nullopt;
  ReplaceTypography(*text);
  TextRows rows(std::move(*text));
  return rows.ChooseSeparator() ? std::optional(std::move(rows)) : std::nullopt;
}

void TextRows::ForEachLine(const std::function<void(size_t, std::string_view)>& take) const {
  const std::string_view text = text_;
  const char end_mark = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  for (size_t at = 0, line = 1; at < text.size();) {
    const size_t first_line = line;
    size_t end = at;
    // A quoted cell may hold line breaks.
    for (bool is_open = false; end == at || (is_open && end < text.size()); ++end, ++line) {
      const size_t start = std::exchange(end, std::min(text.find(end_mark, end), text.size()));
      const std::string_view part = text.substr(start, end - start);
      if (std::ranges::count(part, '"') % 2 == 1 && (is_open || !IsComment(part)))
        is_open = !is_open;
    }
    const std::string_view whole = text.substr(at, end - 1 - at);
    take(first_line, whole.substr(0, whole.find_last_not_of('\r') + 1));
    at = end;
  }
}

void TextRows::Split(std::string_view line, std::vector<std::string>& cells) const {
  const bool is_blank = separator_ == ' ';
  boost::escaped_list_separator<char> next("", is_blank ? " \t" : std::string(1, separator_), "\"");
  cells.clear();
  std::string cell;
  for (const char* at = line.begin(); next(at, line.end(), cell);) {
    if (!is_blank || !cell.empty()) cells.emplace_back(Trimmed(cell));
  }
  if (cells.empty()) cells.emplace_back();  // It is "", as pandas writes a lone NaN.
}

// The one that finds the most numbers in the last lines, where no title or header is.
bool TextRows::ChooseSeparator() {
  constexpr size_t kSampled = 16;
  constexpr size_t kSampledBytes = 65'536;
  std::deque<std::string_view> last;
  ForEachLine([&](size_t, std::string_view line) {
    if (IsComment(line) || line.find_first_of("0123456789nN") == std::string_view::npos) return;
    last.push_back(line.substr(0, kSampledBytes));
    if (last.size() > kSampled) last.pop_front();
  });
  std::pair<int64_t, int64_t> best{};
  char chosen = 0;
  std::vector<std::string> cells;
  for (const char candidate : {' ', ';', '\t', ',', '|'}) {
    separator_ = candidate;
    std::pair<int64_t, int64_t> score{};
    bool is_used = candidate == ' ';
    for (const std::string_view line : last) {
      is_used = is_used || line.find(candidate) != std::string_view::npos;
      Split(line, cells);
      for (const std::string& cell : cells) {
        if (!cell.empty()) ParseReal(Plain(cell)) ? ++score.first : --score.second;
      }
    }
    // Where tabs split as blanks do, they also keep an empty cell, and a name of two words.
    const bool wins = score > best || (score == best && candidate == '\t' && chosen == ' ');
    if (is_used && score.first > 0 && wins) std::tie(best, chosen) = std::pair(score, candidate);
  }
  separator_ = chosen;
  return chosen != 0;
}

void TextRows::ForEach(const std::function<void(const Row&)>& take) const {
  Row row;
  ForEachLine([&](size_t number, std::string_view line) {
    if (Trimmed(line).starts_with("sep=")) return;
    row.line = number;
    row.is_comment = IsComment(line);
    Split(line, row.cells);
    if (!Trimmed(line).empty()) take(row);
  });
}

std::string TextRows::Plain(std::string cell) {
  if (const size_t comma = cell.find(','); comma != std::string::npos && comma + 1 < cell.size())
    cell[comma] = '.';
  return cell;
}

}  // namespace stagescope
