// The table of stored formats: each one's description and its unpacking.

#include "compiler/frontend/formats/StoredFormats.h"

#include "compiler/frontend/formats/Transposed.h"
#include "compiler/support/Error.h"

#include <mlir/AsmParser/AsmParser.h>

namespace llmc::compiler {
namespace {

using Sixteen = uint8_t __attribute__((vector_size(16)));

/// One stored block, and the fields of a `MatrixRow` that it fills.
struct Block {
  const uint8_t *bytes;
  int elements;
  uint8_t *codes;
  std::array<uint8_t *, 4> factors;

  /// The byte and the shift of field `i` of `bits` bits, where `run` bytes hold
  /// the first `run` fields in their lowest bits, the next `run` fields above
  /// those, and so on until the next `run` bytes take over.
  static std::pair<unsigned, uint8_t> locate(unsigned bits, unsigned run,
                                             unsigned i) {
    unsigned perByte = 8 / bits;
    return {i / (run * perByte) * run + i % run, i / run % perByte * bits};
  }

  /// Such a field, of those that start at `offset`.
  int get(int offset, int bits, int run, int i) const {
    auto [byte, shift] = locate(bits, run, i);
    return bytes[offset + byte] >> shift & ((1 << bits) - 1);
  }

  /// The same for sixteen fields, from a multiple of sixteen.
  Sixteen getSixteen(int offset, int bits, int run, int first) const {
    Sixteen fields;
    if (run % 16 != 0) {
      for (int i = 0; i < 16; ++i)
        fields[i] = get(offset, bits, run, first + i);
      return fields;
    }
    auto [byte, shift] = locate(bits, run, first);
    std::memcpy(&fields, bytes + offset + byte, sizeof fields);
    return fields >> shift & static_cast<uint8_t>((1 << bits) - 1);
  }

  void setCodes(auto getCodes) const {
    for (int first = 0; first < elements; first += 16) {
      Sixteen values = getCodes(first);
      std::memcpy(codes + first, &values, sizeof values);
    }
  }

  void setFactor(int factor, int count, auto getField) const {
    for (int i = 0; i < count; ++i)
      factors[factor][i] = getField(i);
  }

  void setHalf(int factor, int offset) const {
    std::memcpy(factors[factor], bytes + offset, 2);
  }

