// A cubin, PTX or code object, as a driver judges it.

#pragma once

#include "test/emulator/Options.h"
#include "test/emulator/driver/Result.h"

#include <filesystem>

namespace llmc::emulator {

class Image {
public:
  /// Drivers are given no size: it follows from the contents.
  explicit Image(const void *data);

  /// Whether this card, under the drivers of `options`, would load it.
  Result check(const Card &card, const Options &options) const;

  /// The file under the directory that has the same bytes.
  std::filesystem::path findFile(const std::filesystem::path &directory) const;

private:
  std::string_view bytes;
};

} // namespace llmc::emulator
