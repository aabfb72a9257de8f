// A list of steps that rewrite text and cut it into pieces.

#pragma once

#include "runtime/text/Regex.h"
#include "runtime/text/Tables.h"

#include <functional>
#include <optional>
#include <string>

namespace llmc::runtime::text {

/// Valid UTF-8.
struct Piece {
  std::string_view text;
  /// Whether it opens the whole input.
  bool first;
};

class Steps {
public:
  using List = flatbuffers::Vector<flatbuffers::Offset<format::Step>>;
  using Consumer = std::function<void(Piece)>;

  /// `list` may be null, and must outlive this object. Throws `Error`.
  explicit Steps(const List *list);

  /// Passes the pieces that come out, in order, to `consume`. None is empty.
  void run(Piece piece, Regex::Scratch &scratch,
           const Consumer &consume) const {
    runFrom(0, piece, scratch, consume);
  }

private:
  struct Step {
    const format::Step *stored;
    std::string_view pattern, text;
    std::optional<Regex> regex;

    std::string rewrite(Piece piece) const;
    template <typename Emit>
    void split(std::string_view subject, Regex::Scratch &scratch,
               Emit emit) const;
  };

  void runFrom(size_t index, Piece piece, Regex::Scratch &scratch,
               const Consumer &consume) const;

  std::vector<Step> steps;
};

} // namespace llmc::runtime::text
