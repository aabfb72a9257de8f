// Named tensors in mapped files, whichever container holds them.

#pragma once

#include <nlohmann/json.hpp>

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace llmc::compiler {

/// Rows are stored as whole blocks. A scalar type has blocks of one.
struct StoredType {
  std::string_view name;
  int64_t blockElements;
  int64_t blockBytes;
};

struct StoredTensor {
  std::string name;
  StoredType type;
  /// Outermost first.
  std::vector<int64_t> shape;
  /// Not aligned.
  std::span<const uint8_t> bytes;
};

/// Everything here throws `Error`.
class Checkpoint {
public:
  using Tensors = std::map<std::string, StoredTensor, std::less<>>;

  Checkpoint() = default;
  Checkpoint(Checkpoint &&) = default;
  Checkpoint &operator=(Checkpoint &&) = default;

  /// Maps a file for as long as this object lives.
  std::span<const uint8_t> map(const std::filesystem::path &path);

  /// Leaves the pages that were read to the system's cache. They are mapped
  /// again if they are read again.
  void releasePages() const;

  /// Records a file that was read but not mapped.
  void recordFile(const std::filesystem::path &path) { files.push_back(path); }

  /// Adds a tensor that starts `offset` bytes into `data`, the part of the last
  /// mapped file that holds tensors.
  const StoredTensor &add(const std::string &name, StoredType type,
                          std::span<const uint64_t> shape,
                          std::span<const uint8_t> data, uint64_t offset);

  /// Null if there is no such tensor.
  const StoredTensor *find(std::string_view name) const;
  const StoredTensor &get(std::string_view name) const;
  const Tensors &getTensors() const { return tensors; }
  const std::vector<std::filesystem::path> &getFiles() const { return files; }

private:
  void rejectOverlap(const StoredTensor &tensor);

  Tensors tensors;
  std::map<const uint8_t *, const StoredTensor *> tensorsByAddress;
  std::vector<std::filesystem::path> files;
  /// Each with its size.
  std::vector<std::pair<std::shared_ptr<void>, size_t>> mappings;
};

/// Reports a file that contradicts its own format.
[[noreturn]] void failDamaged(const std::filesystem::path &path,
                              std::string_view reason);

/// Opens a .safetensors file, or those of a Hugging Face folder.
Checkpoint openSafetensors(const std::filesystem::path &path);

struct GgufFile {
  Checkpoint checkpoint;
  /// One flat object, whose strings hold the file's bytes.
  nlohmann::json metadata;
};

/// Opens a .gguf file, and the other parts if it is the first of a split.
GgufFile openGguf(const std::filesystem::path &path);

/// What building a graph reads of a GGUF file, beyond its header.
struct GgufOutline {
  struct Range {
    uint64_t offset, size;
  };
  /// The tensors that hold RoPE's factors. They may lie past the file's end.
  std::vector<Range> tables;
};

/// Nothing unless `start`, the start of the file `path`, has the whole header.
std::optional<GgufOutline> outlineGguf(std::span<const uint8_t> start,
                                       const std::filesystem::path &path);

} // namespace llmc::compiler
