// Decides which of a repository's files a compile needs, and gets them.

#include "compiler/hub/Hub.h"

#include "compiler/hub/Cache.h"
#include "compiler/support/Json.h"

#include <algorithm>
#include <set>
#include <utility>

namespace llmc::compiler {

using namespace hub;
namespace fs = std::filesystem;

/// Nearly every checkpoint has these, and one that lacks them behaves
/// otherwise.
static constexpr const char *usualFiles[] = {
    "generation_config.json", "tokenizer.json", "tokenizer_config.json"};
static constexpr const char *occasionalFiles[] = {
    "adapter_config.json",     "added_tokens.json",    "chat_template.jinja",
    "special_tokens_map.json", "quantize_config.json", "quant_config.json",
    "hf_quant_config.json"};

namespace {

/// The cache lacks a file, and there is no server to ask.
struct NotCached {
  std::string name;
};

/// Completes the snapshot of one commit.
class Fetcher {
public:
  /// Without a remote, it only checks, and may throw `NotCached`.
  Fetcher(const ModelName &model, const Cache &cache, Remote *remote,
          const std::string &commit, SnapshotCheck check = {})
      : model(model), cache(cache), remote(remote), commit(commit),
        check(std::move(check)), snapshot(cache.getSnapshot(commit)) {}

  fs::path fetch(bool withWeights);

private:
  /// Whether the file is now in the snapshot.
  bool fetchIfPresent(const std::string &name);
  void fetchRequired(const std::string &name);
  void fetchShards(const fs::path &index);
  void fetchWeights();
  std::vector<std::string> listFiles();

