add_executable(llmc-example-generate generate.c)
target_link_libraries(llmc-example-generate PRIVATE llmc-runtime llmc-text)
set_target_properties(llmc-example-generate PROPERTIES
  C_STANDARD 99
  C_EXTENSIONS OFF)
