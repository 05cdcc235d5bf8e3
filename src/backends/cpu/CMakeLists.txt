gloam_require(libhwy-dev PACKAGE hwy CONFIG)

# Only the inner loops see Highway. Each file there is compiled once for every instruction set.
gloam_library(simd
  SOURCES simd/bits.cpp simd/depthwise.cpp simd/gemm.cpp simd/gradients.cpp simd/lines.cpp
          simd/matrices.cpp simd/norms.cpp simd/pixelwise.cpp simd/pools.cpp simd/sums.cpp
          simd/target.cpp simd/winograd.cpp
  USES gloam_graph)
target_link_libraries(gloam_simd PRIVATE hwy::hwy)
target_compile_options(gloam_simd PRIVATE -ffp-contract=fast -Wno-pedantic)
set_target_properties(gloam_simd PROPERTIES UNITY_BUILD OFF)

gloam_library(cpu
  SOURCES backend.cpp batch_norm.cpp constants.cpp convolution.cpp depthwise_convolution.cpp
          depthwise_filter_gradient.cpp direct_convolution.cpp direct_filter_gradient.cpp
          elementwise.cpp epilogue.cpp filter_gradient.cpp movement.cpp packing.cpp padding.cpp
          panels.cpp peak.cpp pooling.cpp resize.cpp shares.cpp sums.cpp
          transposed_convolution.cpp unpacked_convolution.cpp winograd_convolution.cpp
          winograd_filter_gradient.cpp xnor_convolution.cpp
  USES gloam_simd gloam_reference)
