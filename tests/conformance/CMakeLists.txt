# Each forward case runs on each back end.
file(GLOB cfgs CONFIGURE_DEPENDS forward/*/model.cfg)
foreach(cfg ${cfgs})
  cmake_path(GET cfg PARENT_PATH folder)
  cmake_path(GET folder FILENAME case)
  foreach(backend cpu reference)
    add_test(NAME conformance/${backend}/${case}
             COMMAND ${GLOAM_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/check.py $<TARGET_FILE:gloam>
                     ${folder} -- --backend ${backend})
  endforeach()
endforeach()