  const ModelName &model;
  const Cache &cache;
  Remote *remote;
  const std::string &commit;
  /// Empty once it has run.
  SnapshotCheck check;
  fs::path snapshot;
};

} // namespace

/// Says what a repository has, given that it lacks `missing`.
[[noreturn]] static void failUnusable(const ModelName &model,
                                      const std::vector<std::string> &files,
                                      std::string_view missing) {
  auto findEnding = [&](std::string_view ending) {
    auto found = std::ranges::find_if(
        files, [&](const std::string &name) { return name.ends_with(ending); });
    return found == files.end() ? nullptr : &*found;
  };
  if (const std::string *gguf = findEnding(".gguf"))
    fail("{} has no {}, but has GGUF files such as {:?}; download one of them "
         "and compile that file",
         model.repository, missing, *gguf);
  if (!findEnding(".safetensors") &&
      (findEnding(".bin") || findEnding(".pt") || findEnding(".pth")))
    fail("{} has only pickled weights, which llmc does not read because "
         "loading them can run code; look for a revision with safetensors, "
         "such as @refs/pr/1, or convert them",
         model.repository);
  fail("{} has no {}, so it is not a checkpoint that llmc can compile",
       model.repository, missing);
}

bool Fetcher::fetchIfPresent(const std::string &name) {
  if (!isSafePath(name))
    fail("{} names {:?}, which is not a file inside it", model.repository,
         name);
  if (fs::exists(snapshot / name))
    return true;
  if (!remote || cache.isKnownAbsent(commit, name))
    return false;
  std::optional<RemoteFile> file = remote->findFile(commit, name);
  if (!file) {
    cache.markAbsent(commit, name);
    return false;
  }
  if (file->commit != commit)
    fail("the server answered with commit {} when asked for {}", file->commit,
         commit);
  if (check && name.ends_with(".safetensors"))
    std::exchange(check, {})(snapshot);
  cache.add(*remote, *file);
  return true;
}

void Fetcher::fetchRequired(const std::string &name) {
  if (fetchIfPresent(name))
    return;
  if (!remote)
    throw NotCached{name};
  failUnusable(model, listFiles(), name);
}

std::vector<std::string> Fetcher::listFiles() {
  if (remote)
    return remote->listFiles(commit);
  std::vector<std::string> names;
  for (const fs::path &path : fs::directory_iterator(snapshot))
    names.push_back(path.filename());
  return names;
}

void Fetcher::fetchShards(const fs::path &index) {
  // The frontend reports an index that is malformed.
  nlohmann::json contents = readJson(index);
  std::set<std::string> shards;
  for (const nlohmann::json &shard : contents["weight_map"])
    if (shard.is_string())
      shards.insert(shard.get<std::string>());
  for (const std::string &shard : shards)
    fetchRequired(shard);
}

void Fetcher::fetchWeights() {
  std::string whole = "model.safetensors", index = whole + ".index.json";
  if (fetchIfPresent(whole))
    return;
  if (fetchIfPresent(index)) {
    fetchShards(snapshot / index);
    return;
  }

  // Older quantized checkpoints name their one file freely.
  std::vector<std::string> files = listFiles();
  auto isCandidate = [](const std::string &name) {
    return name.ends_with(".safetensors") &&
           name.find('/') == std::string::npos;
  };
  if (std::ranges::count_if(files, isCandidate) == 1)
    fetchRequired(*std::ranges::find_if(files, isCandidate));
  else if (remote)
    failUnusable(model, files, fmt::format("{} or {}", whole, index));
  else
    throw NotCached{whole};
}

// Weights come last, so that a snapshot which has them has the rest.
fs::path Fetcher::fetch(bool withWeights) {
  fetchRequired("config.json");
  for (const char *name : usualFiles)
    fetchIfPresent(name);
  for (const char *name : occasionalFiles)
    fetchIfPresent(name);
  if (withWeights)
    fetchWeights();

  for (const char *name : usualFiles)
    if (!remote && !fetchIfPresent(name) && !cache.isKnownAbsent(commit, name))
      fmt::print(
          stderr,
          "llmc: note: {} was never downloaded; if the repository has one, "
          "this compile goes without it\n",
          name);
  return snapshot;
}

static std::string resolveRevision(Remote &remote, const ModelName &model) {
  if (isCommit(model.revision))
    return model.revision;
  if (auto config = remote.findFile(model.revision, "config.json"))
    return config->commit;
  failUnusable(model, remote.listFiles(model.revision), "config.json");
}

static fs::path fetchModel(const Settings &settings, const ModelName &model,
                           bool withWeights, const SnapshotCheck &check) {
  Cache cache(settings, model);
  std::optional<std::string> commit = cache.readRevision();
  std::string obstacle;
  if (!settings.offline) {
    try {
      Remote remote(settings, model);
      std::string latest = resolveRevision(remote, model);
      fs::path snapshot =
          Fetcher(model, cache, &remote, latest, check).fetch(withWeights);
      // The revision goes on naming the last snapshot that has its weights.
      if (withWeights || !commit)
        cache.writeRevision(latest);
      return snapshot;
    } catch (const Unavailable &error) {
      obstacle = error.what();
    }
  }

  try {
    if (!commit)
      throw NotCached{"config.json"};
    fs::path snapshot =
        Fetcher(model, cache, nullptr, *commit).fetch(withWeights);
    if (!settings.offline)
      fmt::print(stderr,
                 "llmc: note: using the cached commit {:.8} of {}: {}\n",
                 *commit, model.repository, obstacle);
    return snapshot;
  } catch (const NotCached &missing) {
    if (!settings.offline)
      throw Error(obstacle);
    fail("{} of {}@{} is not in {}; unset HF_HUB_OFFLINE to download it",
         missing.name, model.repository, model.revision,
         settings.cache.string());
  }
}

bool isHubName(std::string_view name) {
  return ModelName::parse(name).has_value();
}

fs::path fetchFromHub(std::string_view name, bool withWeights,
                      const SnapshotCheck &check) {
  std::optional<ModelName> model = ModelName::parse(name);
  if (!model)
    fail("{:?} is not of the form owner/repo or owner/repo@revision", name);
  try {
    return fetchModel(Settings::fromEnvironment(), *model, withWeights, check);
  } catch (const fs::filesystem_error &error) {
    fail("cannot use {} in the cache: {}; HF_HUB_CACHE can name another folder",
         error.path1().string(), error.code().message());
  }
}

} // namespace llmc::compiler
