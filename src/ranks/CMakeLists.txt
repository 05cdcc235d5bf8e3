gloam_library(ranks
  SOURCES agreement.cpp group.cpp launch.cpp sockets.cpp sums.cpp
  USES gloam_base)

if(GLOAM_MPI)
  add_subdirectory(module)
  add_dependencies(gloam_ranks gloam_mpi_module)
endif()
