gloam_require(libopenmpi-dev OPTION GLOAM_MPI PKG_CONFIG OPENMPI ompi-c)

add_library(gloam_mpi_module MODULE mpi_link.cpp)
target_compile_definitions(gloam_mpi_module PRIVATE OMPI_SKIP_MPICXX)
target_link_libraries(gloam_mpi_module PRIVATE gloam_base PkgConfig::OPENMPI)

set(exports ${PROJECT_SOURCE_DIR}/src/media/module/exports.map)
target_link_options(gloam_mpi_module PRIVATE LINKER:--version-script=${exports})
set_target_properties(gloam_mpi_module PROPERTIES OUTPUT_NAME gloam-mpi LINK_DEPENDS ${exports})
install(TARGETS gloam_mpi_module LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
