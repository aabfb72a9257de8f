// Turns a stream of tokens into whole UTF-8 characters.

#pragma once

#include "runtime/text/Tables.h"

#include <string>

namespace llmc::runtime::text {

class Decoder {
public:
  Decoder(const Tables &tables, bool showSpecial)
      : tables(tables), showSpecial(showSpecial) {}

  /// The text that `tokens` complete. Throws `Error`, having changed nothing,
  /// if one is negative.
  std::string push(std::span<const int32_t> tokens);

  /// The text that is still owed. The next token starts a new text.
  std::string finish();

private:
  const Tables &tables;
  bool showSpecial;
  bool atStart = true;
  /// The first bytes of a character.
  std::string unfinished;
};

} // namespace llmc::runtime::text
