llmc_unit_test(llmc-compiler-test
  SOURCES LaneMapTest.cpp LayoutTest.cpp OutputFileTest.cpp
  LIBRARIES llmc-artifact llmc-targets)
