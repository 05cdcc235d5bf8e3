gloam_require(libcli11-dev PACKAGE CLI11 CONFIG)

gloam_sources(sources . darknet)
add_executable(gloam ${sources})
target_link_libraries(gloam PRIVATE gloam_api gloam_check gloam_explain gloam_labelling gloam_onnx
                                    gloam_report CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(gloam PRIVATE GLOAM_VERSION="${PROJECT_VERSION}")
# CLI11 takes as long to compile as all the rest.
set_source_files_properties(command_line.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(TARGET gloam_video_module)
  add_dependencies(gloam gloam_video_module gloam_http_module)
endif()
if(TARGET gloam_window_module)
  add_dependencies(gloam gloam_capture_module gloam_window_module)
endif()
install(TARGETS gloam)

# For scripts that call Darknet by its name.
add_custom_command(TARGET gloam POST_BUILD WORKING_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
                   COMMAND ${CMAKE_COMMAND} -E create_symlink gloam darknet)

# The program writes its own completion scripts, so it must be able to run here.
if(NOT CMAKE_CROSSCOMPILING)
  set(shells bash zsh fish)
  set(scripts bash-completion/completions/gloam zsh/site-functions/_gloam
              fish/vendor_completions.d/gloam.fish)
  foreach(shell script IN ZIP_LISTS shells scripts)
    cmake_path(GET script PARENT_PATH folder)
    cmake_path(GET script FILENAME name)
    set(made ${CMAKE_CURRENT_BINARY_DIR}/completion.${shell})
    add_custom_command(TARGET gloam POST_BUILD COMMAND gloam completion ${shell} > ${made})
    install(FILES ${made} RENAME ${name} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder})
  endforeach()
endif()
