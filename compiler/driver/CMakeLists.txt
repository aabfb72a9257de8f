llmc_mlir_library(llmc-driver
  Balancer.cpp
  Cards.cpp
  Compile.cpp
  Fit.cpp
  Fitter.cpp
  Lower.cpp
  MemoryPlan.cpp
  ModelInfo.cpp
  Products.cpp
  Remedies.cpp
  SaveTemps.cpp
  Sizes.cpp
  Weighing.cpp)
target_link_libraries(llmc-driver PUBLIC
  llmc-artifact llmc-backend llmc-frontend llmc-hub llmc-passes)
