set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX)
if(NOT MPI_FOUND)
  message(STATUS "libllmc-mpi is left out: it needs libopenmpi-dev")
  return()
endif()

add_library(llmc-mpi SHARED Api.cpp World.cpp)
target_include_directories(llmc-mpi PUBLIC ../include)
target_link_libraries(llmc-mpi PRIVATE MPI::MPI_CXX Threads::Threads)
set_target_properties(llmc-mpi PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  SOVERSION ${PROJECT_VERSION_MAJOR})

set(header ${PROJECT_SOURCE_DIR}/runtime/include/llmc/mpi.h)
llmc_export_api(llmc-mpi ${header})
add_dependencies(llmc-runtime-parts llmc-mpi)
install(TARGETS llmc-mpi COMPONENT mpi)
install(FILES ${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/llmc COMPONENT mpi)
