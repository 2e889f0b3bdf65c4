set(tests "${PROJECT_SOURCE_DIR}/tests")

foreach(name warp_match thread_reduce block_scan radix_sort barrier)
  add_executable(gpu_${name} ${name}.cu)
  target_include_directories(gpu_${name} PRIVATE "${tests}")
  target_link_libraries(gpu_${name} PRIVATE prims reference)
  # So that compute-sanitizer can name source lines.
  target_compile_options(gpu_${name} PRIVATE -lineinfo)
endforeach()
set_target_properties(gpu_barrier PROPERTIES CUDA_ARCHITECTURES 90)

add_test(NAME gpu.warp_match COMMAND gpu_warp_match)
add_test(NAME gpu.thread_reduce COMMAND gpu_thread_reduce)
add_test(NAME gpu.block_scan COMMAND gpu_block_scan "${tests}/data/scan.txt")
add_test(NAME gpu.radix_sort COMMAND "${CMAKE_COMMAND}" "-DTEST=$<TARGET_FILE:gpu_radix_sort>"
                                     -P "${tests}/run_with_seed.cmake")
add_test(NAME gpu.barrier COMMAND gpu_barrier)
set_tests_properties(gpu.barrier PROPERTIES SKIP_RETURN_CODE 77)
