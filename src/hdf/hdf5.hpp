#pragma once

#include <set>

#include "hdf/handles.hpp"

// These need LibraryMutex.
namespace stagescope::hdf {

// netCDF-4 puts this before the name of a variable that has a dimension's name and is not its axis.
inline constexpr std::string_view kNotCoordinate = "_nc4_non_coord_";

// Adds the fields of the open dataset at `location`, or says why not.
void AddDataset(const std::string& path, const std::string& location, hid_t opened,
                const std::string& name, VariableFile& file);
// Adds those that are plain numbers or texts, and the names of a dataset's enum, as `prefix` +
// name.
void AddAttributes(const std::string& path, hid_t object, const std::string& prefix,
                   VariableFile& file);
// Adds the datasets of a netCDF-4 file that netCDF-C has not `read`: it hides those whose type it
// does not know.
void AddOtherDatasets(const std::string& path, hid_t root, const std::set<std::string>& read,
                      VariableFile& file);

}  // namespace stagescope::hdf
