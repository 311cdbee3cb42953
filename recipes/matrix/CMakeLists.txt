cmake_minimum_required(VERSION 3.20)
project(sum CUDA)
add_executable(sum sum.cu)
install(TARGETS sum)
