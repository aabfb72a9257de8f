// A file that the system discards, however the process ends, until it is kept.
// LinuxDraft.cpp and WindowsDraft.cpp each define it.

#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

namespace llmc::support {

/// Members throw `std::system_error`.
class Draft {
public:
  /// It lies in the folder of `destination`.
  static std::unique_ptr<Draft>
  create(const std::filesystem::path &destination);
  virtual ~Draft() = default;

  virtual void reserve(uint64_t bytes) = 0;
  /// These two return how many bytes they moved, which may be fewer.
  virtual size_t write(uint64_t offset, std::span<const std::byte> bytes) = 0;
  virtual size_t read(uint64_t offset, std::span<std::byte> bytes) = 0;
  /// Syncs it, and puts it in the destination's place in one step.
  virtual void keep() = 0;
};

} // namespace llmc::support