  /// K-quants subtract their minimum, and `#llm.quant` adds its offsets.
  void setNegatedHalf(int factor, int offset) const {
    setHalf(factor, offset);
    factors[factor][1] ^= 0x80;
  }
};

void unpackQ40(Block block) {
  block.setHalf(0, 0);
  block.setCodes([&](int i) { return block.getSixteen(2, 4, 16, i) - 8; });
}

void unpackQ41(Block block) {
  block.setHalf(0, 0);
  block.setHalf(1, 2);
  block.setCodes([&](int i) { return block.getSixteen(4, 4, 16, i); });
}

void unpackQ50(Block block) {
  block.setHalf(0, 0);
  block.setCodes([&](int i) {
    return block.getSixteen(6, 4, 16, i) + 16 * block.getSixteen(2, 1, 1, i) -
           16;
  });
}

void unpackQ51(Block block) {
  block.setHalf(0, 0);
  block.setHalf(1, 2);
  block.setCodes([&](int i) {
    return block.getSixteen(8, 4, 16, i) + 16 * block.getSixteen(4, 1, 1, i);
  });
}

void unpackQ80(Block block) {
  block.setHalf(0, 0);
  std::memcpy(block.codes, block.bytes + 2, block.elements);
}

void unpackQ2K(Block block) {
  block.setHalf(0, 80);
  block.setFactor(1, 16, [&](int i) { return block.bytes[i] & 15; });
  block.setNegatedHalf(2, 82);
  block.setFactor(3, 16, [&](int i) { return block.bytes[i] >> 4; });
  block.setCodes([&](int i) { return block.getSixteen(16, 2, 32, i); });
}

void unpackQ3K(Block block) {
  block.setHalf(0, 108);
  block.setFactor(1, 16, [&](int i) {
    return block.get(96, 4, 8, i) + 16 * block.get(104, 2, 4, i) - 32;
  });
  block.setCodes([&](int i) {
    return block.getSixteen(32, 2, 32, i) + 4 * block.getSixteen(0, 1, 32, i) -
           4;
  });
}

/// Q4_K and Q5_K start alike. Of eight 6-bit scales and as many minimums, the
/// first four have a byte each, whose top bits complete the other four.
void unpackSixBitFactors(Block block) {
  auto getField = [&](int isMinimum, int i) {
    int byte = block.bytes[4 + 4 * isMinimum + i % 4];
    return i < 4
               ? byte & 63
               : block.get(12, 4, 4, 4 * isMinimum + i % 4) + 16 * (byte >> 6);
  };
  block.setHalf(0, 0);
  block.setFactor(1, 8, [&](int i) { return getField(0, i); });
  block.setNegatedHalf(2, 2);
  block.setFactor(3, 8, [&](int i) { return getField(1, i); });
}

void unpackQ4K(Block block) {
  unpackSixBitFactors(block);
  block.setCodes([&](int i) { return block.getSixteen(16, 4, 32, i); });
}

void unpackQ5K(Block block) {
  unpackSixBitFactors(block);
  block.setCodes([&](int i) {
    return block.getSixteen(48, 4, 32, i) + 16 * block.getSixteen(16, 1, 32, i);
  });
}

void unpackQ6K(Block block) {
  block.setHalf(0, 208);
  block.setFactor(1, 16, [&](int i) { return block.bytes[192 + i]; });
  block.setCodes([&](int i) {
    return block.getSixteen(0, 4, 64, i) +
           16 * block.getSixteen(128, 2, 32, i) - 32;
  });
}

void unpackIq4Nl(Block block) {
  block.setHalf(0, 0);
  block.setCodes([&](int i) { return block.getSixteen(2, 4, 16, i); });
}

void unpackIq4Xs(Block block) {
  block.setHalf(0, 0);
  block.setFactor(1, 8, [&](int i) {
    return block.get(4, 4, 1, i) + 16 * block.get(2, 2, 1, i) - 32;
  });
  block.setCodes([&](int i) { return block.getSixteen(8, 4, 16, i); });
}

/// What one block adds to each factor of a row.
using FactorBytes = std::array<int64_t, 4>;

/// A call for each block would take as long as its unpacking.
template <void (*unpack)(Block)>
[[gnu::flatten]] void unpackRow(Block block, int64_t blocks, int64_t blockBytes,
                                FactorBytes factorBytes) {
  for (int64_t i = 0; i < blocks; ++i) {
    unpack(block);
    block.bytes += blockBytes;
    block.codes += block.elements;
    for (size_t factor = 0; factor < factorBytes.size(); ++factor)
      block.factors[factor] += factorBytes[factor];
  }
}

using RowUnpacker = void (*)(Block, int64_t, int64_t, FactorBytes);

struct StoredFormat {
  std::string_view type;
  /// What stands between the brackets of `#llm.quant<>`.
  std::string_view description;
  /// Null where the stored elements are the codes.
  RowUnpacker unpack;
};

#define IQ4_CODEBOOK                                                           \
  "codebook [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, "    \
  "69, 89, 113]"

// clang-format off
constexpr StoredFormat storedFormats[] = {
  {"F32", "f32", nullptr},
  {"F16", "f16", nullptr},
  {"BF16", "bf16", nullptr},
  {"Q4_0", "si4, scales [<f16 per [1, 32]>]", unpackRow<unpackQ40>},
  {"Q4_1", "ui4, scales [<f16 per [1, 32]>], offsets [<f16 per [1, 32]>]", unpackRow<unpackQ41>},
  {"Q5_0", "si5, scales [<f16 per [1, 32]>]", unpackRow<unpackQ50>},
  {"Q5_1", "ui5, scales [<f16 per [1, 32]>], offsets [<f16 per [1, 32]>]", unpackRow<unpackQ51>},
  {"Q8_0", "si8, scales [<f16 per [1, 32]>]", unpackRow<unpackQ80>},
  {"Q2_K", "ui2, scales [<f16 per [1, 256]>, <ui4 per [1, 16]>],"
           "    offsets [<f16 per [1, 256]>, <ui4 per [1, 16]>]", unpackRow<unpackQ2K>},
  {"Q3_K", "si3, scales [<f16 per [1, 256]>, <si6 per [1, 16]>]", unpackRow<unpackQ3K>},
  {"Q4_K", "ui4, scales [<f16 per [1, 256]>, <ui6 per [1, 32]>],"
           "    offsets [<f16 per [1, 256]>, <ui6 per [1, 32]>]", unpackRow<unpackQ4K>},
  {"Q5_K", "ui5, scales [<f16 per [1, 256]>, <ui6 per [1, 32]>],"
           "    offsets [<f16 per [1, 256]>, <ui6 per [1, 32]>]", unpackRow<unpackQ5K>},
  {"Q6_K", "si6, scales [<f16 per [1, 256]>, <si8 per [1, 16]>]", unpackRow<unpackQ6K>},
  {"IQ4_NL", "ui4, scales [<f16 per [1, 32]>], " IQ4_CODEBOOK, unpackRow<unpackIq4Nl>},
  {"IQ4_XS", "ui4, scales [<f16 per [1, 256]>, <si6 per [1, 32]>], " IQ4_CODEBOOK, unpackRow<unpackIq4Xs>}};
// clang-format on

const StoredFormat &findFormat(const StoredTensor &tensor) {
  const auto *format =
      std::ranges::find(storedFormats, tensor.type.name, &StoredFormat::type);
  if (format == std::end(storedFormats))
    fail("tensor {:?} is stored as {}, which llmc does not import. It imports "
         "{}",
         tensor.name, tensor.type.name,
         llvm::join(llvm::map_range(storedFormats,
                                    [](const StoredFormat &known) {
                                      return llvm::StringRef(known.type);
                                    }),
                    ", "));
  return *format;
}

class StoredReader : public MatrixReader {
public:
  StoredReader(const StoredTensor &tensor, llm::QuantAttr format)
      : tensor(tensor), unpack(findFormat(tensor).unpack) {
    for (llm::FactorAttr factor : format.getFactors())
      factorBytes[factors++] =
          tensor.type.blockElements / factor.getColumns() *
          llvm::divideCeil(factor.getType().getIntOrFloatBitWidth(), 8);
  }

