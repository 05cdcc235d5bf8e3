# Each forward case runs on each back end, unless it has a layer that gloam refuses.
set(refused_layers Gaussian_yolo detection)
list(JOIN refused_layers "|" refused_layers)

file(GLOB cfgs CONFIGURE_DEPENDS forward/*/model.cfg)
foreach(cfg ${cfgs})
  file(STRINGS ${cfg} refused REGEX "^\\[(${refused_layers})\\]")
  if(refused)
    continue()
  endif()
  cmake_path(GET cfg PARENT_PATH folder)
  cmake_path(GET folder FILENAME case)
  foreach(backend cpu reference)
    add_test(NAME conformance/${backend}/${case}
             COMMAND ${GLOAM_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/check.py $<TARGET_FILE:gloam>
                     ${folder} -- --backend ${backend})
  endforeach()
endforeach()
