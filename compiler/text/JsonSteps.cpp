// Restates the stages of a tokenizer.json as general steps.

#include "compiler/text/JsonSteps.h"

#include "compiler/text/TokenizerBuilder.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace llmc::compiler::text {

using format::Matches;
using format::StepKind;
using std::string_view;

/// Calls `visit` with the type and fields of `stage`, or of each stage in a
/// "Sequence", whose list is `key`.
static void
forEachStage(const Json &stage, string_view key,
             llvm::function_ref<void(string_view, const Json &)> visit) {
  if (stage.is_null())
    return;
  auto type = require<string_view>(stage, "type");
  if (type != "Sequence") {
    visit(type, stage);
    return;
  }
  for (const Json &inner : list(stage, key))
    forEachStage(inner, key, visit);
}

static string_view readLiteralPattern(const Json &replace) {
  auto literal = find<string_view>(field(replace, "pattern"), "String");
  if (!literal || literal->empty())
    fail("`Replace` is supported only for a `String` that is not empty");
  return *literal;
}

void readNormalizer(const Json &normalizer, StepList &steps) {
  forEachStage(
      normalizer, "normalizers", [&](string_view type, const Json &stage) {
        if (type == "NFC")
          steps.push_back(makeStep(StepKind::Compose));
        else if (type == "Prepend")
          steps.push_back(makePrepend(require<string_view>(stage, "prepend"),
                                      /*onlyFirst=*/false,
                                      /*unlessPresent=*/false));
        else if (type == "Replace")
          steps.push_back(makeReplace(readLiteralPattern(stage),
                                      require<string_view>(stage, "content")));
        else
          fail("the normalizer `{}` is not supported", type);
      });
}

static Matches readBehavior(const Json &stage) {
  auto name = find<string_view>(stage, "behavior").value_or("Isolated");
  for (auto [known, matches] : {std::pair("Isolated", Matches::Isolate),
                                {"Removed", Matches::Remove},
                                {"MergedWithPrevious", Matches::JoinPrevious},
                                {"MergedWithNext", Matches::JoinNext},
                                {"Contiguous", Matches::JoinEachOther}})
    if (name == known)
      return matches;
  fail("the split behavior `{}` is not supported", name);
}

static Step readSplit(const Json &stage) {
  const Json &pattern = field(stage, "pattern");
  auto literal = find<string_view>(pattern, "String");
  Step step =
      makeSplit(literal ? escapePattern(*literal)
                        : std::string(require<string_view>(pattern, "Regex")),
                readBehavior(stage));
  step->invert = find<bool>(stage, "invert").value_or(false);
  return step;
}

static void readByteLevel(const Json &stage, StepList &steps) {
  if (require<bool>(stage, "add_prefix_space"))
    steps.push_back(
        makePrepend(" ", /*onlyFirst=*/false, /*unlessPresent=*/true));
  if (find<bool>(stage, "use_regex").value_or(true))
    steps.push_back(makeSplit(byteLevelPattern));
  steps.push_back(makeStep(StepKind::SpellBytes));
}

static PrefixScheme readPrefixScheme(const Json &metaspace) {
  // Older files have only the flag.
  if (find<bool>(metaspace, "add_prefix_space") == false)
    return PrefixScheme::Never;
  return parsePrefixScheme(
      find<string_view>(metaspace, "prepend_scheme").value_or("always"));
}

static string_view readSpaceMark(const Json &metaspace) {
  auto mark = require<string_view>(metaspace, "replacement");
  if (mark.empty())
    fail("the `replacement` of `Metaspace` is empty");
  return mark;
}

static void readMetaspace(const Json &stage, StepList &steps) {
  string_view mark = readSpaceMark(stage);
  steps.push_back(makeReplace(" ", mark));
  if (auto scheme = readPrefixScheme(stage); scheme != PrefixScheme::Never)
    steps.push_back(makePrepend(mark, scheme == PrefixScheme::First,
                                /*unlessPresent=*/true));
  if (find<bool>(stage, "split").value_or(true))
    steps.push_back(makeSplit(escapePattern(mark), Matches::JoinNext));
}