  void read(int64_t row, MatrixRow &result) const override {
    const auto &[name, blockElements, blockBytes] = tensor.type;
    int64_t columns = tensor.shape[1], blocks = columns / blockElements;
    const uint8_t *bytes = &tensor.bytes[row * blocks * blockBytes];
    result.factors.resize(factors);
    if (!unpack) {
      result.codes.assign(bytes, bytes + blocks * blockBytes);
      return;
    }
    result.codes.resize(columns);
    Block first{bytes, static_cast<int>(blockElements), result.codes.data()};
    for (auto [factor, fields] : llvm::enumerate(result.factors)) {
      fields.resize(blocks * factorBytes[factor]);
      first.factors[factor] = fields.data();
    }
    unpack(first, blocks, blockBytes, factorBytes);
  }

private:
  StoredTensor tensor;
  RowUnpacker unpack;
  size_t factors = 0;
  FactorBytes factorBytes{};
};

class TransposedReader : public MatrixReader {
public:
  explicit TransposedReader(const StoredTensor &tensor) : floats(tensor) {}

  void read(int64_t row, MatrixRow &result) const override {
    std::span bytes = floats.getColumn(row);
    result.codes.assign(bytes.begin(), bytes.end());
    result.factors.clear();
  }

private:
  Transposed floats;
};

} // namespace

llm::QuantAttr getStoredFormat(mlir::MLIRContext *context,
                               const StoredTensor &tensor) {
  return mlir::cast<llm::QuantAttr>(mlir::parseAttribute(
      fmt::format("#llm.quant<{}>", findFormat(tensor).description), context));
}

std::unique_ptr<MatrixReader> readStored(mlir::MLIRContext *context,
                                         const StoredTensor &tensor) {
  return std::make_unique<StoredReader>(tensor,
                                        getStoredFormat(context, tensor));
}

std::unique_ptr<MatrixReader> readTransposed(const StoredTensor &tensor) {
  return std::make_unique<TransposedReader>(tensor);
}

} // namespace llmc::compiler
