// A compiled PCRE2 expression.

#pragma once

#include <pcre2.h>

#include <memory>
#include <string_view>

namespace llmc::runtime::text {

class Regex {
public:
  /// Where a search leaves its result. Each thread needs its own.
  class Scratch {
  public:
    Scratch();

  private:
    friend Regex;
    std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match;
    std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)>
        context;
  };

  struct Range {
    size_t begin, end;
  };

  /// Throws `Error`.
  explicit Regex(std::string_view pattern);

  /// The first match in valid UTF-8 `text` that starts at `from` or later and
  /// is not empty; failing that, the empty range at the end. Throws `Error`
  /// if the search takes far more steps than the text has bytes.
  Range find(std::string_view text, size_t from, Scratch &scratch) const;

private:
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code;
};

} // namespace llmc::runtime::text
