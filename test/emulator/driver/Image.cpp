// Reads what an image needs from its own headers.

#include "test/emulator/driver/Image.h"

#include "test/emulator/Stop.h"

#include <llvm/Object/ELFObjectFile.h>

using namespace llvm;
namespace fs = std::filesystem;

namespace llmc::emulator {
namespace {

unsigned capabilityOf(const Card &card) { return 10 * card.major + card.minor; }

/// The number in the directive, with any full stop dropped; 0 if there is none.
unsigned ptxDirective(StringRef text, StringRef directive) {
  unsigned major = 0, minor = 0;
  text = text.split(directive).second;
  text.consumeInteger(10, major);
  if (text.consume_front(".") && !text.consumeInteger(10, minor))
    return 10 * major + minor;
  return major;
}

Result checkPtx(StringRef text, const Card &card, NvidiaRelease driver) {
  unsigned version = ptxDirective(text, ".version ");
  unsigned target = ptxDirective(text, ".target sm_");
  if (version == 0 || target == 0)
    return Result::InvalidImage;
  if (version > driver.ptx)
    return Result::UnsupportedPtxVersion;
  return target <= capabilityOf(card) ? Result::Success : Result::InvalidPtx;
}

/// The CUDA release in the note that `ptxas` 13 writes; 0 if there is none.
unsigned toolkitInNotes(const object::ELF64LEObjectFile &file) {
  // The note's header, "NVIDIA Corp", its version and the architecture.
  constexpr size_t offset = 12 + 12 + 2 + 2;
  for (const object::SectionRef &section : file.sections()) {
    if (expectedToOptional(section.getName()) != ".note.nv.cuinfo")
      continue;
    StringRef note = expectedToOptional(section.getContents()).value_or("");
    if (note.size() >= offset + 2)
      return support::endian::read16le(note.data() + offset);
  }
  return 0;
}

Result checkCubin(const object::ELF64LEObjectFile &file, const Card &card,
                  NvidiaRelease driver) {
  const auto &header = file.getELFFile().getHeader();
  bool isOld = header.e_ident[ELF::EI_ABIVERSION] == ELF::ELFABIVERSION_CUDA_V1;
  unsigned toolkit = isOld ? header.e_version : toolkitInNotes(file);
  unsigned target =
      header.e_flags >> (isOld ? 0 : ELF::EF_CUDA_SM_OFFSET) & ELF::EF_CUDA_SM;
  // A driver takes the cubins of every toolkit of its major release.
  if (toolkit == 0 || toolkit / 10 > driver.cuda / 10)
    return Result::InvalidImage;
  bool runs = target / 10 == card.major && target % 10 <= card.minor;
  return runs ? Result::Success : Result::NoBinaryForGpu;
}

Result checkCodeObject(const object::ELF64LEObjectFile &file, const Card &card,
                       std::pair<unsigned, unsigned> hip) {
  const auto &header = file.getELFFile().getHeader();
  bool isNew =
      header.e_ident[ELF::EI_ABIVERSION] > ELF::ELFABIVERSION_AMDGPU_HSA_V5;
  if (header.e_type != ELF::ET_DYN || (isNew && hip < std::pair(6U, 3U)))
    return Result::InvalidImage;
  bool knowsCard = card.major < 11 || hip > std::pair(5U, 2U);
  return knowsCard && file.tryGetCPUName() == StringRef(card.target)
             ? Result::Success
             : Result::NoBinaryForGpu;
}

bool isElf(StringRef bytes) { return bytes.starts_with(ELF::ElfMagic); }

} // namespace

Image::Image(const void *data) {
  const auto *text = static_cast<const char *>(data);
  if (!isElf(text)) {
    bytes = text;
    return;
  }
  // Linkers put one of the two tables last.
  ELF::Elf64_Ehdr header;
  std::memcpy(&header, data, sizeof header);
  bytes = {text,
           std::max(header.e_shoff + header.e_shnum * sizeof(ELF::Elf64_Shdr),
                    header.e_phoff + header.e_phnum * sizeof(ELF::Elf64_Phdr))};
}

Result Image::check(const Card &card, const Options &options) const {
  bool isNvidia = card.vendor == Vendor::Nvidia;
  if (!isElf(bytes))
    return isNvidia ? checkPtx(bytes, card, options.nvidiaRelease())
                    : Result::InvalidImage;
  auto file = expectedToOptional(
      object::ELF64LEObjectFile::create(MemoryBufferRef(bytes, "image")));
  if (!file || file->getELFFile().getHeader().e_machine !=
                   (isNvidia ? ELF::EM_CUDA : ELF::EM_AMDGPU))
    return Result::InvalidImage;
  return isNvidia ? checkCubin(*file, card, options.nvidiaRelease())
                  : checkCodeObject(*file, card,
                                    {options.hipMajor, options.hipMinor});
}

fs::path Image::findFile(const fs::path &directory) const {
  std::error_code error;
  for (const auto &entry : fs::recursive_directory_iterator(directory, error)) {
    if (entry.file_size(error) != bytes.size())
      continue;
    auto file = MemoryBuffer::getFile(entry.path().string());
    if (file && (*file)->getBuffer() == StringRef(bytes))
      return entry.path();
  }
  stop("the loaded image is not under '{}'; compile with --save-temps DIR and "
       "pass --ir DIR",
       directory.string());
}

} // namespace llmc::emulator
