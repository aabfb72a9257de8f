llmc_unit_test(llmc-runtime-test
  SOURCES ArtifactTest.cpp CacheTest.cpp SamplerTest.cpp
          ScheduleTest.cpp SessionTest.cpp SplitTest.cpp ThreadPoolTest.cpp
          ToyArtifact.cpp
  LIBRARIES llmc-runtime-objects)

add_test(NAME llmc-runtime-library
  COMMAND ${CMAKE_COMMAND} -DLIBRARY=$<TARGET_FILE:llmc-runtime>
          -DSTRIP=${CMAKE_STRIP} -DREADELF=${CMAKE_READELF} -DNM=${CMAKE_NM}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/CheckLibrary.cmake)
