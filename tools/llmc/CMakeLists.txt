add_executable(llmc
  Flags.cpp Machine.cpp Main.cpp Plan.cpp ScheduleTable.cpp Tune.cpp)
target_link_libraries(llmc PRIVATE
  llmc-commands llmc-driver llmc-footprint llmc-runtime llmc-targets)
install(TARGETS llmc COMPONENT compiler)

include(${PROJECT_SOURCE_DIR}/cmake/Standalone.cmake)
