#include "bindings/convert.hpp"

#include <pybind11/numpy.h>

#include <algorithm>

namespace mlpselect::bindings {
namespace {

using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;

template <class Scalar>
py::object array_of(const Record::Array& array) {
  py::array_t<Scalar> result(array.shape);
  Eigen::Matrix<Scalar, Eigen::Dynamic, 1>::Map(result.mutable_data(), result.size()) =
      array.numbers.cast<Scalar>();
  return std::move(result);
}

}  // namespace

Record to_record(py::handle value) {
  PyObject* own = value.ptr();
  if (own == Py_None) return {};
  if (PyBool_Check(own)) return own == Py_True;
  if (PyFloat_Check(own)) return PyFloat_AsDouble(own);
  // A seed has 64 bits and no sign.
  if (PyLong_Check(own)) return static_cast<std::int64_t>(PyLong_AsUnsignedLongLongMask(own));
  if (PyUnicode_Check(own)) return value.cast<std::string>();
  if (py::isinstance<py::array>(value)) {
    const auto array = value.cast<Doubles>();
    return Record::Array{{array.shape(), array.shape() + array.ndim()},
                         Vector::Map(array.data(), array.size())};
  }
  if (PyList_Check(own) || PyTuple_Check(own)) {
    Record::List items;
    for (py::handle item : value) items.push_back(to_record(item));
    return items;
  }
  // NumPy's scalars have no attributes of their own.
  if (!PyDict_Check(own))
    return to_record(py::hasattr(value, "item") ? value.attr("item")() : value.attr("__dict__"));
  Record::Fields fields;
  for (const auto& [name, item] : py::reinterpret_borrow<py::dict>(value))
    fields.emplace_back(name.cast<std::string>(), to_record(item));
  return fields;
}

py::object to_python(const Record& record) {
  return std::visit(
      [](const auto& value) -> py::object {
        using T = std::decay_t<decltype(value)>;
        if constexpr (std::is_same_v<T, std::monostate>) {
          return py::none();
        } else if constexpr (std::is_same_v<T, Record::Array>) {
          return value.is_whole ? array_of<Index>(value) : array_of<double>(value);
        } else if constexpr (std::is_same_v<T, Record::Fields>) {
          py::dict fields;
          for (const auto& [name, item] : value) fields[name.c_str()] = to_python(item);
          return std::move(fields);
        } else {
          return py::cast(value);
        }
      },
      record.content());
}

py::array stacked(std::vector<Matrix> by_output, bool columns_first) {
  const Index d = by_output.size(), rows = by_output[0].rows(), columns = by_output[0].cols();
  Doubles result(columns_first ? std::vector<Index>{columns, rows, d}
                               : std::vector<Index>{rows, d, columns});
  using Steps = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  for (Index o = 0; o < d; ++o) {
    Eigen::Map<Matrix, 0, Steps>(
        result.mutable_data() + (columns_first ? o : o * columns), rows, columns,
        columns_first ? Steps(rows * d, d) : Steps(1, d * columns)) = by_output[o];
    by_output[o] = {};
  }
  return std::move(result);
}

py::array to_array(const Matrix& values, Index side) {
  Doubles result(side ? std::vector<Index>{values.rows(), side, side}
                      : std::vector<Index>{values.rows(), values.cols()});
  if (values.cols() == 1) {
    std::copy_n(values.data(), values.size(), result.mutable_data());
  } else {
    RowMatrix::Map(result.mutable_data(), values.rows(), values.cols()) = values;
  }
  return std::move(result);
}

}  // namespace mlpselect::bindings
