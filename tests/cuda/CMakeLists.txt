gloam_test(cuda SOURCES convolution_test.cpp functors_test.cpp harness.cpp plan_test.cpp
           USES gloam_train)
if(GLOAM_HAS_CUDA)
  add_dependencies(cuda_test gloam_cuda_module)
endif()
