// Takes each file from the cache if it is there, and else from the server.

#include "compiler/hub/Snapshot.h"

namespace llmc::compiler::hub {

namespace fs = std::filesystem;

std::vector<std::string> Snapshot::listFiles() {
  if (auto names = cache.readListing(commit))
    return *names;
  std::vector<std::string> names;
  if (remote) {
    names = remote->list(commit).names;
    cache.writeListing(commit, names);
  } else if (fs::exists(folder)) {
    for (const auto &entry : fs::recursive_directory_iterator(folder))
      if (entry.is_regular_file())
        names.push_back(entry.path().lexically_relative(folder));
  }
  return names;
}

bool Snapshot::isCached(const std::string &name) const {
  if (!isSafePath(name))
    fail("{} names {:?}, which is not a file inside it", model.repository,
         name);
  return fs::exists(folder / name);
}

bool Snapshot::fetchIfPresent(const std::string &name) {
  if (isCached(name))
    return true;
  if (!remote || isKnownAbsent(name))
    return false;
  std::optional<RemoteFile> file = remote->findFile(commit, name);
  if (!file) {
    cache.markAbsent(commit, name);
    return false;
  }
  if (file->commit != commit)
    fail("the server answered with commit {} when asked for {}", file->commit,
         commit);
  cache.add(*remote, *file);
  return true;
}

fs::path Snapshot::fetch(const std::string &name) {
  if (!fetchIfPresent(name))
    failAbsent(name);
  return folder / name;
}

fs::path Snapshot::preview(const std::string &name, StandIns &standIns) {
  if (isCached(name))
    return standIns.link(folder / name);
  std::optional<RemoteFile> file =
      remote ? remote->findFile(commit, name) : std::nullopt;
  if (!file)
    failAbsent(name);
  return standIns.add(*remote, *file);
}

void Snapshot::failAbsent(const std::string &name) const {
  if (!remote)
    throw NotCached{name};
  fail("{} has no {}, so it is not a checkpoint that llmc can compile",
       model.repository, name);
}

} // namespace llmc::compiler::hub
