#include "base/enum_words.hpp"
#include "base/text.hpp"
#include "server/answers.hpp"

namespace stagescope {
namespace {

constexpr size_t kMostLines = 500;

class DocumentEncoder {
 public:
  DocumentEncoder(const Trace& trace, size_t most) : trace_(trace), room_(most) {}

  void Add(const Document::Block& block) {
    using enum Document::Block::Kind;
    Json json = {{"kind", WordOf(block.kind)}, {"part", WordOf(block.part)}};
    if (block.kind == kTable) AddTable(*block.table, json);
    if (block.kind == kCommand) json["label"] = Spans(block.label);
    // What to do next is never cut off.
    const bool is_kept = block.kind == kCommand || block.part == Document::Part::kCoverage;
    if (block.kind == kTable ? json["rows"].empty() : !is_kept && !TakeLine()) return;
    json["text"] = Spans(block.text);
    blocks_.push_back(std::move(json));
  }

  Json Finish() && {
    return {{"blocks", std::move(blocks_)}, {"first", first_}, {"left_out", left_out_}};
  }

 private:
  bool TakeLine() {
    if (room_ == 0) {
      ++left_out_;
      return false;
    }
    --room_;
    return true;
  }

  void AddTable(const Table& table, Json& json) {
    const std::vector<size_t> widths = table.Widths();
    json["has_headings"] = table.has_headings();
    json["is_left"] = json["rows"] = Json::array();
    for (size_t column = 0; column < widths.size(); ++column) {
      if (widths[column] > 0) json["is_left"].push_back(table.IsLeftAligned(column));
    }
    for (const Words& row : table.rows()) {
      if (!TakeLine()) continue;
      Json& cells = json["rows"].emplace_back(Json::array());
      for (size_t column = 0; column < widths.size(); ++column) {
        if (widths[column] > 0) cells.push_back(Spans(column < row.size() ? row[column] : ""));
      }
    }
  }

  // Splits a text at the codes of its Style. Users' names are printable, and so hold none.
  Json Spans(std::string_view text) {
    static const std::map<std::string_view, const char*> tones = {
        {"1", "bold"}, {"2", "quiet"}, {"1;32", "good"}, {"1;33", "doubtful"}, {"1;31", "bad"}};
    Json spans = Json::array();
    std::vector<Json> looks = {Json::object()};
    while (!text.empty()) {
      const size_t start = text.find("\x1b[");
      if (start > 0) spans.emplace_back(looks.back())["text"] = text.substr(0, start);
      const size_t end = text.find('m', start);
      if (end == std::string_view::npos) break;
      const std::string_view code = text.substr(start + 2, end - start - 2);
      text.remove_prefix(end + 1);
      if (code == "0") {
        if (looks.size() > 1) looks.pop_back();
        continue;
      }
      Json look = looks.back();
      if (tones.contains(code)) look["tone"] = tones.at(code);
      const auto capture = code.starts_with('@') ? ParseNumber<CaptureId>(code.substr(1)) : kNone;
      if (capture.value_or(kNone) < trace_.captures().size()) {
        look["place"] = PlaceOf(trace_, *capture);
        if (first_.is_null()) first_ = look["place"];
      }
      looks.push_back(std::move(look));
    }
    return spans;
  }

  const Trace& trace_;
  size_t room_;
  size_t left_out_ = 0;
  Json blocks_ = Json::array();
  Json first_;
};

}  // namespace

Json DocumentJson(const Document& document, const Trace& trace, const Query& query) {
  DocumentEncoder encoder(trace, query.Most(kMostLines));
  for (const Document::Block& block : document.blocks()) encoder.Add(block);
  return std::move(encoder).Finish();
}

}  // namespace stagescope
