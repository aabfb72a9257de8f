find_package(GTest REQUIRED)

# llmc_unit_test(NAME SOURCES... LIBRARIES...): a GoogleTest program for CTest.
function(llmc_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${test_SOURCES})
  target_link_libraries(${name} PRIVATE ${test_LIBRARIES} GTest::gmock_main)
  add_test(NAME ${name} COMMAND ${name})
endfunction()

add_subdirectory(unit/runtime)
add_subdirectory(unit/text)
if(LLMC_BUILD_COMPILER)
  add_subdirectory(unit/compiler)
  add_subdirectory(unit/frontend)
  add_subdirectory(emulator)
  add_subdirectory(lit)
  add_subdirectory(bench)
endif()
