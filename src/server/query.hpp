#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace stagescope {

// The parameters of a request.
class Query {
 public:
  using Items = std::map<std::string, std::string, std::less<>>;

  explicit Query(Items items = {}) : items_(std::move(items)) {}

  [[nodiscard]] std::string Text(std::string_view key) const;
  [[nodiscard]] bool Has(std::string_view key) const { return !Text(key).empty(); }
  // These throw Error. A list is separated by commas, and an entry may be blank.
  [[nodiscard]] std::optional<int64_t> Integer(std::string_view key) const;
  [[nodiscard]] std::vector<std::optional<int64_t>> Integers(std::string_view key) const;
  // How long a list may be: `usual`, and four times that for each time that the user asked for
  // more.
  [[nodiscard]] size_t Most(size_t usual) const;

 private:
  Items items_;
};

}  // namespace stagescope
