// Memory from the operating system: files, zero pages and code.

#pragma once

#include "runtime/platform/Platform.h"

namespace llmc::runtime {

using Bytes = std::span<const std::byte>;

/// Owns pages of memory. They start at a page boundary and never move.
class Mapping {
public:
  Mapping() = default;

  /// A regular file, read-only.
  static Mapping ofFile(const std::string &path);
  /// Zeros that take no memory until they are touched, on huge pages where the
  /// system has them. `purpose` completes "cannot allocate 1 MiB for ...".
  static Mapping ofZeros(uint64_t size, const char *purpose);
  /// The same, but on Linux not counted against the memory beforehand, so
  /// there can be more of them than would fit if all were touched.
  static Mapping ofSparseZeros(uint64_t size, const char *purpose);
  /// A copy of `code` that can be read and executed.
  static Mapping ofCode(Bytes code);

  std::byte *data() const { return pages.bytes.data(); }
  Bytes bytes() const { return pages.bytes; }
  /// If so, reading a file's bytes may crash.
  bool isResized() const { return pages.isResized && pages.isResized(); }

private:
  explicit Mapping(platform::Pages pages) : pages(std::move(pages)) {}

  platform::Pages pages;
};

} // namespace llmc::runtime
