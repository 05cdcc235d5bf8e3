gloam_library(base
  SOURCES buffer.cpp cgroups.cpp deep_image.cpp encoding.cpp error.cpp file.cpp growing_output.cpp
          image_view.cpp module.cpp output.cpp path_lock.cpp printable.cpp read_at_most.cpp
          run_files.cpp secrets.cpp shape.cpp shell.cpp system.cpp system_failure.cpp text.cpp
          text_file.cpp thread_pool.cpp written_path.cpp
  USES fmt::fmt ICU::uc Threads::Threads ${CMAKE_DL_LIBS})
