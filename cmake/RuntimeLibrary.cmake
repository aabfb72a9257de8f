# How libllmc and libllmc-text are built from their objects, and installed.

include(GNUInstallDirs)

# Programs and libraries find theirs wherever the installed tree is moved.
# Packages put other projects' libraries in the private folder.
file(RELATIVE_PATH fromPrograms
  ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(CMAKE_INSTALL_RPATH $ORIGIN/${fromPrograms} $ORIGIN/${fromPrograms}/llmc)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# All that is installed but the compiler.
add_custom_target(llmc-runtime-parts)

# Has the shared library TARGET export the functions of the headers that follow,
# and no more.
function(llmc_export_api target)
  if(NOT WIN32)
    target_link_options(${target} PRIVATE
      LINKER:--version-script=${PROJECT_SOURCE_DIR}/runtime/Exports.map
      LINKER:--no-undefined)
    return()
  endif()
  execute_process(COMMAND ${CMAKE_COMMAND} -E cat ${ARGN}
    OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "\nLLMC_API[^(;]+[(]" functions "${text}")
  list(TRANSFORM functions REPLACE ".*(llmc_[a-z0-9_]+)[(]" "\\1")
  list(JOIN functions "\n" functions)
  file(CONFIGURE OUTPUT Exports.def CONTENT "EXPORTS\n${functions}\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/Exports.def)
  # Both MSVC and MinGW look for NAME.lib.
  set_target_properties(${target} PROPERTIES IMPORT_PREFIX "" IMPORT_SUFFIX .lib)
endfunction()

# llmc_runtime_library(TARGET NAME name HEADERS file... DESCRIPTION text
#                      [PARTS target...] NEEDS library...)
#
# Makes TARGET and TARGET-static from TARGET-objects and the static libraries
# PARTS. Users know them as lib<name>, llmc::<name> and llmc::<name>-static.
# NEEDS are the system's libraries that a static link adds.
function(llmc_runtime_library target)
  cmake_parse_arguments(PARSE_ARGV 1 library "" "NAME;DESCRIPTION" "HEADERS;PARTS;NEEDS")
  list(APPEND library_PARTS ${target}-objects)
  set(include ${PROJECT_SOURCE_DIR}/runtime/include)
  list(TRANSFORM library_HEADERS PREPEND ${include}/llmc/)
  target_include_directories(${target}-objects PUBLIC ${include})
  set_target_properties(${library_PARTS} PROPERTIES
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)

  add_library(${target} SHARED)
  target_link_libraries(${target} PRIVATE ${target}-objects)
  llmc_export_api(${target} ${library_HEADERS})
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${library_NAME}
    SOVERSION ${PROJECT_VERSION_MAJOR})
  add_library(llmc::${library_NAME} ALIAS ${target})
  set(variants ${target})

  # An archive for Windows would suit only the compiler that made it.
  if(NOT WIN32)
    list(APPEND library_NEEDS stdc++ m)
    list(TRANSFORM library_PARTS REPLACE ".+" "$<TARGET_OBJECTS:\\0>")
    add_library(${target}-static STATIC ${library_PARTS})
    target_link_libraries(${target}-static INTERFACE ${library_NEEDS})
    set_target_properties(${target}-static PROPERTIES
      EXPORT_NAME ${library_NAME}-static)
    list(APPEND variants ${target}-static)
  endif()

  add_dependencies(llmc-runtime-parts ${variants})
  foreach(variant ${variants})
    set_target_properties(${variant} PROPERTIES OUTPUT_NAME ${library_NAME})
    target_include_directories(${variant} PUBLIC $<BUILD_INTERFACE:${include}>)
  endforeach()
  install(TARGETS ${variants} EXPORT llmc
    RUNTIME COMPONENT runtime
    LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
    ARCHIVE COMPONENT development
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(FILES ${library_HEADERS} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/llmc
    COMPONENT development)

  file(RELATIVE_PATH toHeaders
    ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  list(TRANSFORM library_NEEDS PREPEND -l)
  list(JOIN library_NEEDS " " privateFlags)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/Library.pc.in ${library_NAME}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${library_NAME}.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)
endfunction()
