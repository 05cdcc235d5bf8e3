gloam_require("libgtest-dev libgmock-dev" OPTION GLOAM_TESTS PACKAGE GTest)
# The system's Python has the system's NumPy and pytest; one earlier on the PATH may not.
gloam_require(python3 OPTION GLOAM_TESTS PROGRAM GLOAM_PYTHON python3 HINTS /usr/bin)
include(GoogleTest)

add_library(gloam_test_support STATIC support/files.cpp support/models.cpp support/tensors.cpp)
target_include_directories(gloam_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(gloam_test_support PUBLIC gloam_darknet gloam_reference GTest::gmock GTest::gtest_main)
# Nothing refers to this, so the linker would drop it from a static library.
add_library(gloam_test_offline OBJECT support/offline.cpp)
target_link_libraries(gloam_test_offline PRIVATE GTest::gtest)

# gloam_test(NAME SOURCES file... USES target...) declares a GoogleTest program. Tests run in the
# source folder, so that the default of GLOAM_SHARED, ../shared, means the same for all of them.
function(gloam_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;USES" ${ARGN})
  add_executable(${name}_test ${arg_SOURCES})
  # Optimising the tests themselves would only slow the build.
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE gloam_test_support gloam_test_offline ${arg_USES})
  gtest_discover_tests(${name}_test TEST_PREFIX ${name}/ WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                       DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
endfunction()

file(GLOB_RECURSE python_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
if(NOT GLOAM_PYTHON_PACKAGE)
  list(FILTER python_tests EXCLUDE REGEX ^frontends/python/)
endif()
foreach(file ${python_tests})
  add_test(NAME ${file} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
           COMMAND ${GLOAM_PYTHON} -B -m pytest -q -p no:cacheprovider tests/${file})
  set_tests_properties(${file} PROPERTIES ENVIRONMENT GLOAM=$<TARGET_FILE:gloam>
                       SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in")
endforeach()

foreach(folder support/opencv core/base core/graph core/backends core/backends/cuda core/runtime
               darknet darknet/layers onnx media engine train/trainer train/data train/losses train/score
               train/checkpoint train/loop tools/debug tools/explain tools/project tools/report frontends
               frontends/api frontends/capi frontends/user_files conformance fuzz)
  add_subdirectory(${folder})
endforeach()
