llmc_mlir_library(llmc-artifact
  Costs.cpp OutputFile.cpp Packer.cpp Plans.cpp Program.cpp RandomWeights.cpp Writer.cpp)
target_link_libraries(llmc-artifact PUBLIC
  llmc-layout llmc-output-file llmc-plan-dialect llmc-schema xxhash)
