# Part of gloam's build, and also a project of its own that uses an installed gloam.
cmake_minimum_required(VERSION 3.22)
project(gloam_examples LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(gloam 0.1 REQUIRED)
endif()

add_executable(example_detect detect.cpp)
target_link_libraries(example_detect PRIVATE gloam::gloam)

add_executable(example_detect_c detect.c)
target_link_libraries(example_detect_c PRIVATE gloam::darknet)
