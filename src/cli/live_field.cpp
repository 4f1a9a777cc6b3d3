// Prints a field that the gdb extension has read from a stopped program.
#include <unistd.h>

#include <iostream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "report/show_text.hpp"
#include "report/values_text.hpp"

namespace stagescope {
namespace {

class OneArray final : public ArrayStore,
                       public ArrayReader,
                       public std::enable_shared_from_this<OneArray> {
 public:
  explicit OneArray(size_t size) : cells(size) {}

  [[nodiscard]] std::shared_ptr<const ArrayReader> Open(const Trace& /*trace*/,
                                                        const Capture& /*capture*/) const override {
    return shared_from_this();
  }
  std::string Verify(const Trace& /*trace*/, Progress& /*progress*/) const override { return {}; }
  const std::byte* Read(uint64_t offset, size_t /*size*/, Buffer& /*scratch*/) const override {
    return cells.data() + offset;
  }

  std::vector<std::byte> cells;
};

FieldInfo ReadField(const nlohmann::json& request) {
  FieldInfo field{.name = request.at("name"),
                  .type = request.at("code"),
                  .shape = request.at("shape"),
                  .strides = request.at("strides")};
  const std::vector<uint8_t> fill = request.at("fill");
  if (!fill.empty()) field.fill = Value::Load(field.type, fill.data());
  field.order = NaturalOrder(field.shape, field.strides);
  return field;
}

}  // namespace

int PrintLiveField() {
  std::string line;
  std::getline(std::cin, line);
  const auto request = nlohmann::json::parse(line);
  std::ostringstream rest;
  rest << std::cin.rdbuf();
  const std::string memory = std::move(rest).str();

  Trace trace;
  const FieldInfo& field = trace.fields.emplace_back(ReadField(request));
  const auto array = std::make_shared<OneArray>(field.bytes());
  const auto* first =
      reinterpret_cast<const std::byte*>(memory.data()) + request.at("first").get<size_t>();
  if (field.cells() > 0) {
    GatherCells({first, field.shape, field.strides, SizeOf(field.type)}, field.order, 0,
                field.cells(), array->cells.data());
  }
  const CallSelector call = CallSelector::Parse(request.at("call").get<std::string>());
  trace.store = array;
  trace.processes.emplace_back();
  trace.stages = {call.path};
  trace.AddCall({.number = call.number.value_or(0)}, {});
  trace.captures.push_back({.side = request.at("role") == "input" ? Side::kInput : Side::kOutput});
  trace.Finish();

  const std::string expression = request.at("expression");
  const Style style = Style::For(STDOUT_FILENO);
  const bool is_slice = SplitUnescaped(expression, '[').size() > 1;
  Print(is_slice ? ValuesText(trace, 0, expression, false, false, style)
                 : CallDetailText(trace, 0, style));
  return kSuccess;
}

}  // namespace stagescope
