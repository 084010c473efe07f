# The public headers and the library, as a package for find_package(ridgeline).
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ridgeline)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ridgeline TYPE INCLUDE)
install(TARGETS ridgeline EXPORT targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT targets NAMESPACE ridgeline:: FILE ridgeline-targets.cmake DESTINATION ${package_dir})

set(version_file ${CMAKE_CURRENT_BINARY_DIR}/ridgeline-config-version.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/ridgeline-config.cmake ${version_file}
        DESTINATION ${package_dir})
