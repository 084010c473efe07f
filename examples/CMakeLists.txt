add_executable(embed embed.cpp)
target_link_libraries(embed PRIVATE ridgeline::ridgeline)
add_subdirectory(provider)
