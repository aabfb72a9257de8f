llmc_mlir_library(llmc-targets
  Targets.cpp
  amd/AmdTarget.cpp
  amd/AmdTraits.cpp
  nvidia/NvidiaTarget.cpp
  nvidia/NvidiaTraits.cpp
  nvidia/Ptxas.cpp
  x86/X86Target.cpp
  x86/X86Traits.cpp)
target_link_libraries(llmc-targets PUBLIC llmc-backend)
