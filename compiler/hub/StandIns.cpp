// Breaks off a download once it has brought enough.

#include "compiler/hub/StandIns.h"

#include "compiler/frontend/containers/Checkpoint.h"
#include "compiler/hub/Retry.h"

#include <cstring>
#include <fstream>

namespace llmc::compiler::hub {

namespace fs = std::filesystem;

/// Twenty times the largest vocabularies' headers.
static constexpr size_t maxBytes = size_t{256} << 20;

/// The bytes of `file` from `offset`, until they suffice or the file ends.
static std::string
readUntil(Remote &remote, const RemoteFile &file, uint64_t offset,
          const std::function<bool(std::string_view)> &suffices) {
  struct Enough {};
  return retry([&] {
    std::string bytes;
    uint64_t skipped = 0;
    auto receive = [&](const Response &response, std::string_view part) {
      // Without status 206 the server has ignored the offset.
      size_t skip = response.status == 206
                        ? 0
                        : std::min<uint64_t>(offset - skipped, part.size());
      skipped += skip;
      if (bytes.append(part.substr(skip)).size() > maxBytes)
        fail("{} has a header of more than {} MiB, which is llmc's limit",
             file.name, maxBytes >> 20);
      if (suffices(bytes))
        throw Enough();
    };
    try {
      remote.download(file, {.offset = offset, .receive = receive});
    } catch (const Enough &) {
      return bytes;
    }
    return bytes;
  });
}

StandIns::StandIns() {
  std::string name = fs::temp_directory_path() / "llmc-XXXXXX";
  if (!mkdtemp(name.data()))
    fail("cannot make {}: {}", name, std::strerror(errno));
  folder = name;
}

StandIns::~StandIns() {
  std::error_code ignored;
  fs::remove_all(folder, ignored);
}

fs::path StandIns::add(Remote &remote, const RemoteFile &file) {
  std::optional<GgufOutline> outline;
  size_t tried = 0;
  // Trying only when the bytes have doubled keeps the parsing linear.
  auto hasHeader = [&](std::string_view start) {
    if (start.size() < std::min<uint64_t>(2 * tried, file.size))
      return false;
    tried = start.size();
    outline = outlineGguf(
        {reinterpret_cast<const uint8_t *>(start.data()), start.size()},
        file.name);
    return outline.has_value();
  };
  std::string header = readUntil(remote, file, 0, hasHeader);
  if (!outline)
    failDamaged(file.name, "its header ends past the end of the file");

  fs::path path = folder / fs::path(file.name).filename();
  std::ofstream output(path, std::ios::binary);
  output << header;
  for (GgufOutline::Range table : outline->tables)
    if (table.offset < file.size)
      output.seekp(table.offset)
          << readUntil(remote, file, table.offset, [&](std::string_view bytes) {
               return bytes.size() >= table.size;
             });
  if (!output.flush())
    fail("cannot write {}: {}", path.string(), std::strerror(errno));
  fs::resize_file(path, file.size);
  return path;
}

fs::path StandIns::link(const fs::path &file) {
  fs::path path = folder / file.filename();
  fs::create_symlink(fs::absolute(file), path);
  return path;
}

} // namespace llmc::compiler::hub
