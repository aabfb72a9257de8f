// Imports the tokenizer, stop tokens and sampling in a GGUF file's metadata.

#include "compiler/text/Generation.h"
#include "compiler/text/GgufSplitRules.h"
#include "compiler/text/TokenizerBuilder.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace llmc::compiler {

using namespace text;
using format::noToken;
using format::StepKind;
using std::string_view;

namespace {

enum class TokenType {
  Normal = 1,
  Unknown,
  Control,
  UserDefined,
  Unused,
  Byte
};

class GgufImporter {
public:
  GgufImporter(const Json &metadata, TextAssets &assets)
      : metadata(metadata), assets(assets),
        texts(list(metadata, key("tokens"))), types(getPerToken("token_type")) {
  }

  std::vector<uint8_t> import(string_view model);

private:
  static std::string key(string_view name) {
    return fmt::format("tokenizer.ggml.{}", name);
  }
  template <typename T>
  std::optional<T> get(string_view name) const {
    return find<T>(metadata, key(name));
  }
  const Json &getPerToken(string_view name) const;
  string_view getText(int32_t id) const {
    return as<string_view>(texts[id], "tokenizer.ggml.tokens");
  }
  TokenType getType(int32_t id) const;
  int32_t getNamedToken(string_view role, int32_t fallback) const;

  void readTokens(bool byteLevel);
  void readByteLevel();
  void readSentencePiece();
  void deriveMerges();
  void readNamedTokens(bool byteLevel);

  const Json &metadata;
  TextAssets &assets;
  const Json &texts;
  const Json &types;
  TokenizerBuilder builder;
  bool addsBos = true;
};

} // namespace

/// The format has room for three stop tokens, and converters seldom fill it.
/// These end a turn or a text in every model that has them as control tokens.
static constexpr string_view endMarkers[] = {
    "<|endoftext|>", "<|end_of_text|>", "<|eot_id|>",   "<|eom_id|>",
    "<|im_end|>",    "<|end|>",         "<end_of_turn>"};

const Json &GgufImporter::getPerToken(string_view name) const {
  const Json &values = list(metadata, key(name));
  if (!values.is_null() && values.size() != texts.size())
    fail("`{}` has {} entries for {} tokens", key(name), values.size(),
         texts.size());
  return values;
}

TokenType GgufImporter::getType(int32_t id) const {
  if (types.is_null())
    return TokenType::Normal;
  auto type = as<int64_t>(types[id], "tokenizer.ggml.token_type");
  if (type < 1 || type > static_cast<int64_t>(TokenType::Byte))
    fail("token {} has the unknown type {}", id, type);
  return static_cast<TokenType>(type);
}

/// Writers use an id beyond the vocabulary for "none".
int32_t GgufImporter::getNamedToken(string_view role, int32_t fallback) const {
  auto id = get<int64_t>(fmt::format("{}_token_id", role)).value_or(fallback);
  return id >= 0 && id < builder.size() ? id : noToken;
}

void GgufImporter::readTokens(bool byteLevel) {
  for (size_t id = 0; id < texts.size(); ++id) {
    string_view text = getText(id);
    TokenType type = getType(id);
    TokenizerBuilder::Token token;
    // Listed merges may name any token; derived ones join only normal tokens.
    if (byteLevel || type == TokenType::Normal)
      token.spelling = text;

    std::optional<uint8_t> byte = parseByteToken(text);
    if (!byteLevel && byte && (type == TokenType::Byte || types.is_null())) {
      token = {.output = {static_cast<char>(*byte)}};
      builder.settings.byte_tokens.resize(256, noToken);
      builder.settings.byte_tokens[*byte] = id;
    } else if (type == TokenType::Normal || type == TokenType::Byte) {
      token.output =
          byteLevel ? decodeByteLevel(text) : replaceAll(text, spaceMark, " ");
    } else if (type != TokenType::Unused && !text.empty()) {
      token.output = text;
      token.special = type != TokenType::UserDefined;
      builder.addAddedToken(text, id);
    }
    if (token.special && llvm::is_contained(endMarkers, text))
      addStopToken(id, assets);
    builder.setToken(id, std::move(token));
  }
}

void GgufImporter::readByteLevel() {
  string_view name = get<string_view>("pre").value_or("");
  if (name.empty() || name == "default") {
    name = "default";
    assets.notes.emplace_back(
        "the file does not name its splitting rule (`tokenizer.ggml.pre`), so "
        "text may be tokenized unlike in training; convert the model again "
        "with a current converter");
  }
  const SplitRule &rule = getSplitRule(name);
  format::TokenizerT &settings = builder.settings;
  if (get<bool>("normalizer.nfc").value_or(rule.composes))
    settings.normalizers.push_back(makeStep(StepKind::Compose));
  for (string_view pattern : rule.patterns)
    settings.splitters.push_back(makeSplit(pattern));
  settings.splitters.push_back(makeStep(StepKind::SpellBytes));
  settings.whole_words = rule.wholeWords;
  addsBos = rule.addsBos;

  for (const Json &merge : list(metadata, key("merges")))
    builder.appendMerge(as<string_view>(merge, "tokenizer.ggml.merges"));
}

