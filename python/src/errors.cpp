#include "binding.h"

namespace gloam::python {
namespace {

/// nanobind's own translators take any other exception.
void translate(const std::exception_ptr& thrown, void* error_type) {
  const auto raise = [](PyObject* type, const std::exception& error) {
    PyErr_SetObject(type, to_str(error.what()).ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const OutOfMemory& error) {
    raise(PyExc_MemoryError, error);
  } catch (const Error& error) {
    raise(static_cast<PyObject*>(error_type), error);
  } catch (const std::invalid_argument& error) {
    raise(PyExc_ValueError, error);
  }
}

}  // namespace

nb::str to_str(std::string_view text) {
  PyObject* const decoded =
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace");
  if (!decoded) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

void bind_errors(nb::module_& /*module*/) {
  nb::object error_type = nb::module_::import_("gloam._errors").attr("Error");
  nb::register_exception_translator(translate, error_type.release().ptr());
}

}  // namespace gloam::python
