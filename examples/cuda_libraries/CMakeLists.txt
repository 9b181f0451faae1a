cmake_minimum_required(VERSION 3.24)
project(cuda_libraries CXX CUDA)
find_package(CUDAToolkit REQUIRED)

set(CMAKE_CUDA_SEPARABLE_COMPILATION ON)
add_library(square STATIC square.cu)
add_library(fill STATIC fill.cu)
target_link_libraries(fill square)

add_executable(sums sums.cc)
target_link_libraries(sums fill CUDA::cublas CUDA::cusparse CUDA::cudart)
