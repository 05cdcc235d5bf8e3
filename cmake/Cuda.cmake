# Sets GLOAM_HAS_CUDA if the CUDA module can be built here, and says what is missing if nvcc is not.

find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(NOT GLOAM_CUDA OR NOT CMAKE_CUDA_COMPILER)
  return()
endif()
execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE nvcc_version)
if(nvcc_version MATCHES "release ([0-9]+)" AND CMAKE_MATCH_1 LESS 12)
  message(WARNING "Building without CUDA, because C++20 needs nvcc 12")
  return()
endif()

# Code for a major version runs on its later minor ones, and the PTX on any other GPU from Turing on.
execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known_gpus)
set(architectures 75)
foreach(later 80 90 100 120)
  if(known_gpus MATCHES "sm_${later}\n")
    list(APPEND architectures ${later}-real)
  endif()
endforeach()
set(CMAKE_CUDA_ARCHITECTURES ${architectures} CACHE STRING "The GPUs to compile for")
enable_language(CUDA)
# CMake knows this itself only from 3.25.2.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_EXTENSIONS OFF)

set(toolkit ${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT})
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${toolkit}/include)
find_library(CUDNN_LIBRARY cudnn HINTS ${toolkit}/lib64)
find_library(CUBLAS_LIBRARY cublas HINTS ${toolkit}/lib64)
find_library(NVRTC_LIBRARY nvrtc HINTS ${toolkit}/lib64)
find_path(CUDNN_FRONTEND_INCLUDE_DIR cudnn_frontend.h
          HINTS $ENV{XDG_CACHE_HOME} $ENV{HOME}/.cache PATH_SUFFIXES gloam/cudnn-frontend/include)
foreach(part CUDNN_INCLUDE_DIR CUDNN_LIBRARY CUBLAS_LIBRARY NVRTC_LIBRARY CUDNN_FRONTEND_INCLUDE_DIR)
  if(NOT ${part})
    message(WARNING "Building without CUDA, because ${part} was not found: see docs/gpu.md")
    return()
  endif()
endforeach()

list(APPEND CUDNN_INCLUDE_DIR ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
set(GLOAM_HAS_CUDA ON)
