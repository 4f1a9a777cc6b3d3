#pragma once

#include <nanobind/nanobind.h>

#include "base/error.hpp"

namespace stagescope {

// Names in a trace are bytes, which need not be UTF-8.
inline nanobind::object Text(std::string_view text) {
  const char* chars = text.empty() ? "" : &text.front();
  return nanobind::steal(
      PyUnicode_DecodeUTF8(chars, static_cast<Py_ssize_t>(text.size()), "surrogateescape"));
}

// Makes Error the exception stagescope.Error.
inline void TranslateErrors() {
  nanobind::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      const nanobind::object type = nanobind::module_::import_("stagescope._error").attr("Error");
      PyErr_SetObject(type.ptr(), Text(error.what()).ptr());
    }
  });
}

}  // namespace stagescope
