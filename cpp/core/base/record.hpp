// Plain data as it passes between Python and the core: numbers, text, arrays, lists and named
// fields. Every accessor checks the type and the shape, since a wrong one would be read out of
// bounds.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "core/base/types.hpp"

namespace mlpselect {

// These rows cannot be fitted as asked. The message is for the user.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require(bool condition, const char* what) {
  if (!condition) throw std::invalid_argument(what);
}

class Record {
 public:
  struct Array {
    std::vector<Index> shape;
    Vector numbers;  // in row-major order
    bool is_whole = false;
  };
  using List = std::vector<Record>;
  using Fields = std::vector<std::pair<std::string, Record>>;
  using Content =
      std::variant<std::monostate, bool, std::int64_t, double, std::string, Array, List, Fields>;
  static constexpr Index kAny = -1;

  Record() = default;
  Record(bool value) : content_(value) {}
  Record(std::int64_t value) : content_(value) {}
  Record(double value) : content_(value) {}
  Record(const char* text) : content_(std::string(text)) {}
  Record(std::string text) : content_(std::move(text)) {}
  Record(Array array) : content_(std::move(array)) {}
  Record(List items) : content_(std::move(items)) {}
  Record(Fields fields) : content_(std::move(fields)) {}
  Record(const Vector& values) : content_(Array{{values.size()}, values}) {}
  Record(const IndexVector& values)
      : content_(Array{{values.size()}, values.cast<double>(), true}) {}
  Record(const Matrix& values) : Record(shaped(values, {values.rows(), values.cols()})) {}
  static Record shaped(const Matrix& values, std::vector<Index> shape, bool is_whole = false);
  static Record whole_number(Index value) { return static_cast<std::int64_t>(value); }

  const Content& content() const { return content_; }
  bool is_null() const { return content_.index() == 0; }

  // Null if there is no such field.
  const Record& operator[](const char* name) const;
  Record& set(const char* name, Record value);

  bool flag() const;  // false if null
  double number() const;
  double number_or(double otherwise) const { return is_null() ? otherwise : number(); }
  Index whole() const;
  std::uint64_t bits() const { return static_cast<std::uint64_t>(as<std::int64_t>()); }
  const std::string& text() const { return as<std::string>(); }
  const List& list() const;  // empty if null
  Index extent(std::size_t axis) const;
  Vector vector(Index size = kAny) const;
  IndexVector indices(Index below, Index size = kAny) const;
  // All axes but the last are run together.
  Matrix matrix(Index rows = kAny, Index columns = kAny) const;

  // Equal for equal content, and for no other.
  void append_key(std::string& key) const;

 private:
  template <class T>
  const T& as() const {
    const T* found = std::get_if<T>(&content_);
    require(found, "a field is missing, or of the wrong type");
    return *found;
  }

  Content content_;
};

}  // namespace mlpselect
