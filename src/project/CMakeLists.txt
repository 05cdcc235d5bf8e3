gloam_library(project
  SOURCES adapt.cpp cfg_editor.cpp class_list.cpp coco_layout.cpp data_yaml.cpp drawn_boxes.cpp
          folder_layout.cpp inventory.cpp label_layout.cpp layouts.cpp markup.cpp parts.cpp
          project.cpp recipe.cpp new_folder.cpp templates.cpp voc_layout.cpp
  USES gloam_eval)

if(GLOAM_MARKUP)
  add_subdirectory(module)
endif()
