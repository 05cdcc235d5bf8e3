gloam_sources(sources .)
add_library(gloam_api OBJECT ${sources})
target_link_libraries(gloam_api PUBLIC gloam_check gloam_finetune gloam_onnx gloam_report)

# libgloam.so exports only include/gloam. The program links the same objects, and more of them.
add_library(gloam_shared SHARED)
add_library(gloam::gloam ALIAS gloam_shared)
set_target_properties(gloam_shared PROPERTIES OUTPUT_NAME gloam EXPORT_NAME gloam
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_libraries(gloam_shared PRIVATE gloam_api)
target_link_options(gloam_shared PRIVATE LINKER:--exclude-libs,ALL)
target_compile_features(gloam_shared PUBLIC cxx_std_20)
target_include_directories(gloam_shared PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

install(TARGETS gloam_shared EXPORT gloam-targets)
