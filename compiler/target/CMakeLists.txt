find_package(LLD REQUIRED CONFIG HINTS ${LLMC_LLVM_ROOT})

llmc_mlir_library(llmc-backend
  Backend.cpp Linker.cpp ../support/TemporaryFile.cpp)
target_link_libraries(llmc-backend PUBLIC llmc-codegen llmc-schema lldELF)
