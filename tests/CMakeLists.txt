find_package(GTest REQUIRED)
include(GoogleTest)

add_library(gloam_test_support STATIC support/files.cpp)
target_include_directories(gloam_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(gloam_test_support PUBLIC gloam_base GTest::gmock GTest::gtest_main)

# gloam_test(NAME SOURCES file... USES target...) declares a GoogleTest program. Tests run in the
# source folder, so that the default of GLOAM_SHARED, ../shared, means the same for all of them.
function(gloam_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;USES" ${ARGN})
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE gloam_test_support ${arg_USES})
  gtest_discover_tests(${name}_test TEST_PREFIX ${name}/ WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                       DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
endfunction()

foreach(folder media)
  add_subdirectory(${folder})
endforeach()
