gloam_require(libprotobuf-dev OPTION GLOAM_ONNX PACKAGE Protobuf)
gloam_require(libonnx-dev OPTION GLOAM_ONNX PACKAGE ONNX CONFIG)

add_library(gloam_onnx MODULE serialize.cpp)
add_dependencies(gloam_export gloam_onnx)
target_link_libraries(gloam_onnx PRIVATE gloam_base onnx onnx_proto)
target_compile_definitions(gloam_onnx PRIVATE GLOAM_VERSION="${PROJECT_VERSION}")

set(exports ${PROJECT_SOURCE_DIR}/src/media/module/exports.map)
target_link_options(gloam_onnx PRIVATE LINKER:--version-script=${exports})
set_target_properties(gloam_onnx PROPERTIES OUTPUT_NAME gloam-onnx LINK_DEPENDS ${exports})
install(TARGETS gloam_onnx LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
