# All but gpu/ is ordinary C++, and is built everywhere.
gloam_library(cuda
  SOURCES backend.cpp convolution.cpp edges.cpp gpus.cpp kernels.cpp operands.cpp prepare.cpp
          host/engine.cpp host/platform.cpp
  USES gloam_reference)

if(GLOAM_HAS_CUDA)
  add_subdirectory(gpu)
endif()
