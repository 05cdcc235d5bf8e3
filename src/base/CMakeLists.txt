gloam_library(base
  SOURCES buffer.cpp encoding.cpp error.cpp file.cpp image_view.cpp module.cpp shape.cpp system.cpp text.cpp
          text_file.cpp thread_pool.cpp whole_file.cpp printable.cpp read_at_most.cpp
          system_failure.cpp written_path.cpp
  USES fmt::fmt ICU::uc Threads::Threads ${CMAKE_DL_LIBS})
