# Finds MLIR and defines how the compiler's libraries are built.

set(LLMC_LLVM_ROOT /usr/lib/llvm-22 CACHE PATH "Where LLVM and MLIR 22 are")
find_package(LLVM 22.1 REQUIRED CONFIG HINTS ${LLMC_LLVM_ROOT})
find_package(MLIR REQUIRED CONFIG HINTS ${LLMC_LLVM_ROOT})
find_package(fmt REQUIRED)
find_program(LLMC_TABLEGEN mlir-tblgen HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)

# Parsing MLIR's headers takes longer than compiling most files that use them.
add_library(llmc-mlir STATIC ${PROJECT_SOURCE_DIR}/compiler/support/Error.cpp)
target_include_directories(llmc-mlir SYSTEM PUBLIC ${LLVM_INCLUDE_DIRS})
target_link_libraries(llmc-mlir PUBLIC MLIR LLVM fmt::fmt)
target_compile_options(llmc-mlir PUBLIC
  "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
target_precompile_headers(llmc-mlir PRIVATE
  <fmt/format.h>
  <llvm/ADT/TypeSwitch.h>
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/LLVMIR/LLVMDialect.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Vector/IR/VectorOps.h>
  <mlir/IR/BuiltinOps.h>
  <mlir/IR/DialectImplementation.h>
  <mlir/Pass/Pass.h>
  <mlir/Pass/PassManager.h>)

# llmc_mlir_library(NAME SOURCE...): a static library that includes MLIR.
function(llmc_mlir_library name)
  add_library(${name} STATIC ${ARGN})
  target_link_libraries(${name} PUBLIC llmc-mlir)
  target_precompile_headers(${name} REUSE_FROM llmc-mlir)
endfunction()

# llmc_tablegen(LIST SOURCE OUTPUT FLAG...): adds a generated file to LIST.
function(llmc_tablegen list source output)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${output})
  cmake_path(GET path PARENT_PATH directory)
  file(MAKE_DIRECTORY ${directory})
  add_custom_command(OUTPUT ${path}
    COMMAND ${LLMC_TABLEGEN} ${ARGN} ${CMAKE_CURRENT_SOURCE_DIR}/${source}
            -I ${PROJECT_SOURCE_DIR} -I ${LLVM_INCLUDE_DIR}
            --write-if-changed -o ${path} -d ${path}.d
    DEPENDS ${source} DEPFILE ${path}.d)
  set(${list} ${${list}} ${path} PARENT_SCOPE)
endfunction()
