// Typed access to JSON fields, with errors that name the field and its file.

#pragma once

#include "compiler/support/Error.h"

#include <nlohmann/json.hpp>

#include <optional>

namespace llmc::compiler::text {

using Json = nlohmann::json;

/// Null if `object` lacks `key`, or is not an object.
inline const Json &field(const Json &object, std::string_view key) {
  static const Json null;
  auto found = object.find(key);
  return found == object.end() ? null : *found;
}

/// `T` is bool, int64_t, double or std::string_view. `name` is for the error.
template <typename T>
T as(const Json &value, std::string_view name) {
  auto expect = [&](bool matches, std::string_view kind) {
    if (!matches)
      fail("`{}` should be {}, but is {:.60}", name, kind,
           value.dump(-1, ' ', false, Json::error_handler_t::replace));
  };
  if constexpr (std::is_same_v<T, std::string_view>) {
    expect(value.is_string(), "a string");
    return value.get_ref<const std::string &>();
  } else {
    if constexpr (std::is_same_v<T, bool>)
      expect(value.is_boolean(), "true or false");
    else if constexpr (std::is_same_v<T, int64_t>)
      expect(value.is_number_integer(), "an integer");
    else
      expect(value.is_number(), "a number");
    return value.get<T>();
  }
}

template <typename T>
T require(const Json &object, std::string_view key) {
  return as<T>(field(object, key), key);
}

/// Empty if the field is absent or null.
template <typename T>
std::optional<T> find(const Json &object, std::string_view key) {
  if (field(object, key).is_null())
    return std::nullopt;
  return require<T>(object, key);
}

/// Null, which iterates as empty, if the field is absent.
inline const Json &list(const Json &object, std::string_view key) {
  const Json &value = field(object, key);
  if (!value.is_null() && !value.is_array())
    fail("`{}` should be a list", key);
  return value;
}

/// Runs `body`, and puts `source` in front of any error.
template <typename Body>
auto reading(std::string_view source, Body body) {
  try {
    return body();
  } catch (const Error &error) {
    fail("{}: {}", source, error.what());
  }
}

} // namespace llmc::compiler::text
