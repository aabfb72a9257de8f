// Maps files, and keeps each tensor within its file and clear of the others.

#include "compiler/frontend/containers/Checkpoint.h"

#include "compiler/support/Error.h"
#include "compiler/support/Json.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace fs = std::filesystem;

namespace llmc::compiler {

void failDamaged(const fs::path &path, std::string_view reason) {
  fail("{} is cut short or damaged: {}. Download or copy it again",
       path.string(), reason);
}

std::span<const uint8_t> Checkpoint::map(const fs::path &path) {
  std::error_code error;
  size_t size = fs::file_size(path, error);
  if (error)
    fail("cannot read {}: {}", path.string(), error.message());
  if (size == 0)
    failDamaged(path, "it is empty");
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0)
    fail("cannot read {}: {}", path.string(), strerror(errno));
  void *start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  int cause = errno;
  close(file);
  if (start == MAP_FAILED)
    fail("cannot map {}: {}", path.string(), strerror(cause));
  mappings.emplace_back(
      std::shared_ptr<void>(start,
                            [size](void *mapped) { munmap(mapped, size); }),
      size);
  files.push_back(path);
  rejectLfsPointer({static_cast<const char *>(start), size}, path);
  return {static_cast<const uint8_t *>(start), size};
}

void Checkpoint::releasePages() const {
  for (const auto &[start, size] : mappings)
    madvise(start.get(), size, MADV_DONTNEED);
}

const StoredTensor &Checkpoint::add(const std::string &name, StoredType type,
                                    std::span<const uint64_t> shape,
                                    std::span<const uint8_t> data,
                                    uint64_t offset) {
  auto require = [&](bool holds, std::string_view fault) {
    if (!holds)
      failDamaged(files.back(), fmt::format("tensor {:?} {}", name, fault));
  };
  int64_t elements = 1;
  for (uint64_t extent : shape)
    require(extent <= INT64_MAX &&
                !__builtin_mul_overflow(elements, extent, &elements),
            "has an impossible shape");
  require((shape.empty() ? 1 : shape.back()) % type.blockElements == 0,
          "has rows that are not whole blocks");
  uint64_t blocks = elements / type.blockElements;
  require(offset <= data.size() &&
              blocks <= (data.size() - offset) / type.blockBytes,
          "ends past the end of the file");

  auto [entry, isNew] = tensors.try_emplace(
      name, StoredTensor{name,
                         type,
                         {shape.begin(), shape.end()},
                         data.subspan(offset, blocks * type.blockBytes)});
  require(isNew, "appears twice");
  rejectOverlap(entry->second);
  return entry->second;
}

void Checkpoint::rejectOverlap(const StoredTensor &tensor) {
  if (tensor.bytes.empty())
    return;
  auto after =
      tensorsByAddress.lower_bound(std::to_address(tensor.bytes.end()));
  if (after != tensorsByAddress.begin()) {
    const StoredTensor &before = *std::prev(after)->second;
    if (std::less()(tensor.bytes.data(), std::to_address(before.bytes.end())))
      failDamaged(files.back(), fmt::format("tensors {:?} and {:?} overlap",
                                            before.name, tensor.name));
  }
  tensorsByAddress.emplace_hint(after, tensor.bytes.data(), &tensor);
}

const StoredTensor *Checkpoint::find(std::string_view name) const {
  auto entry = tensors.find(name);
  return entry == tensors.end() ? nullptr : &entry->second;
}

const StoredTensor &Checkpoint::get(std::string_view name) const {
  if (const StoredTensor *tensor = find(name))
    return *tensor;
  fail("the checkpoint has no tensor {:?}, which the model needs. Check that "
       "its files are complete and come from one model",
       name);
}

} // namespace llmc::compiler
