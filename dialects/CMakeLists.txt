# llmc_dialect(NAME STEM): the library llmc-NAME-dialect, from NAME/STEM*.
function(llmc_dialect name stem)
  set(source ${name}/${stem}Ops.td)
  set(own ${name}/${stem}Dialect.td)
  set(extensions h cpp)
  set(parts decls defs)
  foreach(extension part IN ZIP_LISTS extensions parts)
    llmc_tablegen(generated ${own} ${name}/Dialect.${extension}.inc
                  -gen-dialect-${part} -dialect=${name})
    llmc_tablegen(generated ${own} ${name}/Enums.${extension}.inc
                  -gen-enum-${part})
    llmc_tablegen(generated ${own} ${name}/Attributes.${extension}.inc
                  -gen-attrdef-${part} -attrdefs-dialect=${name})
    llmc_tablegen(generated ${own} ${name}/Types.${extension}.inc
                  -gen-typedef-${part} -typedefs-dialect=${name})
    llmc_tablegen(generated ${source} ${name}/Ops.${extension}.inc
                  -gen-op-${part})
  endforeach()
  llmc_tablegen(generated ${source} ../docs/${name}.md
                -gen-dialect-doc -dialect=${name})
  llmc_mlir_library(llmc-${name}-dialect ${generated}
                    ${name}/${stem}Dialect.cpp ${name}/${stem}Ops.cpp)
endfunction()

llmc_dialect(llm Llm)
llmc_dialect(kernel Kernel)
llmc_dialect(plan Plan)
target_link_libraries(llmc-kernel-dialect PUBLIC llmc-llm-dialect)
target_link_libraries(llmc-plan-dialect PUBLIC llmc-kernel-dialect)
