// A file that appears whole or not at all.

#pragma once

#include "support/Draft.h"

namespace llmc::support {

bool startsWith(const std::filesystem::path &path, std::string_view signature);

/// Until `commit`, what was at the path stays, and an error, a signal or a full
/// disk leaves nothing behind. Members throw a message for the user.
class OutputFile {
public:
  /// If `path` is a link, it stays, and the file that it names is replaced.
  explicit OutputFile(const std::filesystem::path &path);
  /// Replaces only a plain file that is empty or starts with `signature`.
  /// `kind` completes "it exists and is not ...".
  OutputFile(const std::filesystem::path &path, std::string_view signature,
             const std::string &kind);

  /// Takes the disk space now, so that a full disk shows before the work.
  void reserve(uint64_t bytes);

  /// Any number of threads may call these at once.
  void write(uint64_t offset, std::span<const std::byte> bytes) const;
  void read(uint64_t offset, std::span<std::byte> bytes) const;

  void commit();

  const std::string &getName() const { return name; }

private:
  [[noreturn]] void failWith(const std::string &cause) const;
  /// Runs `action`, and words the system's refusal.
  auto attempt(auto action, const std::string &remark = {}) const;

  std::string name;
  std::unique_ptr<Draft> draft;
};

} // namespace llmc::support
