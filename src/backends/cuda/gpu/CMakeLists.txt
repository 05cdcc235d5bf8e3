add_library(gloam_cuda_module MODULE cublas.cpp cudnn.cpp engine_finder.cpp launch.cu module.cpp
                                     queue.cpp status.cpp trial.cpp)
target_include_directories(gloam_cuda_module SYSTEM PRIVATE ${CUDNN_INCLUDE_DIR}
                                                            ${CUDNN_FRONTEND_INCLUDE_DIR})
target_compile_definitions(gloam_cuda_module PRIVATE CUDNN_FRONTEND_SKIP_JSON_LIB)
set_source_files_properties(launch.cu PROPERTIES COMPILE_OPTIONS --expt-relaxed-constexpr)
target_link_libraries(gloam_cuda_module PRIVATE gloam_base ${CUDNN_LIBRARY} ${CUBLAS_LIBRARY}
                                                ${NVRTC_LIBRARY})
# Nothing in it is hot, and optimising cuDNN's headers would double the time to compile them.
set_source_files_properties(cudnn.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(gloam_cuda_module PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
set_target_properties(gloam_cuda_module PROPERTIES OUTPUT_NAME gloam-cuda LINK_DEPENDS ${exports})

install(TARGETS gloam_cuda_module LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
