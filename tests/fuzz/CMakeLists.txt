add_library(gloam_harnesses STATIC
            cfg_harness.cpp data_harness.cpp exercise.cpp harness.cpp labels_harness.cpp
            onnx_harness.cpp scratch.cpp state_harness.cpp tree_harness.cpp weights_harness.cpp
            ../train/loop/rig.cpp)
target_link_libraries(gloam_harnesses PUBLIC gloam_test_support gloam_loop)
target_compile_options(gloam_harnesses PRIVATE -O0)

gloam_test(fuzz SOURCES replay_test.cpp spelling_test.cpp USES gloam_harnesses)

# Only the `fuzz` preset can link it. It is declared in all, so that clang-tidy sees it.
add_executable(fuzzer EXCLUDE_FROM_ALL fuzzer.cpp)
target_link_libraries(fuzzer PRIVATE gloam_harnesses)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
