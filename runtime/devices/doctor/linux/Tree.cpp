// Reads /sys, /dev and /proc, or a made-up copy of them.

#include "runtime/devices/doctor/linux/Tree.h"

#include <charconv>
#include <fstream>

namespace llmc::runtime {
namespace {

namespace fs = std::filesystem;

/// Unlike a stream, this takes no notice of the host program's locale.
uint64_t parseNumber(std::string_view text) {
  bool isHexadecimal = text.starts_with("0x");
  uint64_t value = 0;
  std::from_chars(text.data() + (isHexadecimal ? 2 : 0),
                  text.data() + text.size(), value, isHexadecimal ? 16 : 10);
  return value;
}

} // namespace

bool Tree::has(const std::string &path) const {
  std::error_code unreadable;
  return fs::exists(locate(path), unreadable);
}

std::vector<std::string> Tree::list(const std::string &folder,
                                    std::string_view prefix) const {
  std::vector<std::string> names;
  std::error_code unreadable;
  for (fs::directory_iterator entry(locate(folder), unreadable), end;
       entry != end; entry.increment(unreadable))
    if (std::string name = entry->path().filename(); name.starts_with(prefix))
      names.push_back(std::move(name));
  std::ranges::sort(names, [](const std::string &lhs, const std::string &rhs) {
    return lhs.size() == rhs.size() ? lhs < rhs : lhs.size() < rhs.size();
  });
  return names;
}

std::string Tree::readLine(const std::string &path) const {
  std::string line;
  std::getline(std::ifstream(locate(path)), line);
  return line;
}

std::string Tree::readLink(const std::string &path) const {
  std::error_code unreadable;
  return fs::read_symlink(locate(path), unreadable);
}

uint64_t Tree::readProperty(const std::string &path,
                            std::string_view name) const {
  std::ifstream file(locate(path));
  for (std::string key, value; file >> key >> value;)
    if (key == name)
      return parseNumber(value);
  return 0;
}

bool Tree::showsAllDevices() const {
  return has("/sys/bus/pci/devices") && !has("/dev/dxg");
}

std::vector<PciDevice> Tree::findPciDevices(uint32_t vendor) const {
  // A card's sound and USB functions have other classes.
  constexpr uint64_t display = 0x03, accelerator = 0x12;
  std::vector<PciDevice> devices;
  for (const std::string &address : list("/sys/bus/pci/devices")) {
    std::string folder = "/sys/bus/pci/devices/" + address;
    auto read = [&](const char *name) -> uint32_t {
      return parseNumber(readLine(folder + name));
    };
    uint32_t kind = read("/class") >> 16;
    if (read("/vendor") == vendor &&
        (!kind || kind == display || kind == accelerator))
      devices.push_back({address, read("/device"),
                         fs::path(readLink(folder + "/driver")).filename()});
  }
  return devices;
}

} // namespace llmc::runtime
