# All but gpu/ is ordinary C++, and is built everywhere.
gloam_library(cuda
  SOURCES backend.cpp convolution.cpp edges.cpp gpus.cpp kernels.cpp operands.cpp prepare.cpp
          host/engine.cpp host/platform.cpp reducer.cpp
  USES gloam_reference)
# None of it is hot, and the functors are many.
target_compile_options(gloam_cuda PRIVATE -O1)

if(GLOAM_HAS_CUDA)
  add_subdirectory(gpu)
  add_dependencies(gloam_cuda gloam_cuda_module)
endif()
