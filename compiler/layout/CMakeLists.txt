llmc_mlir_library(llmc-layout ValueLayout.cpp WeightLayout.cpp)
target_link_libraries(llmc-layout PUBLIC llmc-kernel-dialect)
