// Prints a field that the gdb extension has read from a stopped program.

#include <iostream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "report/show_text.hpp"
#include "report/values_text.hpp"
#include "trace/memory_trace.hpp"

namespace stagescope {
namespace {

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

  const auto* first =
      reinterpret_cast<const std::byte*>(memory.data()) + request.at("first").get<size_t>();
  const CallSelector call = CallSelector::Parse(request.at("call").get<std::string>());
  MemoryTrace builder;
  builder.AddCapture({.call = builder.AddCall(call.path, {.number = call.number.value_or(0)}, {}),
                      .side = request.at("role") == "input" ? Side::kInput : Side::kOutput},
                     ReadField(request), first);
  const Trace& trace = builder.trace();

  const std::string expression = request.at("expression");
  const Style style = Style::ForOutput();
  const bool is_slice = SplitUnescaped(expression, '[').size() > 1;
  Print(is_slice ? ValuesText(trace, 0, expression, false, false, style)
                 : CallDetailText(trace, 0, style));
  return kSuccess;
}

}  // namespace stagescope
