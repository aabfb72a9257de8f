# The tests find it under both drivers' names, before any real one.
add_library(llmc-stand-in SHARED StandIn.cpp)
set_target_properties(llmc-stand-in PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/stand-in)
target_link_options(llmc-stand-in INTERFACE LINKER:--disable-new-dtags)
foreach(name libcuda.so.1 libamdhip64.so.7)
  add_custom_command(TARGET llmc-stand-in POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE_NAME:llmc-stand-in>
            $<TARGET_FILE_DIR:llmc-stand-in>/${name})
endforeach()
target_compile_definitions(llmc-stand-in INTERFACE
  LLMC_KEPT_ARTIFACTS="${PROJECT_SOURCE_DIR}/test/e2e/artifacts")

set(tests
  ArtifactTest.cpp CacheTest.cpp DamageTest.cpp FailureTest.cpp HostTest.cpp
  SamplerTest.cpp ScheduleTest.cpp SessionTest.cpp SplitTest.cpp
  ThreadPoolTest.cpp)
llmc_unit_test(llmc-runtime-test
  SOURCES ${tests} ToyArtifact.cpp
  LIBRARIES llmc-runtime-objects llmc-stand-in)
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  include(Sanitizers.cmake)
endif()

add_test(NAME llmc-runtime-library
  COMMAND ${CMAKE_COMMAND} -DLIBRARY=$<TARGET_FILE:llmc-runtime>
          -DSTRIP=${CMAKE_STRIP} -DREADELF=${CMAKE_READELF} -DNM=${CMAKE_NM}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/CheckLibrary.cmake)
