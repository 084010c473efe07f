find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOMINSIZE extension/convert.cpp extension/generation.cpp
                    extension/module.cpp extension/solver.cpp)
target_link_libraries(_core PRIVATE ridgeline::ridgeline Python::NumPy)
install(TARGETS _core LIBRARY DESTINATION ridgeline)

# With links to the sources beside the extension, this build folder can be put on PYTHONPATH.
set(package ${CMAKE_CURRENT_BINARY_DIR}/ridgeline)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ridgeline
     ridgeline/*.py ridgeline/*.pyi)
foreach(module ${modules})
  cmake_path(GET module PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/ridgeline/${module} ${package}/${module} SYMBOLIC)
endforeach()
