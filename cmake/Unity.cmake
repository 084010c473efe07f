# With RIDGELINE_UNITY, the sources of a folder are one translation unit, which compiles three times
# faster than its files do. The checking builds use it; the edit-and-test loop is better without.
function(ridgeline_unity target)
  if(NOT RIDGELINE_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source ${ARGN})
    # A file that sets the compiler's target or a library's macros would do so for its neighbours.
    file(STRINGS ${source} settings REGEX "^#(pragma (GCC|clang)|define XXH)")
    if(NOT settings)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
      string(MAKE_C_IDENTIFIER ${folder} group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()
