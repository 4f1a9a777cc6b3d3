#pragma once

#include <string>
#include <vector>

#include "formats/variables.hpp"

namespace stagescope {

// Where the variables of a classic netCDF file lie. netCDF-C does not tell, and it returns zeros
// for what a cut file lacks.
class ClassicLayout {
 public:
  // Throws DamageError if the header is malformed, or the file shorter than it says.
  explicit ClassicLayout(const std::string& path);

  // `field` is the whole variable of that number. Throws Error.
  [[nodiscard]] std::shared_ptr<const ArrayReader> Open(size_t variable,
                                                        const FieldInfo& field) const;

 private:
  struct Extent {
    uint64_t start = 0;
    uint64_t bytes = 0;  // Of one record, if it has records.
    bool has_records = false;
  };

  std::string path_;
  std::vector<Extent> extents_;
  uint64_t record_bytes_ = 0;
};

}  // namespace stagescope
