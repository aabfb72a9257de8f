# Checks that LIBRARY is small, links only the C and C++ runtimes, exports only
# the C API, and cannot exit or print.

function(run_tool output)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  set(${output} "${text}" PARENT_SCOPE)
endfunction()

# Fails if any match of PATTERN in TEXT is not ALLOWED, or if there is none.
function(check_matches what text pattern allowed)
  string(REGEX MATCHALL "${pattern}" found "${text}")
  if(NOT found)
    message(SEND_ERROR "found no ${what} in ${LIBRARY}")
  endif()
  list(FILTER found EXCLUDE REGEX "${allowed}")
  if(found)
    message(SEND_ERROR "unexpected ${what}: ${found}")
  endif()
endfunction()

run_tool(ignored ${STRIP} -o stripped.so ${LIBRARY})
file(SIZE stripped.so bytes)
message(STATUS "${bytes} bytes stripped")
if(bytes GREATER_EQUAL 1000000)
  message(SEND_ERROR "${LIBRARY} is over 1 MB")
endif()

run_tool(dynamic ${READELF} -d ${LIBRARY})
check_matches(dependencies "${dynamic}" "Shared library: .[^.]+"
  ": .(libc|libm|libstdc\\+\\+|libgcc_s|ld-linux-x86-64)$")

run_tool(exports ${NM} -D --defined-only ${LIBRARY})
check_matches(exports "${exports}" "[^ ]+\n" "^llmc_")

run_tool(imports ${NM} -D --undefined-only ${LIBRARY})
if(imports MATCHES " (_?exit|abort|f?printf|f?puts|stderr|_ZSt4c(err|out))[@\n]")
  message(SEND_ERROR "${LIBRARY} uses ${CMAKE_MATCH_1}")
endif()
