# llmc-standalone: llmc with LLVM and MLIR linked in, at a fraction of their
# shared libraries' size. The packages and the GPU checks carry it.

# The archives come first among the libraries, so lld takes every symbol from
# them and then drops the shared ones.
add_executable(llmc-standalone EXCLUDE_FROM_ALL $<TARGET_OBJECTS:llmc> OldGlibc.cpp)
file(GLOB archives ${LLVM_LIBRARY_DIR}/libLLVM*.a ${LLVM_LIBRARY_DIR}/libMLIR*.a)
# Debian's LLVM calls Polly, which may be installed after this is configured.
list(APPEND archives -L${LLVM_LIBRARY_DIR} -lPolly -lPollyISL)

# lld's library starts every back end. It may start x86 again in their place.
set(unused ${LLVM_TARGETS_TO_BUILD})
list(REMOVE_ITEM unused AMDGPU NVPTX X86)
foreach(backEnd ${unused})
  list(FILTER archives EXCLUDE REGEX /libLLVM${backEnd})
  foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
    target_link_options(llmc-standalone PRIVATE
      -Wl,--defsym=LLVMInitialize${backEnd}${part}=LLVMInitializeX86${part})
  endforeach()
endforeach()

get_target_property(libraries llmc LINK_LIBRARIES)
target_link_libraries(llmc-standalone PRIVATE ${archives} ${libraries} z zstd)
target_link_options(llmc-standalone PRIVATE
  -s -Wl,--as-needed,--gc-sections,--exclude-libs=ALL)

set_target_properties(llmc-standalone PROPERTIES INSTALL_RPATH_USE_LINK_PATH OFF)
install(TARGETS llmc-standalone COMPONENT standalone EXCLUDE_FROM_ALL)
