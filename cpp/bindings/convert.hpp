// From the job objects of mlpselect._core.jobs to the core's structs. Shapes are checked here
// because a wrong one would be read out of bounds; everything else is checked in Python.
#pragma once

#include <pybind11/eigen.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "core/engines/held_out.hpp"
#include "core/engines/search.hpp"

namespace mlpselect::bindings {

namespace py = pybind11;

inline void require(bool condition, const char* what) {
  if (!condition) throw py::value_error(what);
}

template <class T>
T field(py::handle source, const char* name) {
  return source.attr(name).cast<T>();
}

// Jobs that hold the same Rows object share one copy of it.
class Converter {
 public:
  Problem problem(py::handle source);
  SearchJob search_job(py::handle source);
  HeldOutJob held_out_job(py::handle source);

 private:
  std::shared_ptr<const Table> table(py::object rows);

  std::vector<std::pair<py::object, std::shared_ptr<const Table>>> tables_;
};

Vector theta_for(const Problem& problem, py::handle theta);

}  // namespace mlpselect::bindings
