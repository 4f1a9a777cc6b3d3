#include "cli/vscode.hpp"

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "report/json.hpp"
#include "report/markup.hpp"

namespace stagescope {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kMostLaunchBytes = 4 << 20;
constexpr int kMostNesting = 64;
constexpr std::string_view kSpace = " \t\r\n";

// VS Code's JSON has comments and trailing commas.
struct Outline {
  std::string plain;                // With spaces in their place.
  size_t list = std::string::npos;  // Of the bracket that opens the configurations.
};

size_t EndOfString(const std::string& text, size_t at) {
  for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
  return std::min(at + 1, text.size());
}

Outline OutlineOf(std::string text) {
  const auto blank = [&](size_t from, size_t to) {
    for (; from < std::min(to, text.size()); ++from) text[from] = text[from] == '\n' ? '\n' : ' ';
  };
  if (text.starts_with("\xEF\xBB\xBF")) blank(0, 3);
  size_t list = std::string::npos;
  std::string key;
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      key = text.substr(at, EndOfString(text, at) - at);
      at += key.size() - 1;
    } else if (text.compare(at, 2, "//") == 0) {
      blank(at, text.find_first_of("\r\n", at));
    } else if (text.compare(at, 2, "/*") == 0 && text.find("*/", at + 2) != std::string::npos) {
      blank(at, text.find("*/", at + 2) + 2);
    } else if (c == '[' || c == '{') {
      if (depth == 1 && c == '[' && key == "\"configurations\"") list = at;
      if (++depth > kMostNesting) throw Error("it is nested over 64 deep");
    } else if ((c == ']' || c == '}') && at > 0) {
      --depth;
      const size_t before = text.find_last_not_of(kSpace, at - 1);
      if (before != std::string::npos && text[before] == ',') text[before] = ' ';
    }
  }
  return {std::move(text), list};
}

std::string ReadText(const std::string& path) {
  if (!fs::exists(path)) return {};
  if (!fs::is_regular_file(path)) throw Error("it is not a file");
  const File file = File::OpenForReading(path);
  if (file.Size() > kMostLaunchBytes) throw Error("it is over 4 MiB");
  std::string text = file.ReadAll();
  if (text.find('\0') != std::string::npos) throw Error("it is not in UTF-8");
  return text;
}

// Returns the text as it is if the configuration is there.
std::string Inserted(std::string text, Json& configuration) {
  const std::string line_end = text.find("\r\n") == std::string::npos ? "\n" : "\r\n";
  if (OutlineOf(text).plain.find_first_not_of(kSpace) == std::string::npos) {
    const std::string skeleton = "{\n  \"version\": \"0.2.0\",\n  \"configurations\": [\n  ]\n}\n";
    text += Replaced((text.empty() ? "" : "\n") + skeleton, '\n', line_end);
  }
  Outline outline = OutlineOf(text);
  const Json whole = Json::parse(outline.plain);
  if (!whole.is_object() ||
      (whole.contains("configurations") && outline.list == std::string::npos)) {
    throw Error("it is not an object with a list of \"configurations\"");
  }
  if (outline.list == std::string::npos) {
    text.insert(outline.plain.find('{') + 1,
                line_end + "  \"configurations\": []" + (whole.empty() ? "" : ","));
    outline = OutlineOf(text);
  }
  const Json others = whole.value("configurations", Json::array());
  const std::string name = configuration["name"];
  for (int number = 2;; ++number) {
    const auto same = std::find_if(others.begin(), others.end(), [&](const Json& other) {
      return other.contains("name") && other["name"] == configuration["name"];
    });
    if (same == others.end()) break;
    if (*same == configuration) return text;
    configuration["name"] = name + " (" + std::to_string(number) + ")";
  }
  const std::string entry = Replaced("\n" + configuration.dump(2), '\n', line_end + "    ");
  return text.insert(outline.list + 1, entry + (others.empty() ? "" : ","));
}

}  // namespace

std::string AddLaunchConfiguration(const std::string& path, Json configuration) {
  const auto refusal = [&](const std::string& cause) {
    return Error(Quoted(path) + " was left as it is: " + Printable(cause) +
                 ". Correct it or move it away, and try again");
  };
  std::string text;
  try {
    text = Inserted(ReadText(path), configuration);
  } catch (const Error& error) {
    throw refusal(error.what());
  } catch (const Json::exception& error) {
    const std::string cause = error.what();
    throw refusal(cause.substr(cause.find("] ") + 2, 200));
  }
  fs::create_directories(fs::path(path).parent_path());
  ReplaceFile(path, text);
  return configuration["name"];
}

}  // namespace stagescope
