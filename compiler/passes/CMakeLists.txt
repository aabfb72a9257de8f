llmc_mlir_library(llmc-passes
  ChooseLayouts.cpp
  ChooseSchedules.cpp
  FuseEpilogues.cpp
  FusePrologues.cpp
  Heads.cpp
  LowerOps.cpp
  OutlineKernels.cpp
  PairRope.cpp
  Pipeline.cpp
  PlaceBuffers.cpp
  QuantizeWeights.cpp
  SelectRows.cpp
  Specialize.cpp
  VerifyMemory.cpp)
target_link_libraries(llmc-passes PUBLIC llmc-layout llmc-plan-dialect)
