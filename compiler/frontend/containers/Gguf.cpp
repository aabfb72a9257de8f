// Reads GGUF files, whole or split.

#include "compiler/frontend/containers/Checkpoint.h"
#include "compiler/support/Error.h"

#include <algorithm>
#include <bit>

namespace fs = std::filesystem;
using nlohmann::json;

namespace llmc::compiler {
namespace {

constexpr uint32_t maxRank = 4;
/// A JSON value is many times the size of a stored one, so their number is
/// limited. The largest vocabularies need about a million.
constexpr uint64_t maxValues = 1 << 23;

/// By ggml's type id. Those that no format decodes are here to be named.
const std::map<uint32_t, StoredType> storedTypes = {
    {0, {"F32", 1, 4}},         {1, {"F16", 1, 2}},
    {2, {"Q4_0", 32, 18}},      {3, {"Q4_1", 32, 20}},
    {6, {"Q5_0", 32, 22}},      {7, {"Q5_1", 32, 24}},
    {8, {"Q8_0", 32, 34}},      {10, {"Q2_K", 256, 84}},
    {11, {"Q3_K", 256, 110}},   {12, {"Q4_K", 256, 144}},
    {13, {"Q5_K", 256, 176}},   {14, {"Q6_K", 256, 210}},
    {15, {"Q8_K", 256, 292}},   {16, {"IQ2_XXS", 256, 66}},
    {17, {"IQ2_XS", 256, 74}},  {18, {"IQ3_XXS", 256, 98}},
    {19, {"IQ1_S", 256, 50}},   {20, {"IQ4_NL", 32, 18}},
    {21, {"IQ3_S", 256, 110}},  {22, {"IQ2_S", 256, 82}},
    {23, {"IQ4_XS", 256, 136}}, {24, {"I8", 1, 1}},
    {25, {"I16", 1, 2}},        {26, {"I32", 1, 4}},
    {27, {"I64", 1, 8}},        {28, {"F64", 1, 8}},
    {29, {"IQ1_M", 256, 56}},   {30, {"BF16", 1, 2}},
    {34, {"TQ1_0", 256, 54}},   {35, {"TQ2_0", 256, 66}},
    {39, {"MXFP4", 32, 17}},    {40, {"NVFP4", 64, 36}}};

enum class ValueType : uint32_t {
  U8,
  I8,
  U16,
  I16,
  U32,
  I32,
  F32,
  Bool,
  String,
  Array,
  U64,
  I64,
  F64
};

struct TensorEntry {
  std::string name;
  StoredType type;
  std::vector<uint64_t> shape;
  uint64_t offset;
};

struct Header {
  json metadata = json::object();
  std::vector<TensorEntry> entries;
  uint64_t alignment = 0, dataStart = 0;
};

/// The bytes end within the header.
struct CutShort {};

/// Reads one file's header, from front to back.
class Parser {
public:
  Parser(std::span<const uint8_t> file, const fs::path &path)
      : path(path), file(file) {}

  /// Nothing if the header is not whole.
  std::optional<Header> parse() try {
    readSignature();
    uint64_t tensorCount = readCount(), keyCount = readCount();
    Header header;
    for (uint64_t i = 0; i < keyCount; ++i) {
      std::string key = readString();
      if (!header.metadata.emplace(key, readValue()).second)
        failDamaged(path, fmt::format("the key {:?} appears twice", key));
    }
    std::generate_n(std::back_inserter(header.entries), tensorCount,
                    [&] { return readTensorEntry(); });
    uint64_t alignment = header.alignment = getAlignment(header.metadata);
    header.dataStart = (position + alignment - 1) / alignment * alignment;
    return header;
  } catch (const CutShort &) {
    return std::nullopt;
  }

private:
  void requireBytes(uint64_t count) const {
    if (count > file.size() - position)
      throw CutShort();
  }

  std::span<const uint8_t> take(uint64_t count) {
    requireBytes(count);
    position += count;
    return file.subspan(position - count, count);
  }

  template <typename T>
  T read() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  std::string readString() {
    std::span bytes = take(read<uint64_t>());
    return {bytes.begin(), bytes.end()};
  }

  uint64_t readCount() {
    auto count = read<uint64_t>();
    requireBytes(count);
    values += count;
    if (values > maxValues)
      fail("{} has more than {} values in its header, which is llmc's limit",
           path.string(), maxValues);
    return count;
  }

  void readSignature() {
    if (!std::ranges::equal(take(4), std::string_view("GGUF")))
      fail("{} is not a GGUF file: it does not start with \"GGUF\"",
           path.string());
    auto version = read<uint32_t>();
    if (version != 2 && version != 3)
      fail("{} is GGUF version {}, and llmc reads little-endian files of "
           "versions 2 and 3. Convert the model again",
           path.string(), version);
  }

