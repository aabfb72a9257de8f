// Reads safetensors files, and finds those of a Hugging Face folder.

#include "compiler/frontend/containers/Checkpoint.h"
#include "compiler/support/Error.h"
#include "compiler/support/Json.h"

#include <algorithm>
#include <set>

namespace fs = std::filesystem;
using nlohmann::json;

namespace llmc::compiler {

/// The format's own limit.
constexpr uint64_t maxHeaderBytes = 100'000'000;

constexpr StoredType storedTypes[] = {
    {"BOOL", 1, 1},    {"U8", 1, 1},      {"I8", 1, 1},  {"F8_E4M3", 1, 1},
    {"F8_E5M2", 1, 1}, {"F8_E8M0", 1, 1}, {"U16", 1, 2}, {"I16", 1, 2},
    {"F16", 1, 2},     {"BF16", 1, 2},    {"U32", 1, 4}, {"I32", 1, 4},
    {"F32", 1, 4},     {"U64", 1, 8},     {"I64", 1, 8}, {"F64", 1, 8}};

static bool hasSizes(const json &entry, const char *key) {
  return entry.contains(key) && entry[key].is_array() &&
         std::ranges::all_of(entry[key], &json::is_number_unsigned);
}

static void addTensor(Checkpoint &checkpoint, const fs::path &path,
                      const std::string &name, const json &entry,
                      std::span<const uint8_t> data) {
  if (!hasSizes(entry, "shape") || !hasSizes(entry, "data_offsets") ||
      entry["data_offsets"].size() != 2 || !entry.contains("dtype") ||
      !entry["dtype"].is_string())
    failDamaged(path, fmt::format("tensor {:?} lacks a valid dtype, shape or "
                                  "data_offsets",
                                  name));
  std::string typeName = entry["dtype"];
  const auto *type =
      std::ranges::find(storedTypes, typeName, &StoredType::name);
  if (type == std::end(storedTypes))
    fail("{}: tensor {:?} has the dtype {:?}, which llmc cannot read",
         path.string(), name, typeName);

  uint64_t begin = entry["data_offsets"][0], end = entry["data_offsets"][1];
  std::vector<uint64_t> shape = entry["shape"];
  if (begin + checkpoint.add(name, *type, shape, data, begin).bytes.size() !=
      end)
    failDamaged(path, fmt::format("the size of tensor {:?} contradicts its "
                                  "shape",
                                  name));
}

static void addFile(Checkpoint &checkpoint, const fs::path &path) {
  std::span<const uint8_t> file = checkpoint.map(path);
  uint64_t headerBytes = 0;
  if (file.size() < sizeof headerBytes)
    failDamaged(path, "it has no header");
  std::memcpy(&headerBytes, file.data(), sizeof headerBytes);
  file = file.subspan(sizeof headerBytes);
  if (headerBytes > std::min<uint64_t>(file.size(), maxHeaderBytes))
    failDamaged(path, fmt::format("its header claims {} bytes", headerBytes));

  json header =
      parseJson({reinterpret_cast<const char *>(file.data()), headerBytes},
                "the header of " + path.string());
  header.erase("__metadata__");
  for (const auto &[name, entry] : header.items())
    addTensor(checkpoint, path, name, entry, file.subspan(headerBytes));
}

static std::set<fs::path> listShards(const fs::path &index) {
  json shardOfTensor = readJson(index)["weight_map"];
  if (!shardOfTensor.is_object() ||
      !std::ranges::all_of(shardOfTensor, &json::is_string))
    failDamaged(index, "it has no weight_map from tensors to files");
  std::set<fs::path> shards;
  for (const std::string name : shardOfTensor) {
    fs::path shard = fs::path(name).lexically_normal();
    if (shard.empty() || shard.is_absolute() || *shard.begin() == "..")
      fail("{} names {:?}, which is not a file of its folder", index.string(),
           name);
    shards.insert(index.parent_path() / shard);
  }
  return shards;
}

/// The weights of a folder that does not use the standard names.
static fs::path findOnlyFile(const fs::path &folder) {
  std::map<fs::path, std::set<fs::path>> byExtension;
  std::error_code error;
  for (const fs::path &file : fs::directory_iterator(folder, error))
    if (!file.filename().string().starts_with('.'))
      byExtension[file.extension()].insert(file);
  if (error)
    fail("cannot list {}: {}", folder.string(), error.message());

  const std::set<fs::path> &candidates = byExtension[".safetensors"];
  if (candidates.size() > 1 ||
      (candidates.size() == 1 &&
       candidates.begin()->stem().string().find("-of-") != std::string::npos))
    fail("{} has no model.safetensors.index.json to say which .safetensors "
         "files make up the model. Add the index",
         folder.string());
  if (!candidates.empty())
    return *candidates.begin();
  for (const char *pickle : {".bin", ".pt", ".pth"})
    if (byExtension.contains(pickle))
      fail("{} is a pickle, which llmc does not read because loading one can "
           "run code. Save the model as safetensors",
           byExtension[pickle].begin()->string());
  fail("{} has no .safetensors file. Add the weights, or compile with "
       "--weights random",
       folder.string());
}

Checkpoint openSafetensors(const fs::path &path) {
  Checkpoint checkpoint;
  fs::path whole = path / "model.safetensors";
  fs::path index = path / "model.safetensors.index.json";
  fs::path adapter = path / "adapter_config.json";
  std::error_code ignored;
  if (fs::exists(adapter, ignored))
    fail(
        "{} describes an adapter, which llmc does not apply. Merge it into the "
        "weights with PEFT's merge_and_unload, and save them to a new folder",
        adapter.string());
  if (!fs::is_directory(path, ignored)) {
    addFile(checkpoint, path);
  } else if (fs::exists(whole, ignored)) {
    addFile(checkpoint, whole);
  } else if (fs::exists(index, ignored)) {
    checkpoint.recordFile(index);
    for (const fs::path &shard : listShards(index))
      addFile(checkpoint, shard);
  } else {
    addFile(checkpoint, findOnlyFile(path));
  }
  return checkpoint;
}

} // namespace llmc::compiler
