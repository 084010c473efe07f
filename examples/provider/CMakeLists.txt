# A project of its own, built against an installed Ridgeline:
#   cmake --install build/release --prefix /some/prefix
#   cmake -S examples/provider -B build/provider -DCMAKE_PREFIX_PATH=/some/prefix
#   cmake --build build/provider
cmake_minimum_required(VERSION 3.25)
project(polynomial LANGUAGES CXX)

if(NOT TARGET ridgeline::ridgeline)
  find_package(ridgeline REQUIRED)
endif()

add_executable(polynomial polynomial.cpp)
target_link_libraries(polynomial PRIVATE ridgeline::ridgeline)
