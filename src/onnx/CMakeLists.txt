gloam_library(onnx FOLDERS . reader USES gloam_darknet gloam_runtime nlohmann_json::nlohmann_json)

if(GLOAM_ONNX)
  add_subdirectory(module)
endif()
