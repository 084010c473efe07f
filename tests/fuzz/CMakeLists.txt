# Without libFuzzer they are only compiled, so that they keep up with the library.
foreach(parser npy onnx payload)
  if(RIDGELINE_SANITIZE MATCHES fuzzer)
    add_executable(fuzz_${parser} fuzz_${parser}.cpp)
    target_link_options(fuzz_${parser} PRIVATE -fsanitize=fuzzer)
    target_link_libraries(fuzz_${parser} PRIVATE ridgeline_internal hwy)  # For its assertions.
  else()
    add_library(fuzz_${parser} OBJECT fuzz_${parser}.cpp)
    target_link_libraries(fuzz_${parser} PRIVATE ridgeline_internal)
  endif()
endforeach()
