add_executable(llmc-opt Main.cpp)
target_link_libraries(llmc-opt PRIVATE llmc-passes llmc-targets)
target_precompile_headers(llmc-opt REUSE_FROM llmc-mlir)
# The precompiled header was made for a library.
set_target_properties(llmc-opt PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_compile_options(llmc-opt PRIVATE -fPIC)
