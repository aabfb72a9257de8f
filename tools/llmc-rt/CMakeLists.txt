add_executable(llmc-rt Main.cpp)
target_link_libraries(llmc-rt PRIVATE llmc-commands)
install(TARGETS llmc-rt COMPONENT runtime)
add_dependencies(llmc-runtime-parts llmc-rt)
