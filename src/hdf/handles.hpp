#pragma once

#include <hdf5.h>

#include <string>
#include <utility>

#include "hdf/library.hpp"

// HDF5's identifiers and errors. Every call needs LibraryMutex.
namespace stagescope::hdf {

// Why the last call failed.
std::string LastCause();
// Whether that is of something that this HDF5 lacks, and not of damage.
bool IsMissingFeature(std::string_view cause);
std::string MissingFeatureText(std::string_view cause);
// Throws Error for a missing feature, and else DamageError.
[[noreturn]] void Refuse(const std::string& path);

// Any identifier, which is released with this.
class Id {
 public:
  Id(hid_t id, const std::string& path) : id_(id) {
    if (id < 0) Refuse(path);
  }
  Id(Id&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  Id& operator=(Id&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Id() {
    const std::scoped_lock lock(LibraryMutex());
    if (id_ >= 0) H5Idec_ref(id_);
  }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

Id OpenHdf5File(const std::string& path);
Shape ShapeOf(hid_t space);

// A dataset that is opened when it is read. Only the last few stay open, since a directory may hold
// more files than can be.
class LazyDataset {
 public:
  LazyDataset(std::string path, std::string name, Shape shape, hid_t creation);
  LazyDataset(const LazyDataset&) = delete;
  LazyDataset& operator=(const LazyDataset&) = delete;
  ~LazyDataset();

  // Valid while the lock is held and no other is opened.
  [[nodiscard]] hid_t Open() const;
  // Reads a box as `type`, to the same place in a row-major array of the box `around`.
  void Read(hid_t type, const Box& box, const Box& around, std::byte* out) const;
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }

 private:
  std::string path_;
  std::string name_;
  Shape shape_;
  bool has_no_fill_;  // The library then leaves the memory of cells that were never written as it
                      // is.
};

}  // namespace stagescope::hdf
