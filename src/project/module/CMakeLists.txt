gloam_require(libyaml-cpp-dev OPTION GLOAM_MARKUP PACKAGE yaml-cpp CONFIG)
gloam_require(libpugixml-dev OPTION GLOAM_MARKUP PACKAGE pugixml CONFIG)

add_library(gloam_markup MODULE markup_module.cpp)
add_dependencies(gloam_project gloam_markup)
# yaml-cpp's target has a namespace from version 0.8 on.
target_link_libraries(gloam_markup PRIVATE gloam_base pugixml::pugixml
                      $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)

set(exports ${PROJECT_SOURCE_DIR}/src/media/module/exports.map)
target_link_options(gloam_markup PRIVATE LINKER:--version-script=${exports})
set_target_properties(gloam_markup PROPERTIES OUTPUT_NAME gloam-markup LINK_DEPENDS ${exports})
install(TARGETS gloam_markup LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
