// Carries out the steps of text.fbs.

#include "runtime/text/Steps.h"

#include "runtime/text/Utf8.h"

namespace llmc::runtime::text {

using format::Matches;
using format::StepKind;

Steps::Steps(const List *list) {
  if (!list)
    return;
  if (list->size() > format::maxSteps)
    failDamaged("it has too many steps");
  for (const format::Step *stored : *list) {
    if (stored->kind() > StepKind::MAX || stored->matches() > Matches::MAX)
      fail(LLMC_BAD_ARTIFACT,
           "the artifact's tokenizer has a step that this version "
           "does not know; update llmc or compile the model again");
    Step step{stored, checkedText(stored->pattern()),
              checkedText(stored->text())};
    bool isSplit = stored->kind() == StepKind::Split;
    if (step.pattern.empty() &&
        (isSplit || stored->kind() == StepKind::Replace))
      failDamaged("a step has no pattern");
    if (isSplit)
      step.regex.emplace(step.pattern);
    steps.push_back(std::move(step));
  }
}

std::string Steps::Step::rewrite(Piece piece) const {
  std::string result;
  std::string_view rest = piece.text;
  switch (stored->kind()) {
  case StepKind::Compose:
    appendComposed(rest, result);
    break;
  case StepKind::Replace:
    for (size_t at; (at = rest.find(pattern)) != std::string_view::npos;
         rest.remove_prefix(at + pattern.size()))
      result.append(rest.substr(0, at)).append(text);
    result += rest;
    break;
  case StepKind::Prepend:
    if ((piece.first || !stored->only_first()) &&
        !(stored->unless_present() && rest.starts_with(text)))
      result = text;
    result += rest;
    break;
  case StepKind::SpellBytes:
    for (uint8_t byte : rest)
      appendCharacter(format::byteCharacters[byte], result);
    break;
  case StepKind::Split:
    break;
  }
  return result;
}

/// Whether two neighbouring runs, each a match or not, stay in one piece.
static bool staysJoined(Matches rule, bool leftMatches, bool rightMatches) {
  switch (rule) {
  case Matches::JoinPrevious:
    return !leftMatches && rightMatches;
  case Matches::JoinNext:
    return leftMatches && !rightMatches;
  case Matches::JoinEachOther:
    return leftMatches == rightMatches;
  case Matches::Isolate:
  case Matches::Remove:
    break;
  }
  return false;
}

/// Calls `emit(begin, end)` for each piece of `subject`.
template <typename Emit>
void Steps::Step::split(std::string_view subject, Regex::Scratch &scratch,
                        Emit emit) const {
  Matches rule = stored->matches();
  // The piece that is still open, and whether its last run is a match.
  Regex::Range open{0, 0};
  bool openMatches = false;
  auto close = [&] {
    if (!openMatches || rule != Matches::Remove)
      emit(open.begin, open.end);
    open.begin = open.end;
  };
  auto addRun = [&](size_t end, bool matches) {
    if (end == open.end)
      return;
    if (!staysJoined(rule, openMatches, matches))
      close();
    open.end = end;
    openMatches = matches;
  };

  while (open.end < subject.size()) {
    Regex::Range match = regex->find(subject, open.end, scratch);
    addRun(match.begin, stored->invert());
    addRun(match.end, !stored->invert());
  }
  close();
}

void Steps::runFrom(size_t index, Piece piece, Regex::Scratch &scratch,
                    const Consumer &consume) const {
  if (piece.text.empty())
    return;
  if (index == steps.size()) {
    consume(piece);
    return;
  }

  const Step &step = steps[index];
  if (!step.regex) {
    runFrom(index + 1, {step.rewrite(piece), piece.first}, scratch, consume);
    return;
  }
  step.split(piece.text, scratch, [&](size_t begin, size_t end) {
    runFrom(index + 1,
            {piece.text.substr(begin, end - begin), piece.first && begin == 0},
            scratch, consume);
  });
}

} // namespace llmc::runtime::text
