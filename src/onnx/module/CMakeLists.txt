gloam_require(libprotobuf-dev OPTION GLOAM_ONNX PACKAGE Protobuf)
gloam_require(libonnx-dev OPTION GLOAM_ONNX PACKAGE ONNX CONFIG)

gloam_module(onnx SOURCES builder.cpp decoding.cpp export.cpp ops.cpp parse.cpp
  USES gloam_graph onnx onnx_proto)
target_compile_definitions(gloam_onnx_module PRIVATE GLOAM_VERSION="${PROJECT_VERSION}")
add_dependencies(gloam_onnx gloam_onnx_module)
