gloam_require(libcli11-dev PACKAGE CLI11 CONFIG)
gloam_require(nlohmann-json3-dev PACKAGE nlohmann_json)

add_executable(gloam
  bench.cpp classify.cpp command_line.cpp console.cpp darknet_report.cpp detect.cpp devices.cpp forward.cpp
  image_paths.cpp image_run.cpp info.cpp json.cpp main.cpp model_arguments.cpp npy.cpp
  profiler.cpp random_batch.cpp step.cpp
  classifier.cpp rnn.cpp
  calc_anchors.cpp dataset_run.cpp detector_map.cpp detector_recall.cpp detector_valid.cpp
  result_files.cpp
  partial.cpp stop_signals.cpp training_arguments.cpp training_bar.cpp training_display.cpp
  training_log.cpp detector_train.cpp
  compare.cpp gradcheck.cpp specimen_arguments.cpp trace.cpp visualize.cpp
  export.cpp check.cpp
  command_table.cpp dispatch.cpp completion.cpp file_order.cpp version.cpp
  built_in_sets.cpp classifier_list.cpp label_saver.cpp layer_timer.cpp speed.cpp weights_commands.cpp
  weights_output.cpp wording.cpp
  chart_stream.cpp demo.cpp video_outputs.cpp video_run.cpp video_settings.cpp
  rank_arguments.cpp
  )
target_link_libraries(gloam PRIVATE gloam_api gloam_debug gloam_eval CLI11::CLI11 nlohmann_json::nlohmann_json)
target_link_libraries(gloam PRIVATE gloam_export)
target_sources(gloam PRIVATE init.cpp)
target_link_libraries(gloam PRIVATE gloam_project)
target_compile_definitions(gloam PRIVATE GLOAM_VERSION="${PROJECT_VERSION}")
# CLI11 takes as long to compile as all the rest.
set_source_files_properties(command_line.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(TARGET gloam_video)
  add_dependencies(gloam gloam_video gloam_window gloam_http)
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
    add_custom_command(TARGET gloam POST_BUILD COMMAND gloam completion ${shell} --log ${made})
    install(FILES ${made} RENAME ${name} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder})
  endforeach()
  # Debian's zsh looks in site-functions only under /usr/local.
  if(EXISTS /etc/debian_version)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/completion.zsh RENAME _gloam
            DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
  endif()
endif()
