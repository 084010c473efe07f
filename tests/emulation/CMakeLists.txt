# The extensions' routines once more, on emulated instructions. A program that links `emulation`
# has these objects in place of the library's own, and so runs the same drivers on any AVX2 host.
include(${PROJECT_SOURCE_DIR}/cmake/Routines.cmake)
add_library(emulated_extensions OBJECT extensions.cpp)
target_link_libraries(emulated_extensions PRIVATE ridgeline_internal)
add_library(emulation INTERFACE)
target_sources(emulation INTERFACE $<TARGET_OBJECTS:emulated_extensions>)
foreach(entry ${RIDGELINE_EXTENSIONS})
  string(REPLACE ":" ";" entry ${entry})
  list(POP_FRONT entry name highway_target folder)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/providers/cpu/simd/${folder}/*.cpp)
  if(sources)
    ridgeline_routines(emulated_${name} ${name} AVX2 ${sources})
    target_include_directories(emulated_${name} BEFORE PRIVATE .)
    target_sources(emulation INTERFACE $<TARGET_OBJECTS:emulated_${name}>)
  endif()
endforeach()

# The kernels' tests and the command, from the objects that their ordinary builds compiled.
add_executable(emulated_test $<TARGET_OBJECTS:providers_test>)
target_link_libraries(emulated_test PRIVATE emulation test_support)
set_target_properties(emulated_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(cpp_tests emulated_test)
add_test(NAME emulated COMMAND emulated_test --gtest_brief=1 --gtest_filter=ExtensionKernels.*)
set_tests_properties(emulated PROPERTIES
                     ENVIRONMENT RIDGELINE_CACHE=${PROJECT_BINARY_DIR}/tests/cache)

add_executable(ridgeline_emulated $<TARGET_OBJECTS:ridgeline_cli>)
target_link_libraries(ridgeline_emulated PRIVATE emulation ridgeline_internal)
set_target_properties(ridgeline_emulated PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                    ${PROJECT_BINARY_DIR}/tests)
