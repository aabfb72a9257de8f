// Reads the vocabulary, merges and added tokens of a Hugging Face tokenizer.

#include "compiler/text/TokenizerJson.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

#include <map>

namespace llmc::compiler::text {

using format::noToken;
using format::StepKind;
using std::string_view;

// "truncation" and "padding" are left over from training. transformers turns
// both off unless a call asks for them, and so do we.
TokenizerJson::TokenizerJson(const Json &file)
    : isPlainByteLevel(field(field(file, "pre_tokenizer"), "type") ==
                       "ByteLevel") {
  const Json &model = field(file, "model");
  // The oldest files give no type.
  auto type = find<string_view>(model, "type")
                  .value_or(model.contains("merges") ? "BPE" : "none");
  if (type != "BPE")
    fail("the tokenizer model `{}` is not supported; only BPE is", type);

  format::TokenizerT &settings = builder.settings;
  readNormalizer(field(file, "normalizer"), settings.normalizers);
  readPreTokenizer(field(file, "pre_tokenizer"), settings.splitters);
  decoding = readDecoder(field(file, "decoder"));
  settings.strip_first_space = decoding.stripFirstSpace;
  readModel(model);
  for (const Json &token : list(file, "added_tokens"))
    readAddedToken(token);
  readPostProcessor(field(file, "post_processor"), builder.size(), settings);
}

void TokenizerJson::readModel(const Json &model) {
  if (find<double>(model, "dropout").value_or(0) != 0)
    fail("BPE with `dropout` is not supported");
  for (string_view key : {"continuing_subword_prefix", "end_of_word_suffix"})
    if (!find<string_view>(model, key).value_or("").empty())
      fail("BPE with `{}` is not supported", key);

  const Json &vocabulary = field(model, "vocab");
  if (!vocabulary.is_object())
    fail("`vocab` should map each token to its id");
  for (const auto &[spelling, id] : vocabulary.items())
    builder.setToken(as<int64_t>(id, spelling),
                     {spelling, decoding.apply(spelling)});

  for (const Json &merge : list(model, "merges")) {
    if (merge.is_array() && merge.size() == 2)
      builder.appendMerge(as<string_view>(merge[0], "merges"),
                          as<string_view>(merge[1], "merges"));
    else
      builder.appendMerge(as<string_view>(merge, "merges"));
  }

  format::TokenizerT &settings = builder.settings;
  settings.whole_words = find<bool>(model, "ignore_merges").value_or(false);
  settings.fuse_unknown = find<bool>(model, "fuse_unk").value_or(false);
  settings.unknown =
      builder.findToken(find<string_view>(model, "unk_token").value_or(""));
  if (find<bool>(model, "byte_fallback").value_or(false))
    for (int byte = 0; byte < 256; ++byte)
      settings.byte_tokens.push_back(
          builder.findToken(fmt::format("<0x{:02X}>", byte)));
}

int32_t TokenizerJson::findToken(string_view text) const {
  const format::AddedTokenT *added = addedTokens.lookup(text);
  return added ? added->token : builder.findToken(text);
}

void TokenizerJson::readAddedToken(const Json &token) {
  auto text = require<string_view>(token, "content");
  if (text.empty())
    return;
  if (find<bool>(token, "single_word").value_or(false))
    fail("the added token `{}` has `single_word`, which is not supported",
         text);

  // Hugging Face's library ignores the stated id in the same way.
  int32_t id = findToken(text);
  if (id == noToken) {
    id = builder.size();
    builder.setToken(id, {.output = decoding.byteLevel ? std::string(text)
                                                       : decoding.apply(text)});
  }
  bool special = find<bool>(token, "special").value_or(false);
  if (special)
    builder.markSpecial(id);

  format::AddedTokenT *&added = addedTokens[text];
  if (!added)
    added = &builder.addAddedToken(text, id);
  added->normalized = find<bool>(token, "normalized").value_or(!special);
  added->strip_left = find<bool>(token, "lstrip").value_or(false);
  added->strip_right = find<bool>(token, "rstrip").value_or(false);
}

void TokenizerJson::addUnlessPresent(const Json &token) {
  if (!addedTokens.contains(require<string_view>(token, "content")))
    readAddedToken(token);
}

void TokenizerJson::addNumberedTokens(const Json &file,
                                      const SpecialTokens &special) {
  llvm::StringSet<> specialTexts;
  for (string_view role : SpecialTokens::roles)
    specialTexts.insert(special.getText(role));
  for (const Json &token : special.unnamed)
    specialTexts.insert(require<string_view>(token, "content"));

  std::multimap<int64_t, std::string> byId;
  for (const auto &[text, id] : file.items())
    byId.emplace(as<int64_t>(id, text), text);
  for (const std::string &text : llvm::make_second_range(byId))
    addUnlessPresent(
        {{"content", text}, {"special", specialTexts.contains(text)}});
}

void TokenizerJson::addSpecialTokens(const SpecialTokens &special) {
  for (string_view role : SpecialTokens::roles)
    if (auto found = special.named.find(role); found != special.named.end())
      addUnlessPresent(found->second);
  for (const auto &[name, token] : special.named) {
    // Its id would depend on the order of an object's keys, which is not kept.
    if (string_view text = special.getText(name);
        !text.empty() && findToken(text) == noToken)
      fail("`{:.60}` is `{:.60}`, which is not in the vocabulary; load the "
           "tokenizer with transformers and call save_pretrained",
           name, text);
    addUnlessPresent(token);
  }
  for (const Json &token : special.unnamed)
    addUnlessPresent(token);
  builder.settings.bos_text = special.getText("bos_token");
  builder.settings.eos_text = special.getText("eos_token");
}

/// transformers lets `add_prefix_space` and `legacy` overrule a tokenizer.json,
/// for a plain byte-level tokenizer and for its Llama classes.
void TokenizerJson::amendPrefixSpace(const Json &config) {
  StepList &normalizers = builder.settings.normalizers;
  StepList &splitters = builder.settings.splitters;
  auto addsPrefix = find<bool>(config, "add_prefix_space");
  auto legacy = find<bool>(config, "legacy");
  auto isPrefix = [&](const Step &step) {
    return step->kind == StepKind::Prepend &&
           step->text == (isPlainByteLevel ? " " : spaceMark);
  };

  if (isPlainByteLevel && addsPrefix) {
    llvm::erase_if(splitters, isPrefix);
    if (*addsPrefix)
      splitters.insert(splitters.begin(), makePrepend(" ", /*onlyFirst=*/false,
                                                      /*unlessPresent=*/true));
  }
  auto tokenizerClass = find<string_view>(config, "tokenizer_class");
  if (decoding.byteLevel ||
      !tokenizerClass.value_or("").starts_with("LlamaTokenizer"))
    return;

  if (addsPrefix == false) {
    llvm::erase_if(normalizers, isPrefix);
    llvm::erase_if(splitters, isPrefix);
    builder.settings.strip_first_space = false;
    return;
  }
  // As a normalizer the prefix would also go before an added token's pattern,
  // and could not tell which piece is first once those tokens are out.
  if (auto prefix = llvm::find_if(normalizers, isPrefix);
      prefix != normalizers.end()) {
    splitters.insert(splitters.begin(), std::move(*prefix));
    normalizers.erase(prefix);
  }
  if (legacy)
    for (Step &step : llvm::make_filter_range(splitters, isPrefix))
      step->only_first = !*legacy;
}

/// A string, or a list of named templates.
static string_view readChatTemplate(const Json &config) {
  const Json &templates = field(config, "chat_template");
  if (!templates.is_array())
    return find<string_view>(config, "chat_template").value_or("");
  for (const Json &entry : templates)
    if (field(entry, "name") == "default")
      return require<string_view>(entry, "template");
  return "";
}

void TokenizerJson::amend(const Json &config) {
  if (find<bool>(config, "split_special_tokens").value_or(false))
    fail("`split_special_tokens` is not supported; remove it, since each call "
         "to encode chooses whether special tokens are read");

  // The keys are ids, and new tokens are numbered in their order.
  std::map<std::pair<size_t, std::string>, const Json *> byId;
  for (const auto &[id, token] : field(config, "added_tokens_decoder").items())
    byId[{id.size(), id}] = &token;
  for (const Json *token : llvm::make_second_range(byId))
    readAddedToken(*token);

  amendPrefixSpace(config);
  builder.settings.chat_template = readChatTemplate(config);
}

} // namespace llmc::compiler::text