  json readScalar(ValueType type) {
    // clang-format off
    switch (type) {
    case ValueType::U8: return read<uint8_t>();
    case ValueType::I8: return read<int8_t>();
    case ValueType::U16: return read<uint16_t>();
    case ValueType::I16: return read<int16_t>();
    case ValueType::U32: return read<uint32_t>();
    case ValueType::I32: return read<int32_t>();
    case ValueType::U64: return read<uint64_t>();
    case ValueType::I64: return read<int64_t>();
    case ValueType::F32: return read<float>();
    case ValueType::F64: return read<double>();
    case ValueType::Bool: return read<uint8_t>() != 0;
    case ValueType::String: return readString();
    case ValueType::Array: break;
    }
    // clang-format on
    failDamaged(path, "a value is a nested array or of no known type");
  }

  json readValue() {
    auto type = read<ValueType>();
    if (type != ValueType::Array)
      return readScalar(type);
    auto itemType = read<ValueType>();
    json::array_t items(readCount());
    for (json &item : items)
      item = readScalar(itemType);
    return items;
  }

  TensorEntry readTensorEntry() {
    std::string name = readString();
    auto rank = read<uint32_t>();
    if (rank > maxRank)
      failDamaged(path, fmt::format("tensor {:?} has rank {}", name, rank));
    // The file lists extents innermost first.
    std::vector<uint64_t> shape(rank);
    std::generate(shape.rbegin(), shape.rend(),
                  [&] { return read<uint64_t>(); });
    auto id = read<uint32_t>();
    if (!storedTypes.contains(id))
      fail("{}: tensor {:?} has the ggml type {}, which llmc cannot read",
           path.string(), name, id);
    return {name, storedTypes.at(id), shape, read<uint64_t>()};
  }

  uint64_t getAlignment(const json &metadata) const {
    json alignment = metadata.value("general.alignment", json(32U));
    if (!alignment.is_number_unsigned() || alignment > UINT32_MAX ||
        !std::has_single_bit(alignment.get<uint32_t>()))
      failDamaged(path, "general.alignment is not a power of two");
    return alignment;
  }

  fs::path path;
  std::span<const uint8_t> file;
  uint64_t position = 0;
  uint64_t values = 0;
};

/// Adds a file's tensors to the checkpoint, and returns its metadata.
json addFile(Checkpoint &checkpoint, const fs::path &path) {
  std::span<const uint8_t> file = checkpoint.map(path);
  std::optional<Header> header = Parser(file, path).parse();
  if (!header)
    failDamaged(path, "its header ends past the end of the file");
  std::span data =
      file.subspan(std::min<uint64_t>(header->dataStart, file.size()));
  for (const auto &[name, type, shape, offset] : header->entries) {
    if (offset % header->alignment != 0)
      failDamaged(path, fmt::format("tensor {:?} is not aligned", name));
    checkpoint.add(name, type, shape, data, offset);
  }
  return std::move(header->metadata);
}

std::string getPartSuffix(int64_t part, int64_t count) {
  return fmt::format("-{:05}-of-{:05}.gguf", part + 1, count);
}

int64_t getSplitKey(const json &metadata, const fs::path &path,
                    const std::string &key) {
  json value = metadata.value("split." + key, json(0));
  if (!value.is_number_integer() || value < 0 || value > INT32_MAX)
    failDamaged(path, fmt::format("split.{} is not a count", key));
  return value;
}

void addOtherParts(GgufFile &gguf, const fs::path &first, int64_t count) {
  std::string stem = first.string(), suffix = getPartSuffix(0, count);
  if (getSplitKey(gguf.metadata, first, "no") != 0 || !stem.ends_with(suffix))
    fail("{} is one of {} parts. Name the first, which must end in {}", stem,
         count, suffix);
  stem.resize(stem.size() - suffix.size());
  for (int64_t part = 1; part < count; ++part) {
    fs::path path = stem + getPartSuffix(part, count);
    json metadata = addFile(gguf.checkpoint, path);
    if (getSplitKey(metadata, path, "no") != part ||
        getSplitKey(metadata, path, "count") != count)
      failDamaged(path, "it is not the part that its name says");
  }
  int64_t expected = getSplitKey(gguf.metadata, first, "tensors.count");
  int64_t found = std::ssize(gguf.checkpoint.getTensors());
  if (found != expected)
    failDamaged(first, fmt::format("its parts hold {} tensors, not {}", found,
                                   expected));
}

} // namespace

GgufFile openGguf(const fs::path &path) {
  GgufFile gguf;
  gguf.metadata = addFile(gguf.checkpoint, path);
  if (int64_t count = getSplitKey(gguf.metadata, path, "count"); count > 1)
    addOtherParts(gguf, path, count);
  return gguf;
}

std::optional<GgufOutline> outlineGguf(std::span<const uint8_t> start,
                                       const fs::path &path) {
  std::optional<Header> header = Parser(start, path).parse();
  if (!header)
    return std::nullopt;
  GgufOutline outline;
  for (const auto &[name, type, shape, offset] : header->entries)
    if (name.starts_with("rope_") && shape.size() == 1)
      outline.tables.push_back(
          {header->dataStart + offset,
           shape.front() / type.blockElements * type.blockBytes});
  return outline;
}

} // namespace llmc::compiler
