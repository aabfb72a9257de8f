// Gathers what the files of a Hugging Face folder say about text.

#include "compiler/support/Json.h"
#include "compiler/text/Generation.h"
#include "compiler/text/TokenizerJson.h"

namespace llmc::compiler {

using namespace text;
namespace fs = std::filesystem;

namespace {

class FolderImporter {
public:
  explicit FolderImporter(fs::path folder) : folder(std::move(folder)) {}

  TextAssets import() {
    importGeneration();
    importTokenizer();
    return std::move(assets);
  }

private:
  /// A broken link counts, so that it is reported and not passed over.
  bool has(std::string_view name) const {
    std::error_code error;
    return fs::exists(fs::symlink_status(folder / name, error));
  }

  const fs::path &use(std::string_view name) {
    return assets.files.emplace_back(folder / name);
  }

  /// Calls `read` with the file's contents, if it exists.
  template <typename Read>
  void ifPresent(std::string_view name, Read read) {
    if (!has(name))
      return;
    fs::path path = use(name);
    Json contents = readJson(path);
    reading(path.string(), [&] { read(contents); });
  }

  void importGeneration();
  void importTokenizer();
  void noteMissingTokenizer();

  fs::path folder;
  TextAssets assets;
};

} // namespace

void FolderImporter::importGeneration() {
  readSampling(Json::object(), assets);
  ifPresent("config.json", [&](const Json &config) {
    readStopTokens(config, assets);
    readStopTokens(field(config, "text_config"), assets);
    if (!has("generation_config.json"))
      readSampling(config, assets);
  });
  ifPresent("generation_config.json", [&](const Json &config) {
    readStopTokens(config, assets);
    readSampling(config, assets);
    noteUnknownSettings(config, assets);
  });
}

void FolderImporter::noteMissingTokenizer() {
  std::string note = "the checkpoint has no tokenizer.json, so the artifact "
                     "takes token ids only";
  if (has("tokenizer.model") || has("vocab.json"))
    note += "; to convert its tokenizer, load it with transformers and call "
            "save_pretrained";
  assets.notes.push_back(note);
}

void FolderImporter::importTokenizer() {
  std::optional<TokenizerJson> tokenizer;
  ifPresent("tokenizer.json",
            [&](const Json &file) { tokenizer.emplace(file); });
  if (!tokenizer) {
    noteMissingTokenizer();
    return;
  }

  // As in transformers, the older files count only beside an older config.
  bool configIsComplete = false;
  SpecialTokens special;
  ifPresent("tokenizer_config.json", [&](const Json &config) {
    tokenizer->amend(config);
    special.read(config);
    configIsComplete = config.contains("added_tokens_decoder");
  });
  if (!configIsComplete) {
    ifPresent("special_tokens_map.json",
              [&](const Json &map) { special.read(map); });
    ifPresent("added_tokens.json", [&](const Json &file) {
      tokenizer->addNumberedTokens(file, special);
    });
  }
  reading(fmt::format("the special tokens of {}", folder.string()),
          [&] { tokenizer->addSpecialTokens(special); });
  if (has("chat_template.jinja"))
    tokenizer->setChatTemplate(readTextFile(use("chat_template.jinja")));

  addStopToken(tokenizer->getEndToken(), assets);
  assets.tokenCount = tokenizer->size();
  assets.tokenizer = reading((folder / "tokenizer.json").string(),
                             [&] { return tokenizer->finish(); });
}

TextAssets importTextFromFolder(const fs::path &folder) {
  return FolderImporter(folder).import();
}

} // namespace llmc::compiler
