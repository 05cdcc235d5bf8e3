# As Darknet's own, libdarknet.so is one file with no version in its name.
add_library(gloam_capi SHARED abi.cpp boundary.cpp csharp.cpp detections.cpp images.cpp metadata.cpp
                              network.cpp planar.cpp prediction.cpp suppression.cpp)
add_library(gloam::darknet ALIAS gloam_capi)
target_link_libraries(gloam_capi PRIVATE gloam_vision gloam_media)
target_compile_definitions(gloam_capi PRIVATE GLOAM_VERSION="${PROJECT_VERSION}")
target_include_directories(gloam_capi INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/gloam/darknet>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/gloam/darknet>)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(gloam_capi PRIVATE LINKER:--version-script=${exports} LINKER:--exclude-libs,ALL)
set_target_properties(gloam_capi PROPERTIES OUTPUT_NAME darknet EXPORT_NAME darknet
                      CXX_VISIBILITY_PRESET default LINK_DEPENDS ${exports})

install(TARGETS gloam_capi EXPORT gloam-targets)

# People copy this one file to where darknet.py lies, so it also looks for the modules in the build
# folder. Once installed, it must not.
set_property(TARGET gloam_capi APPEND PROPERTY INSTALL_RPATH ${PROJECT_BINARY_DIR})
string(REPLACE ";" ":" installed_path "${CMAKE_INSTALL_RPATH}")
install(CODE "
  cmake_path(APPEND CMAKE_INSTALL_PREFIX [[${CMAKE_INSTALL_LIBDIR}]] libdarknet.so
             OUTPUT_VARIABLE library)
  file(RPATH_CHANGE FILE \"\$ENV{DESTDIR}\${library}\"
       OLD_RPATH [[${installed_path}:${PROJECT_BINARY_DIR}]] NEW_RPATH [[${installed_path}]])")
