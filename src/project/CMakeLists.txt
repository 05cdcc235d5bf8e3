gloam_library(project
  SOURCES adapt.cpp cfg_editor.cpp claims.cpp class_list.cpp class_names.cpp class_order.cpp
          coco_layout.cpp copies.cpp crowds.cpp darknet_folder.cpp data_yaml.cpp drawn_boxes.cpp
          folder_layout.cpp image_index.cpp inventory.cpp label_layout.cpp layouts.cpp markup.cpp
          names_files.cpp new_folder.cpp parts.cpp project.cpp recipe.cpp split.cpp stated_size.cpp
          templates.cpp thumbnail.cpp unread_labels.cpp voc_layout.cpp
  USES gloam_eval)

if(GLOAM_MARKUP)
  add_subdirectory(module)
endif()
