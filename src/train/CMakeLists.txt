add_subdirectory(losses)
