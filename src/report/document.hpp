#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/places.hpp"
#include "report/style.hpp"

namespace stagescope {

// A report in its final order and words. The terminal and the viewer only lay it out, so they
// cannot disagree. Its texts carry the codes of the Style that it was written with.
class Document {
 public:
  // The viewer puts the answer and the coverage first, and shows the statement in its source.
  enum class Part : uint8_t { kAnswer, kStatement, kRest, kCoverage };
  struct Block {
    enum class Kind : uint8_t { kLine, kTable, kCut, kCommand };
    Kind kind;
    Part part;
    std::string text;   // Of a table, its indent.
    std::string label;  // Of a command. Of a cut, the option that undoes it.
    std::optional<Table> table;
  };

  // Of all that is added from now on.
  void Begin(Part part) { part_ = part; }
  // It may hold line breaks.
  void Line(std::string text) { blocks_.push_back({Block::Kind::kLine, part_, std::move(text)}); }
  void Add(Table table, std::string indent = "") {
    blocks_.push_back({Block::Kind::kTable, part_, std::move(indent), "", std::move(table)});
  }
  // Says what a list leaves out.
  void Cut(std::string text, std::string option = "--all") {
    blocks_.push_back({Block::Kind::kCut, part_, std::move(text), std::move(option)});
  }
  void Add(const NextSteps& steps, const Style& style);

  [[nodiscard]] const std::vector<Block>& blocks() const { return blocks_; }
  [[nodiscard]] std::string Text() const;

 private:
  Part part_ = Part::kAnswer;
  std::vector<Block> blocks_;
};

}  // namespace stagescope
