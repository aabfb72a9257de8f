// Names and writes the files of --save-temps.

#include "compiler/driver/SaveTemps.h"

#include "compiler/support/Error.h"

#include <llvm/Support/Error.h>
#include <xxhash.h>

using namespace llmc;

void compiler::saveTemps(const std::filesystem::path &folder,
                         const CompiledTarget &target, llvm::StringRef ir) {
  std::error_code failure;
  if (std::filesystem::create_directories(folder, failure); failure)
    fail("cannot make the folder {} for --save-temps: {}", folder.string(),
         failure.message());
  const std::string &first = target.binary.images.front().bytes;
  auto save = [&](llvm::StringRef extension, llvm::StringRef contents) {
    std::string path =
        folder / fmt::format("{}-{:016x}.{}", target.target->description.name,
                             XXH3_64bits(first.data(), first.size()),
                             extension.lower());
    if (llvm::Error error =
            llvm::writeToOutput(path, [&](llvm::raw_ostream &file) {
              file << contents;
              return llvm::Error::success();
            }))
      fail("cannot write {}", llvm::toString(std::move(error)));
  };
  save("ll", ir);
  for (const Image &image : target.binary.images) {
    bool endsInZero = image.kind == schema::ImageKind::Ptx;
    save(schema::EnumNameImageKind(image.kind),
         llvm::StringRef(image.bytes).drop_back(endsInZero));
  }
}
