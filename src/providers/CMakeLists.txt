# Each file in cpu/simd is compiled once for each instruction set. Highway applies the target to
# the kernels alone, by attribute, so no -m flag can leak wide instructions into shared inline code.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(instruction_sets neon:NEON)
else()
  set(instruction_sets avx512:AVX3 avx2:AVX2 baseline:SSSE3)
endif()
file(GLOB simd_sources CONFIGURE_DEPENDS cpu/simd/*.cpp)
foreach(entry ${instruction_sets})
  string(REPLACE ":" ";" entry ${entry})
  list(POP_FRONT entry name highway_target)
  add_library(simd_${name} OBJECT ${simd_sources})
  target_compile_definitions(simd_${name} PRIVATE HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES
                                                  HWY_BASELINE_TARGETS=HWY_${highway_target}
                                                  RIDGELINE_ISA=${name})
  target_include_directories(simd_${name} PRIVATE .. ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(simd_${name} PRIVATE deps::highway)
  target_sources(ridgeline PRIVATE $<TARGET_OBJECTS:simd_${name}>)
endforeach()

# Everything besides the sources that can change what a kernel does. Warnings cannot.
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
get_directory_property(options COMPILE_OPTIONS)
list(FILTER options EXCLUDE REGEX "^-W")
get_target_property(highway_dir deps::highway INTERFACE_INCLUDE_DIRECTORIES)
file(SHA256 ${highway_dir}/hwy/highway.h highway_hash)
file(CONFIGURE OUTPUT settings.txt CONTENT "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}
${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}} ${options}
${instruction_sets} ${highway_hash}
")

set(script ${PROJECT_SOURCE_DIR}/cmake/ImplementationIds.cmake)
file(GLOB_RECURSE hashed CONFIGURE_DEPENDS ../*.h ../*.cpp ${PROJECT_SOURCE_DIR}/include/*.h)
add_custom_command(
  OUTPUT source_hashes.inc
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DSETTINGS=settings.txt
          -DOUTPUT=source_hashes.inc -P ${script}
  DEPENDS ${hashed} ${script} ${CMAKE_CURRENT_BINARY_DIR}/settings.txt
  COMMENT "Hashing the kernels' sources")
add_custom_target(source_hashes DEPENDS source_hashes.inc)
add_dependencies(ridgeline source_hashes)
target_include_directories(ridgeline PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
