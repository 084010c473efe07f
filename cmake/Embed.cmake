# ridgeline_embed(<target> <function> <folder> <pattern>...) compiles the matching files into the
# target, behind `std::span<const EmbeddedFile> ridgeline::<function>()`; see base/embedded.h. The
# build runs this same file as a script to write that source.
if(NOT CMAKE_SCRIPT_MODE_FILE)
  function(ridgeline_embed target function folder)
    list(TRANSFORM ARGN PREPEND ${folder}/ OUTPUT_VARIABLE patterns)
    file(GLOB files CONFIGURE_DEPENDS ${patterns})
    add_custom_command(
      OUTPUT ${function}.cpp
      COMMAND ${CMAKE_COMMAND} -DFUNCTION=${function} -DFOLDER=${folder} "-DFILES=${files}"
              -DOUTPUT=${function}.cpp -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      DEPENDS ${files} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      COMMENT "Embedding ${function}"
      VERBATIM)
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
    # ISO C++ promises only 65,536 bytes in a literal.
    set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp PROPERTIES
                                COMPILE_OPTIONS -Wno-overlength-strings)
  endfunction()
  return()
endif()

set(rows "")
foreach(path ${FILES})
  file(RELATIVE_PATH name ${FOLDER} ${path})
  file(SIZE ${path} size)
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND rows "      {\"${name}\", {\"${bytes}\", ${size}}},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"base/embedded.h\"

namespace ridgeline {

std::span<const EmbeddedFile> ${FUNCTION}() {
  static constexpr EmbeddedFile kFiles[] = {
${rows}  };
  return kFiles;
}

}  // namespace ridgeline
")