/// SentencePiece joins the neighbours that spell the token of highest score,
/// so every way to cut a token in two is a merge, ranked by that score.
void GgufImporter::deriveMerges() {
  const Json &values = getPerToken("scores");
  std::vector<double> scores(texts.size());
  for (size_t id = 0; id < values.size(); ++id) {
    scores[id] = as<double>(values[id], "tokenizer.ggml.scores");
    if (std::isnan(scores[id]))
      fail("the score of token {} is not a number", id);
  }
  std::vector<double> ranking = scores;
  std::ranges::sort(ranking, std::greater());

  for (int32_t id = 0; id < builder.size(); ++id) {
    string_view text = getText(id);
    if (builder.findToken(text) != id)
      continue;
    uint32_t rank =
        std::ranges::lower_bound(ranking, scores[id], std::greater()) -
        ranking.begin();
    for (size_t cut = 1; cut < text.size(); ++cut) {
      int32_t left = builder.findToken(text.substr(0, cut));
      int32_t right = builder.findToken(text.substr(cut));
      if (left != noToken && right != noToken)
        builder.addMerge(left, right, id, rank);
    }
  }
}

void GgufImporter::readSentencePiece() {
  format::TokenizerT &settings = builder.settings;
  if (get<bool>("normalizer.nfc").value_or(false))
    settings.normalizers.push_back(makeStep(StepKind::Compose));
  PrefixScheme scheme = parsePrefixScheme(
      get<string_view>("metaspace.prepend_scheme").value_or("always"));
  if (get<bool>("add_space_prefix").value_or(true) &&
      scheme != PrefixScheme::Never) {
    settings.normalizers.push_back(makePrepend(
        spaceMark, scheme == PrefixScheme::First, /*unlessPresent=*/false));
    settings.strip_first_space = true;
  }
  settings.normalizers.push_back(makeReplace(" ", spaceMark));
  settings.unknown = getNamedToken("unknown", 0);
  settings.fuse_unknown = true;
  deriveMerges();
}

void GgufImporter::readNamedTokens(bool byteLevel) {
  format::TokenizerT &settings = builder.settings;
  auto read = [&](string_view role, int32_t sentencePieceId,
                  bool addedByDefault, std::string &text,
                  std::vector<int32_t> &around) {
    int32_t id = getNamedToken(role, byteLevel ? noToken : sentencePieceId);
    if (id != noToken)
      text = getText(id);
    if (get<bool>(fmt::format("add_{}_token", role)).value_or(addedByDefault)) {
      if (id == noToken)
        fail("each input needs a {0} token, but `{1}` names none", role,
             key(fmt::format("{}_token_id", role)));
      around.push_back(id);
    }
    return id;
  };
  read("bos", 1, addsBos, settings.bos_text, settings.leading_tokens);
  int32_t end =
      read("eos", 2, false, settings.eos_text, settings.trailing_tokens);
  for (int32_t id :
       {end, getNamedToken("eot", noToken), getNamedToken("eom", noToken)})
    addStopToken(id, assets);
}

std::vector<uint8_t> GgufImporter::import(string_view model) {
  bool byteLevel = model == "gpt2";
  if (!byteLevel && model != "llama")
    fail("the model `{:.60}` is not supported; only `gpt2` and `llama` are",
         model);
  for (string_view flag : {"remove_extra_whitespaces", "normalizer.lowercase",
                           "normalizer.strip_accents"})
    if (get<bool>(flag).value_or(false))
      fail("`{}` is not supported", key(flag));
  if (texts.empty())
    fail("`{}` is missing or empty", key("tokens"));

  readTokens(byteLevel);
  if (byteLevel)
    readByteLevel();
  else
    readSentencePiece();
  readNamedTokens(byteLevel);
  builder.settings.chat_template =
      find<string_view>(metadata, "tokenizer.chat_template").value_or("");
  assets.tokenCount = builder.size();
  return builder.finish();
}

/// Whether a key under `general.sampling` leaves llmc's sampling as it is. The
/// parameters of XTC and Mirostat count only once those are switched on.
static bool isNeutral(string_view name, const Json &value) {
  if (name == "xtc_probability" || name == "mirostat")
    return value == 0;
  if (name == "penalty_last_n")
    return value == -1;
  return name == "xtc_threshold" || name == "mirostat_tau" ||
         name == "mirostat_eta";
}

/// Converters copy these keys from generation_config.json.
static void readGgufSampling(const Json &metadata, TextAssets &assets) {
  Json config = Json::object();
  for (const auto &[key, value] : metadata.items()) {
    llvm::StringRef name = key;
    if (!name.consume_front("general.sampling."))
      continue;
    if (name == "penalty_repeat") {
      config["repetition_penalty"] = value;
    } else if (llvm::is_contained({"temp", "top_k", "top_p", "min_p"}, name)) {
      config[name == "temp" ? "temperature" : name.str()] = value;
      config["do_sample"] = true;
    } else if (!isNeutral(name, value)) {
      noteUnusedSetting(key, assets);
    }
  }
  readSampling(config, assets);
}

TextAssets importTextFromGguf(const nlohmann::json &metadata) {
  TextAssets assets;
  reading("the GGUF file's sampling defaults",
          [&] { readGgufSampling(metadata, assets); });
  reading("the GGUF file's tokenizer", [&] {
    auto model =
        find<string_view>(metadata, "tokenizer.ggml.model").value_or("none");
    if (model == "none" || model == "no_vocab")
      assets.notes.emplace_back("the checkpoint has no tokenizer, so the "
                                "artifact takes token ids only");
    else
      assets.tokenizer = GgufImporter(metadata, assets).import(model);
  });
  return assets;
}

} // namespace llmc::compiler
