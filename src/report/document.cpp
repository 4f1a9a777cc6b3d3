#include "report/document.hpp"

namespace stagescope {

void Document::Add(const NextSteps& steps, const Style& style) {
  if (!steps.debug.empty())
    blocks_.push_back({Block::Kind::kCommand, part_, steps.show, style.Dim("look:")});
  blocks_.push_back({Block::Kind::kCommand, part_, steps.next(), style.Bold("next:")});
}

std::string Document::Text() const {
  std::string all;
  for (const auto& [kind, part, text, label, table] : blocks_) {
    if (table) all += table->Text(text);
    if (kind == Block::Kind::kLine) all += text + "\n";
    if (kind == Block::Kind::kCut) all += text + "; " + label + " lists them\n";
    if (kind == Block::Kind::kCommand) all += label + " " + text + "\n";
  }
  return all;
}

}  // namespace stagescope
