gloam_require(nlohmann-json3-dev PACKAGE nlohmann_json)

gloam_library(export
  SOURCES builder.cpp decoding.cpp formulas.cpp geometry.cpp metadata.cpp onnx.cpp translate.cpp
          trees.cpp
  USES gloam_runtime gloam_vision nlohmann_json::nlohmann_json)

if(GLOAM_ONNX)
  add_subdirectory(module)
endif()
