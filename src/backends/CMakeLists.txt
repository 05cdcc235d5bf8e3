gloam_library(backends SOURCES memory.cpp USES gloam_graph)

add_subdirectory(reference)
add_subdirectory(cpu)
add_subdirectory(cuda)
