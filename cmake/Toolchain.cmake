# Defaults for a plain `cmake -S . -B build`: the clang and lld that come with
# MLIR 22, ccache, and an optimized build that keeps its assertions.

if(NOT DEFINED ENV{CXX} AND NOT CMAKE_TOOLCHAIN_FILE)
  find_program(CMAKE_C_COMPILER NAMES clang-22 cc)
  find_program(CMAKE_CXX_COMPILER NAMES clang++-22 c++)
endif()
if(CMAKE_CXX_COMPILER MATCHES "clang")
  add_link_options(-fuse-ld=lld)
endif()

find_program(LLMC_CCACHE ccache)
if(LLMC_CCACHE)
  # Without this sloppiness ccache skips every user of a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
      CCACHE_SLOPPINESS=pch_defines,time_macros
      CCACHE_BASEDIR=${CMAKE_CURRENT_SOURCE_DIR} ${LLMC_CCACHE})
endif()

set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type")
set(CMAKE_CXX_FLAGS_RELEASE -O2 CACHE STRING "Flags of a Release build")
