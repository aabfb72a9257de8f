// Sizes of memory as people write them, and the part that is kept in reserve.

#include "compiler/driver/Cards.h"

#include "compiler/support/Error.h"

#include <llvm/ADT/StringExtras.h>

namespace llmc::compiler {

static constexpr llvm::StringLiteral prefixes = "KMGT";

std::vector<uint64_t> Cards::getCapacities() const {
  if (sizes.size() == 1)
    return std::vector<uint64_t>(count(), sizes.front());
  if (!sizes.empty() || std::ssize(localSizes) < count())
    return sizes;
  // The runtime gives each slot a card that it fits, so the largest count.
  std::vector<uint64_t> largest = localSizes;
  while (std::ssize(largest) > count())
    largest.erase(llvm::min_element(largest));
  return largest;
}

uint64_t Cards::getReserve(uint64_t capacity) const {
  // A desktop's gibibyte; and the driver's own memory, a context and kernels.
  constexpr uint64_t usual = uint64_t{1024 + 640} << 20;
  return reserve.value_or(capacity ? std::min(usual, capacity / 4) : usual);
}

uint64_t parseSize(std::string_view text) {
  llvm::StringRef rest = llvm::StringRef(text).trim();
  llvm::StringRef digits =
      rest.take_while([](char c) { return llvm::isDigit(c) || c == '.'; });
  std::string lowered = rest.drop_front(digits.size()).ltrim().upper();
  llvm::StringRef unit = lowered;
  bool isBare = unit.empty();
  // A card that is sold as 24 GB has 24 GiB.
  size_t power = isBare ? 0 : prefixes.find(unit.front()) + 1;
  unit = unit.drop_front(power != 0);
  double number = 0;
  if (digits.getAsDouble(number) ||
      !(unit.empty() || unit == "B" || (power && unit == "IB")))
    fail("{:?} is not a size such as 24GiB or 512MiB", text);
  // Neither a card's bytes, nor surely its gibibytes or mebibytes.
  if (isBare && number != 0 && number < (1 << 18))
    fail("{0} needs a unit, as in {0}{1}", digits.str(),
         number < 1024 ? "GiB" : "MiB");
  double bytes = std::ldexp(number, 10 * power);
  if (bytes > 0x1p50)
    fail("{} is more than the limit of 1024TiB", text);
  return bytes;
}

std::string spellSize(uint64_t bytes) {
  size_t power = 0;
  for (; bytes && bytes % 1024 == 0 && power < prefixes.size(); ++power)
    bytes /= 1024;
  return power ? fmt::format("{}{}iB", bytes, prefixes[power - 1])
               : fmt::format("{}B", bytes);
}

} // namespace llmc::compiler
