# Defines ridgeline::ridgeline. It is a static library, so what it links with must be installed too.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(fmt 9)
find_library(ridgeline_cpuinfo cpuinfo REQUIRED)

include(${CMAKE_CURRENT_LIST_DIR}/ridgeline-targets.cmake)
set_property(TARGET ridgeline::ridgeline APPEND PROPERTY INTERFACE_LINK_LIBRARIES
             ${ridgeline_cpuinfo})
