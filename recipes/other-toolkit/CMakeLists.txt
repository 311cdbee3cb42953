cmake_minimum_required(VERSION 3.5)
project(versions CXX)

# The FindCUDA of old projects: it takes the first toolkit that it comes across.
find_package(CUDA REQUIRED)
find_library(CUDNN_LIBRARY cudnn HINTS ${CUDA_TOOLKIT_ROOT_DIR} PATH_SUFFIXES lib64)
message(STATUS "CUDA ${CUDA_VERSION} in ${CUDA_TOOLKIT_ROOT_DIR}, with ${CUDNN_LIBRARY}")

cuda_add_executable(versions versions.cu)
target_link_libraries(versions ${CUDNN_LIBRARY})
