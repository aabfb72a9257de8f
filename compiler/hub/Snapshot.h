// One commit of a repository, whose files enter the cache as they are needed.

#pragma once

#include "compiler/hub/Cache.h"
#include "compiler/hub/StandIns.h"

namespace llmc::compiler::hub {

/// The cache lacks a file, and there is no server to ask.
struct NotCached {
  std::string name;
};

class Snapshot {
public:
  /// Without a remote, it has only what is cached.
  Snapshot(const ModelName &model, const Cache &cache, Remote *remote,
           std::string commit)
      : model(model), cache(cache), remote(remote), commit(std::move(commit)),
        folder(cache.getSnapshot(this->commit)) {}

  const std::filesystem::path &getFolder() const { return folder; }
  bool isOnline() const { return remote; }

  /// The commit's files. Offline, the cached ones may have to stand for them.
  std::vector<std::string> listFiles();

  bool isCached(const std::string &name) const;
  bool isKnownAbsent(const std::string &name) const {
    return cache.isKnownAbsent(commit, name);
  }

  /// Whether the file is now in the folder.
  bool fetchIfPresent(const std::string &name);

  /// Throws `Error` if the commit lacks the file, and `NotCached` offline.
  std::filesystem::path fetch(const std::string &name);

  /// Adds a stand-in for a GGUF file, or the file if it is cached. Throws as
  /// `fetch` does.
  std::filesystem::path preview(const std::string &name, StandIns &standIns);

private:
  [[noreturn]] void failAbsent(const std::string &name) const;

  const ModelName &model;
  const Cache &cache;
  Remote *remote;
  std::string commit;
  std::filesystem::path folder;
};

} // namespace llmc::compiler::hub