void readPreTokenizer(const Json &preTokenizer, StepList &steps) {
  forEachStage(
      preTokenizer, "pretokenizers", [&](string_view type, const Json &stage) {
        if (type == "ByteLevel")
          readByteLevel(stage, steps);
        else if (type == "Metaspace")
          readMetaspace(stage, steps);
        else if (type == "Split")
          steps.push_back(readSplit(stage));
        else if (type == "Digits")
          steps.push_back(makeSplit(require<bool>(stage, "individual_digits")
                                        ? R"(\p{N})"
                                        : R"(\p{N}+)"));
        else if (type == "Punctuation")
          steps.push_back(
              makeSplit(R"([\p{P}$+<=>^`|~])", readBehavior(stage)));
        else
          fail("the pre-tokenizer `{}` is not supported", type);
      });
}

static void readTemplate(const Json &stage, int32_t tokenCount,
                         format::TokenizerT &settings) {
  std::vector<int32_t> leading;
  int sequences = 0;
  for (const Json &item : list(stage, "single")) {
    if (item.contains("Sequence")) {
      ++sequences;
      continue;
    }
    auto name = require<string_view>(field(item, "SpecialToken"), "id");
    const Json &ids = list(field(field(stage, "special_tokens"), name), "ids");
    if (ids.is_null())
      fail("the post-processor does not define its token `{}`", name);
    for (const Json &value : ids) {
      auto id = as<int64_t>(value, "ids");
      if (id < 0 || id >= tokenCount)
        fail("the post-processor adds token {}, which does not exist", id);
      (sequences == 0 ? leading : settings.trailing_tokens).push_back(id);
    }
  }
  if (sequences != 1)
    fail("a post-processor that holds the text {} times is not supported",
         sequences);
  settings.leading_tokens.insert(settings.leading_tokens.begin(),
                                 leading.begin(), leading.end());
}

void readPostProcessor(const Json &processor, int32_t tokenCount,
                       format::TokenizerT &settings) {
  forEachStage(processor, "processors",
               [&](string_view type, const Json &stage) {
                 if (type == "TemplateProcessing")
                   readTemplate(stage, tokenCount, settings);
                 else if (type != "ByteLevel") // That one only trims offsets.
                   fail("the post-processor `{}` is not supported", type);
               });
}

std::string Decoding::apply(string_view spelling) const {
  std::string text(spelling);
  for (const auto &[pattern, replacement] : replacements)
    text = replaceAll(text, pattern, replacement);
  if (std::optional<uint8_t> byte = parseByteToken(text); byte && byteFallback)
    return {static_cast<char>(*byte)};
  if (byteLevel)
    return decodeByteLevel(text);
  return spaceBefore ? " " + text : text;
}

static bool stripsFirstSpace(const Json &strip) {
  return field(strip, "content") == " " && field(strip, "start") == 1 &&
         field(strip, "stop") == 0;
}

Decoding readDecoder(const Json &decoder) {
  Decoding result;
  result.spaceBefore = result.stripFirstSpace = decoder.is_null();
  // Once tokens are joined, a stage would no longer see them one by one.
  bool joined = false;
  forEachStage(decoder, "decoders", [&](string_view type, const Json &stage) {
    bool seesSpellings = !joined && !result.byteFallback;
    if (type == "Fuse") {
      joined = true;
    } else if (type == "Strip" && joined && !result.stripFirstSpace &&
               stripsFirstSpace(stage)) {
      result.stripFirstSpace = true;
    } else if (type == "ByteLevel" && seesSpellings) {
      result.byteLevel = joined = true;
    } else if (type == "ByteFallback" && seesSpellings) {
      result.byteFallback = true;
    } else if (type == "Replace" && seesSpellings) {
      result.replacements.emplace_back(readLiteralPattern(stage),
                                       require<string_view>(stage, "content"));
    } else if (type == "Metaspace" && !joined) {
      result.replacements.emplace_back(readSpaceMark(stage), " ");
      result.stripFirstSpace = readPrefixScheme(stage) != PrefixScheme::Never;
    } else {
      fail("the decoder `{}` is not supported in this form", type);
    }
  });
  return result;
}

} // namespace llmc::compiler::text
