cmake_minimum_required(VERSION 3.22)
project(prims LANGUAGES CXX)

option(PRIMS_HOST "Build the tests that run on the host" ON)
option(PRIMS_CUDA "Build the tests that need nvcc and a GPU" OFF)
set(CMAKE_CXX_STANDARD 17 CACHE STRING "The C++ standard")

add_library(prims INTERFACE)
target_include_directories(prims INTERFACE include)

# The slow and obvious versions that the tests compare with.
add_library(reference SHARED reference/reference.cpp)
target_include_directories(reference PUBLIC reference)

enable_testing()
if(PRIMS_HOST)
  add_subdirectory(tests/host)
endif()
if(PRIMS_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES 75-virtual 90-real)
  endif()
  set(CMAKE_CUDA_STANDARD ${CMAKE_CXX_STANDARD})
  enable_language(CUDA)
  add_subdirectory(tests/gpu)
endif()
