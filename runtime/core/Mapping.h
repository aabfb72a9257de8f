// Memory from the operating system: files, zero pages and code.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace llmc::runtime {

using Bytes = std::span<const std::byte>;

/// Owns pages of memory. They start at a page boundary and never move.
class Mapping {
public:
  /// A regular file, read-only.
  static Mapping ofFile(const std::string &path);
  /// Zeros that take no memory until they are touched, on huge pages where the
  /// system has them. `purpose` completes "cannot allocate 1 MiB for ...".
  static Mapping ofZeros(uint64_t size, const char *purpose);
  /// The same, but not counted against the system's memory beforehand, so
  /// there can be more of them than would fit if all were touched.
  static Mapping ofSparseZeros(uint64_t size, const char *purpose);
  /// A copy of `code` that can be read and executed.
  static Mapping ofCode(Bytes code);

  std::byte *data() const { return contents.data(); }
  Bytes bytes() const { return contents; }

private:
  struct Unmap {
    void operator()(void *address) const;
    size_t size;
  };

  static Mapping mapZeros(uint64_t size, const char *purpose, int flags);
  /// Returns false, with `errno` set, if the system refuses.
  bool map(uint64_t size, int protection, int flags, int descriptor);

  std::unique_ptr<void, Unmap> pages{nullptr, Unmap{0}};
  std::span<std::byte> contents;
};

} // namespace llmc::runtime
