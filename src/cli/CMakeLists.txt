gloam_require(libcli11-dev PACKAGE CLI11 CONFIG)
gloam_require(nlohmann-json3-dev PACKAGE nlohmann_json)

add_executable(gloam
  bench.cpp built_in_sets.cpp calc_anchors.cpp chart_stream.cpp check.cpp classifier.cpp
  classifier_list.cpp classify.cpp command_line.cpp command_table.cpp compare.cpp completion.cpp
  console.cpp darknet_report.cpp dataset_run.cpp demo.cpp detect.cpp detector_map.cpp
  detector_recall.cpp detector_train.cpp detector_valid.cpp devices.cpp dispatch.cpp export.cpp
  file_order.cpp forward.cpp gradcheck.cpp image_paths.cpp image_run.cpp info.cpp init.cpp json.cpp
  label_saver.cpp layer_timer.cpp main.cpp model_arguments.cpp npy.cpp partial.cpp profiler.cpp
  random_batch.cpp rank_arguments.cpp result_files.cpp rnn.cpp specimen_arguments.cpp speed.cpp
  step.cpp stop_signals.cpp trace.cpp training_arguments.cpp training_bar.cpp training_display.cpp
  training_log.cpp version.cpp video_outputs.cpp video_run.cpp video_settings.cpp visualize.cpp
  weights_commands.cpp weights_output.cpp wording.cpp)
target_link_libraries(gloam PRIVATE gloam_api gloam_debug gloam_eval gloam_export gloam_project
                                    CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(gloam PRIVATE GLOAM_VERSION="${PROJECT_VERSION}")
# CLI11 takes as long to compile as all the rest.
set_source_files_properties(command_line.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(TARGET gloam_video)
  add_dependencies(gloam gloam_video gloam_capture gloam_window gloam_http)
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
