add_executable(kernel_bench kernel_bench.cpp)
target_link_libraries(kernel_bench PRIVATE test_support benchmark::benchmark)
