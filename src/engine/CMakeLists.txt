gloam_library(engine FOLDERS . video USES gloam_darknet gloam_media gloam_onnx gloam_runtime)
gloam_embed(gloam_engine catalogue.json)

# SHA-256 is not in the module, so that a cached model is checked without libcurl.
gloam_require(libmd-dev HEADER LIBMD_INCLUDE_DIR sha2.h)
gloam_require(libmd-dev LIBRARY LIBMD_LIBRARY md)
target_include_directories(gloam_engine SYSTEM PRIVATE ${LIBMD_INCLUDE_DIR})
target_link_libraries(gloam_engine PRIVATE ${LIBMD_LIBRARY})
if(GLOAM_DOWNLOAD)
  add_subdirectory(module)
endif()
