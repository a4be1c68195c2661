// Between Python's plain values and the core's records.
#pragma once

#include <pybind11/eigen.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "core/base/record.hpp"

namespace mlpselect::bindings {

namespace py = pybind11;

// Of None, numbers, text, arrays, lists, tuples and dicts. Any other object counts as its
// attributes.
Record to_record(py::handle value);
py::object to_python(const Record& record);

// From a matrix for each output, rows x columns: an array of rows x outputs x columns, or if
// `columns_first`, of columns x rows x outputs. The matrices are let go as it goes.
py::array stacked(std::vector<Matrix> by_output, bool columns_first = false);

// A row-major copy, with a square matrix for each row if `side` is given.
py::array to_array(const Matrix& values, Index side = 0);

}  // namespace mlpselect::bindings

// So that bound functions can take and give records.
template <>
struct pybind11::detail::type_caster<mlpselect::Record> {
  PYBIND11_TYPE_CASTER(mlpselect::Record, const_name("object"));

  bool load(handle source, bool) {
    value = mlpselect::bindings::to_record(source);
    return true;
  }
  static handle cast(const mlpselect::Record& record, return_value_policy, handle) {
    return mlpselect::bindings::to_python(record).release();
  }
};
