# Parsing the standard library is a third of most files' compile time, so it is done once.
function(ridgeline_precompile target scope)
  target_precompile_headers(
    ${target} PRIVATE <algorithm> <array> <atomic> <chrono> <cmath> <cstring> <deque> <filesystem>
    <functional> <map> <memory> <mutex> <numeric> <optional> <set> <span> <string> <unordered_map>
    <unordered_set> <variant> <vector> <fmt/core.h> ${ARGN})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_compile_options(${target} ${scope} -fpch-preprocess)  # Lets ccache see the header.
  endif()
endfunction()
