# Compiles vector routines for one instruction set or extension, `name`, into the object library
# `target`. Highway applies its target to the routines alone, by attribute, so no -m flag can leak
# wide instructions into shared inline code.
function(ridgeline_routines target name highway_target)
  add_library(${target} OBJECT ${ARGN})
  target_compile_definitions(${target} PRIVATE HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES
                                               HWY_BASELINE_TARGETS=HWY_${highway_target}
                                               RIDGELINE_ISA=${name})
  if(name STREQUAL "neon")
    # NEON is always there. This stops Highway from targeting AES too, which some processors lack.
    target_compile_definitions(${target} PRIVATE TOOLCHAIN_MISS_SYS_AUXV_H)
  endif()
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src
                                               ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${target} PRIVATE deps::highway)
endfunction()

# Each entry is a name, Highway's target, and for an extension its folder in cpu/simd.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(RIDGELINE_INSTRUCTION_SETS neon:NEON)
  set(RIDGELINE_EXTENSIONS "")
else()
  set(RIDGELINE_INSTRUCTION_SETS avx512:AVX3 avx2:AVX2 baseline:SSSE3)
  set(RIDGELINE_EXTENSIONS avx512_bf16:AVX3:bf16 avx512_vnni:AVX3:vnni avx_vnni:AVX2:vnni)
endif()
