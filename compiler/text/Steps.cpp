// Makes steps, and translates their patterns from Oniguruma to PCRE2.

#include "compiler/text/Steps.h"

#include "compiler/support/Error.h"

#include <llvm/ADT/StringExtras.h>
#include <pcre2.h>

namespace llmc::compiler::text {

PrefixScheme parsePrefixScheme(std::string_view name) {
  if (name == "never")
    return PrefixScheme::Never;
  if (name == "first")
    return PrefixScheme::First;
  if (name != "always")
    fail("the prepend scheme `{}` is not supported", name);
  return PrefixScheme::Always;
}

Step makeStep(format::StepKind kind) {
  auto step = std::make_unique<format::StepT>();
  step->kind = kind;
  return step;
}

Step makeReplace(std::string_view pattern, std::string_view text) {
  if (pattern.empty())
    fail("replacing an empty string is not supported");
  Step step = makeStep(format::StepKind::Replace);
  step->pattern = pattern;
  step->text = text;
  return step;
}

Step makePrepend(std::string_view text, bool onlyFirst, bool unlessPresent) {
  Step step = makeStep(format::StepKind::Prepend);
  step->text = text;
  step->only_first = onlyFirst;
  step->unless_present = unlessPresent;
  return step;
}

std::string escapePattern(std::string_view text) {
  std::string pattern;
  for (char byte : text) {
    if (llvm::isPunct(byte))
      pattern += '\\';
    pattern += byte;
  }
  return pattern;
}

[[noreturn]] static void failOnSyntax(llvm::StringRef construct) {
  fail("`{}` in a pattern is not supported", construct.str());
}

/// Translates the escape that `rest` starts with, and consumes it.
static std::string translateEscape(llvm::StringRef &rest) {
  auto take = [&](size_t size) {
    llvm::StringRef taken = rest.take_front(size);
    rest = rest.substr(size);
    return taken;
  };
  llvm::StringRef escape = take(2);
  char letter = escape.back();

  // PCRE2's own \s also takes U+180E.
  if (letter == 's' || letter == 'S')
    return letter == 's' ? R"(\p{White_Space})" : R"(\P{White_Space})";
  if (letter == 'u')
    return fmt::format(R"(\x{{{}}})", take(4).str());
  if (llvm::StringRef("pPx").contains(letter) && rest.starts_with("{")) {
    llvm::StringRef name = take(rest.find('}') + 1).trim("{}");
    // To PCRE2, a script's bare name includes the characters that it borrows.
    bool isScript = letter != 'x' && name.size() > 2;
    return fmt::format("{}{{{}{}}}", escape.str(), isScript ? "sc:" : "",
                       name.str());
  }
  if (llvm::isAlnum(letter) && !llvm::StringRef("dDfnrt").contains(letter))
    failOnSyntax(escape);
  return escape.str();
}

/// Refuses what the two dialects read differently at the start of `rest`.
static void checkSyntax(llvm::StringRef rest, bool inClass) {
  auto startsWithAny = [&](std::initializer_list<llvm::StringRef> prefixes) {
    return llvm::any_of(
        prefixes, [&](llvm::StringRef one) { return rest.starts_with(one); });
  };
  if (inClass ? startsWithAny({"[", "&&"})
              : startsWithAny({"{,", "}+", "}?", "(*", "[]", "[^]"}))
    failOnSyntax(rest.take_front(2));
  if (!inClass && rest.starts_with("(?") &&
      !startsWithAny({"(?:", "(?i:", "(?=", "(?!", "(?<=", "(?<!", "(?>"}))
    failOnSyntax(rest.take_front(4));
}

static std::string translatePattern(llvm::StringRef rest) {
  std::string result;
  bool inClass = false;
  while (!rest.empty()) {
    char next = rest.front();
    if (next == '\\') {
      result += translateEscape(rest);
      continue;
    }
    checkSyntax(rest, inClass);
    // Oniguruma's anchors always match at the ends of lines.
    if (!inClass && (next == '^' || next == '$'))
      result += fmt::format("(?m:{})", next);
    else
      result += next;
    inClass = inClass ? next != ']' : next == '[';
    rest = rest.drop_front();
  }
  return result;
}

static void checkCompiles(const std::string &pattern, std::string_view source) {
  int error = 0;
  size_t offset = 0;
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()),
                    pattern.size(), PCRE2_UTF | PCRE2_UCP, &error, &offset,
                    nullptr),
      pcre2_code_free);
  if (!code)
    fail("the pattern `{:.200}` is not a valid regular expression", source);
  uint32_t matchesEmpty = 0;
  pcre2_pattern_info(code.get(), PCRE2_INFO_MATCHEMPTY, &matchesEmpty);
  if (matchesEmpty)
    fail("the pattern `{:.200}` can match empty text, which is not supported",
         source);
}

Step makeSplit(std::string_view pattern, format::Matches matches) {
  Step step = makeStep(format::StepKind::Split);
  step->pattern = translatePattern(pattern);
  step->matches = matches;
  checkCompiles(step->pattern, pattern);
  return step;
}

} // namespace llmc::compiler::text
