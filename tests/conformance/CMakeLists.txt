# Each case runs on each back end.
file(GLOB cfgs CONFIGURE_DEPENDS forward/*/model.cfg train/*/model.cfg)
foreach(cfg ${cfgs})
  cmake_path(GET cfg PARENT_PATH folder)
  file(RELATIVE_PATH case ${CMAKE_CURRENT_SOURCE_DIR} ${folder})
  foreach(backend cpu reference cuda-host)
    add_test(NAME conformance/${backend}/${case}
             COMMAND ${GLOAM_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/check.py $<TARGET_FILE:gloam>
                     ${folder} -- --backend ${backend})
  endforeach()
endforeach()
