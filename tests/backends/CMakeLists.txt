gloam_test(backends SOURCES cpu_kernels_test.cpp reference_test.cpp USES gloam_cpu)
