// Decides which of a repository's files a compile needs, and gets them.

#include "compiler/hub/Hub.h"

#include "compiler/frontend/containers/WeightFiles.h"
#include "compiler/hub/GgufChoices.h"
#include "compiler/hub/Snapshot.h"
#include "compiler/support/Json.h"

#include <algorithm>

namespace llmc::compiler {

using namespace hub;
namespace fs = std::filesystem;

namespace {
enum class Wanted { Shapes, AllButWeights, All };
} // namespace

/// Nearly every checkpoint has these, and one that lacks them behaves
/// otherwise.
static constexpr const char *usualFiles[] = {
    "generation_config.json", "tokenizer.json", "tokenizer_config.json"};
static constexpr const char *occasionalFiles[] = {
    "adapter_config.json", "added_tokens.json", "chat_template.jinja",
    "special_tokens_map.json"};
static constexpr const char *quantizerFiles[] = {
    "quantize_config.json", "quant_config.json", "hf_quant_config.json"};

/// Refuses a repository whose weights, if it has any, are not safetensors.
static void refuseOtherContainers(const ModelName &model,
                                  const std::vector<std::string> &names) {
  auto hasEnding = [&](std::string_view ending) {
    return std::ranges::any_of(
        names, [&](const std::string &name) { return name.ends_with(ending); });
  };
  if (hasEnding(".safetensors"))
    return;
  if (GgufChoices choices(model.repository, names); !choices.empty())
    choices.failListing("holds GGUF files");
  if (hasEnding(".bin") || hasEnding(".pt") || hasEnding(".pth"))
    fail("{} has only pickled weights, which llmc does not read because "
         "loading them can run code; look for a revision with safetensors, "
         "such as @refs/pr/1, or convert them",
         model.repository);
}

/// Runs `choose` on the commit's files. Offline these may be only the cached
/// ones, so that a failure says nothing of the repository.
template <typename Choose>
static std::vector<std::string> chooseFiles(Snapshot &snapshot,
                                            std::string what, Choose choose) {
  try {
    return choose(snapshot.listFiles());
  } catch (const Error &) {
    if (snapshot.isOnline())
      throw;
    throw NotCached{std::move(what)};
  }
}

static bool needsDownload(Snapshot &snapshot,
                          const std::vector<std::string> &names) {
  return snapshot.isOnline() &&
         !std::ranges::all_of(names, [&](const std::string &name) {
           return snapshot.isCached(name);
         });
}

static fs::path fetchGguf(Snapshot &snapshot, const ModelName &model,
                          Wanted wanted, const SnapshotCheck &check) {
  std::vector<std::string> parts = chooseFiles(
      snapshot, "the " + model.tag + " file", [&](const auto &names) {
        return GgufChoices(model.repository, names).choose(model.tag);
      });
  if (wanted == Wanted::Shapes || needsDownload(snapshot, parts)) {
    StandIns standIns;
    fs::path first = snapshot.preview(parts.front(), standIns);
    for (const std::string &part : std::span(parts).subspan(1))
      snapshot.preview(part, standIns);
    check(first);
  }
  if (wanted != Wanted::Shapes)
    for (const std::string &part : parts)
      snapshot.fetch(part);
  return snapshot.getFolder() / parts.front();
}

static void fetchText(Snapshot &snapshot) {
  for (const char *name : usualFiles)
    if (!snapshot.fetchIfPresent(name) && !snapshot.isOnline() &&
        !snapshot.isKnownAbsent(name))
      fmt::print(
          stderr,
          "llmc: note: {} was never downloaded; if the repository has one, "
          "this compile goes without it\n",
          name);
  if (!snapshot.isCached("tokenizer.json"))
    snapshot.fetchIfPresent("tokenizer.model");
  for (const char *name : occasionalFiles)
    snapshot.fetchIfPresent(name);
}

static fs::path fetchFolder(Snapshot &snapshot, const ModelName &model,
                            Wanted wanted, const SnapshotCheck &check) {
  std::vector<std::string> weights;
  if (wanted == Wanted::All)
    weights = chooseFiles(snapshot, "the weight file", [&](const auto &names) {
      refuseOtherContainers(model, names);
      return chooseWeightFiles(model.repository, names,
                               [&](const std::string &name) {
                                 return readJson(snapshot.fetch(name));
                               });
    });

  // Weights come last, so that a snapshot which has them has the rest.
  snapshot.fetch("config.json");
  for (const char *name : quantizerFiles)
    snapshot.fetchIfPresent(name);
  if (wanted != Wanted::Shapes)
    fetchText(snapshot);
  if (wanted == Wanted::Shapes || needsDownload(snapshot, weights))
    check(snapshot.getFolder());
  for (const std::string &name : weights)
    snapshot.fetch(name);
  return snapshot.getFolder();
}

static std::string resolveRevision(Remote &remote, const ModelName &model) {
  if (isCommit(model.revision))
    return model.revision;
  if (model.tag.empty())
    if (auto config = remote.findFile(model.revision, "config.json"))
      return config->commit;
  Listing listing = remote.list(model.revision);
  if (model.tag.empty())
    refuseOtherContainers(model, listing.names);
  return listing.commit;
}

static fs::path fetchModel(const Settings &settings, const ModelName &model,
                           Wanted wanted, const SnapshotCheck &check) {
  Cache cache(settings, model);
  std::optional<std::string> commit = cache.readRevision();
  auto fetch = [&](Remote *remote, const std::string &from) {
    Snapshot snapshot(model, cache, remote, from);
    return model.tag.empty() ? fetchFolder(snapshot, model, wanted, check)
                             : fetchGguf(snapshot, model, wanted, check);
  };

  std::string obstacle;
  if (!settings.offline) {
    try {
      Remote remote(settings, model);
      std::string latest = resolveRevision(remote, model);
      fs::path path = fetch(&remote, latest);
      // The revision goes on naming the last snapshot that has its weights.
      if (wanted == Wanted::All || !commit)
        cache.writeRevision(latest);
      return path;
    } catch (const Unavailable &error) {
      obstacle = error.what();
    }
  }

  try {
    if (!commit)
      throw NotCached{"the checkpoint"};
    fs::path path = fetch(nullptr, *commit);
    if (!settings.offline)
      fmt::print(stderr,
                 "llmc: note: using the cached commit {:.8} of {}: {}\n",
                 *commit, model.repository, obstacle);
    return path;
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

static fs::path fetchNamed(std::string_view name, Wanted wanted,
                           const SnapshotCheck &check) {
  std::optional<ModelName> model = ModelName::parse(name);
  if (!model)
    fail("{:?} is not of the form owner/repo[:tag][@revision]", name);
  try {
    return fetchModel(Settings::fromEnvironment(), *model, wanted, check);
  } catch (const fs::filesystem_error &error) {
    fail("cannot use {} in the cache: {}; HF_HUB_CACHE can name another folder",
         error.path1().string(), error.code().message());
  }
}

fs::path fetchFromHub(std::string_view name, bool withWeights,
                      const SnapshotCheck &check) {
  return fetchNamed(name, withWeights ? Wanted::All : Wanted::AllButWeights,
                    check);
}

void previewFromHub(std::string_view name, const SnapshotCheck &check) {
  fetchNamed(name, Wanted::Shapes, check);
}

} // namespace llmc::compiler
