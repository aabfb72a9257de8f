find_program(LLMC_FLATC flatc REQUIRED)

file(GLOB schemas CONFIGURE_DEPENDS *.fbs)
foreach(schema ${schemas})
  cmake_path(GET schema STEM name)
  set(header ${CMAKE_CURRENT_BINARY_DIR}/${name}_generated.h)
  add_custom_command(OUTPUT ${header}
    COMMAND ${LLMC_FLATC} --cpp --cpp-std c++17 --scoped-enums --gen-object-api
            -o ${CMAKE_CURRENT_BINARY_DIR} ${schema}
    DEPENDS ${schema})
  list(APPEND headers ${header})
endforeach()

add_custom_target(llmc-schema-headers DEPENDS ${headers})
add_library(llmc-schema INTERFACE)
add_dependencies(llmc-schema llmc-schema-headers)
