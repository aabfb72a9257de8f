// Reads /sys, /dev and /proc, or a made-up copy of them.

#pragma once

#include "runtime/devices/doctor/Survey.h"

#include <filesystem>
#include <optional>

namespace llmc::runtime {

struct PciDevice {
  std::string address;
  uint32_t id;
  /// The kernel driver that has taken it, or "".
  std::string driver;
};

/// Paths are absolute, as the user knows them. What cannot be read is empty.
class Tree {
public:
  explicit Tree(std::filesystem::path root) : root(std::move(root)) {}

  std::filesystem::path locate(const std::string &path) const {
    return root / path.substr(1);
  }
  bool has(const std::string &path) const;
  /// The names in a folder that start with `prefix`, with 9 before 10.
  std::vector<std::string> list(const std::string &folder,
                                std::string_view prefix = {}) const;
  std::string readLine(const std::string &path) const;
  std::string readLink(const std::string &path) const;
  /// From a file with a name and a decimal number on each line; 0 if absent.
  uint64_t readProperty(const std::string &path, std::string_view name) const;

  /// Whether all devices are on a PCI bus that can be listed. WSL2's are not.
  bool showsAllDevices() const;
  /// A vendor's display controllers and accelerators.
  std::vector<PciDevice> findPciDevices(uint32_t vendor) const;

private:
  std::filesystem::path root;
};

/// Adds a finding unless this process may read and write each of the `nodes`,
/// which the kernel offers. `flags` would pass them into a container.
void checkAccess(const Tree &tree, const std::vector<std::string> &nodes,
                 const char *flags, Survey &survey);

} // namespace llmc::runtime
