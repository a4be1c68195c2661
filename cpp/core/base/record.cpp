#include "core/base/record.hpp"

namespace mlpselect {

Record Record::shaped(const Matrix& values, std::vector<Index> shape, bool is_whole) {
  Array array{std::move(shape), Vector(values.size()), is_whole};
  RowMatrix::Map(array.numbers.data(), values.rows(), values.cols()) = values;
  return array;
}

const Record& Record::operator[](const char* name) const {
  static const Record null;
  if (is_null()) return null;
  for (const auto& [key, value] : as<Fields>()) {
    if (key == name) return value;
  }
  return null;
}

Record& Record::set(const char* name, Record value) {
  if (is_null()) content_ = Fields();
  Fields& fields = std::get<Fields>(content_);
  for (auto& [key, known] : fields) {
    if (key != name) continue;
    known = std::move(value);
    return *this;
  }
  fields.emplace_back(name, std::move(value));
  return *this;
}

bool Record::flag() const { return !is_null() && as<bool>(); }

double Record::number() const {
  const auto* whole = std::get_if<std::int64_t>(&content_);
  return whole ? static_cast<double>(*whole) : as<double>();
}

Index Record::whole() const {
  require(as<std::int64_t>() >= 0, "a count is negative");
  return static_cast<Index>(as<std::int64_t>());
}

const Record::List& Record::list() const {
  static const List empty;
  return is_null() ? empty : as<List>();
}

Index Record::extent(std::size_t axis) const {
  require(axis < as<Array>().shape.size(), "an array has too few axes");
  return as<Array>().shape[axis];
}

Vector Record::vector(Index size) const {
  Vector values;
  if (const List* items = std::get_if<List>(&content_)) {
    values.resize(items->size());
    for (Index i = 0; i < values.size(); ++i) values[i] = (*items)[i].number();
  } else {
    values = as<Array>().numbers;
  }
  require(size == kAny || size == values.size(), "an array has the wrong length");
  return values;
}

IndexVector Record::indices(Index below, Index size) const {
  const Vector values = vector(size);
  require((values.array() >= 0 && values.array() < static_cast<double>(below)).all(),
          "an index is out of range");
  return values.cast<Index>();
}

Matrix Record::matrix(Index rows, Index columns) const {
  const auto& [shape, numbers, is_whole] = as<Array>();
  require(shape.size() > 1, "an array has too few axes");
  Index own_rows = 1;
  for (std::size_t axis = 0; axis + 1 < shape.size(); ++axis) own_rows *= shape[axis];
  require((rows == kAny || rows == own_rows) && (columns == kAny || columns == shape.back()),
          "an array has the wrong shape");
  return RowMatrix::Map(numbers.data(), own_rows, shape.back());
}

void Record::append_key(std::string& key) const {
  const auto bytes = [&](const auto* data, std::size_t count) {
    key.append(reinterpret_cast<const char*>(&count), sizeof count);
    key.append(reinterpret_cast<const char*>(data), count * sizeof *data);
  };
  key += static_cast<char>(content_.index());
  std::visit(
      [&](const auto& value) {
        using T = std::decay_t<decltype(value)>;
        if constexpr (std::is_arithmetic_v<T>) {
          bytes(&value, 1);
        } else if constexpr (std::is_same_v<T, std::string>) {
          bytes(value.data(), value.size());
        } else if constexpr (std::is_same_v<T, Array>) {
          bytes(value.numbers.data(), value.numbers.size());
        } else if constexpr (std::is_same_v<T, List>) {
          for (const Record& item : value) item.append_key(key);
        } else if constexpr (std::is_same_v<T, Fields>) {
          for (const auto& [name, item] : value) item.append_key(key += name);
        }
      },
      content_);
  key += ';';
}

}  // namespace mlpselect
