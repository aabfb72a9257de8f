// The environment variables that llmc shares with huggingface_hub.

#pragma once

#include <filesystem>
#include <string>

namespace llmc::compiler::hub {

struct Settings {
  /// With no slash at the end.
  std::string endpoint;
  /// Empty for none.
  std::string token;
  std::filesystem::path cache;
  /// Empty for the system's certificates.
  std::string certificateFile;
  bool offline;
  bool progressBar;

  /// The endpoint for messages, without any user and password.
  std::string showEndpoint() const;

  /// Throws `Error`.
  static Settings fromEnvironment();
};

} // namespace llmc::compiler::hub
