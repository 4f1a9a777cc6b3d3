// Turns Python's values into the parts of a mark.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <stagescope/stagescope.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

namespace nb = nanobind;

// Valid while `text` lives.
inline const char* Utf8(nb::handle text, const char* what) {
  if (!nb::isinstance<nb::str>(text)) {
    throw nb::type_error((std::string(what) + " must be a str").c_str());
  }
  Py_ssize_t size = 0;
  const char* chars = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (chars == nullptr) throw nb::python_error();
  if (std::char_traits<char>::length(chars) != static_cast<size_t>(size)) {
    throw nb::value_error((std::string(what) + " must not hold a null character").c_str());
  }
  return chars;
}

inline constexpr std::array kKinds = {"",         "compute", "upload", "download",
                                      "exchange", "wait",    "io"};
static_assert(kKinds.size() == STAGESCOPE_IO + 1);

inline int32_t KindCode(const std::optional<std::string>& kind) {
  if (!kind) return STAGESCOPE_NO_KIND;
  const auto* found = std::find(kKinds.begin() + 1, kKinds.end(), *kind);
  if (found == kKinds.end()) {
    throw nb::value_error("a kind is compute, upload, download, exchange, wait or io");
  }
  return static_cast<int32_t>(found - kKinds.begin());
}

// Operations are often written as 2e9.
inline uint64_t Amount(double amount) {
  if (amount >= 0 && amount < 0x1p64) return static_cast<uint64_t>(amount);
  throw nb::value_error("bytes and operations are 0 or more");
}

// Sets the source line of `stage`, whose texts `keep` then holds. `frame` may be null.
inline void Locate(PyFrameObject* frame, stagescope_stage& stage, std::vector<nb::object>& keep) {
  if (frame == nullptr) return;
  const nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame)));
  const nb::object file = code.attr("co_filename");
  const nb::object& encoded = keep.emplace_back(nb::steal(PyUnicode_EncodeFSDefault(file.ptr())));
  if (!encoded.is_valid()) throw nb::python_error();
  stage.file = PyBytes_AsString(encoded.ptr());
  stage.function = Utf8(keep.emplace_back(code.attr("co_name")), "a function's name");
  stage.line = PyFrame_GetLineNumber(frame);
}

void BindProfiling(nb::module_& module);
