gloam_library(project FOLDERS project USES gloam_score)
gloam_embed(gloam_project project/templates/classifier.cfg project/templates/classifier_stage.cfg
  project/templates/detector.cfg)
if(GLOAM_MARKUP)
  add_subdirectory(project/module)
  add_dependencies(gloam_project gloam_markup_module)
endif()

gloam_library(check FOLDERS check USES gloam_loop gloam_project)

gloam_library(validate FOLDERS validate USES gloam_loop gloam_project)

gloam_library(labelling FOLDERS labelling USES gloam_validate nlohmann_json::nlohmann_json)

gloam_library(audit FOLDERS audit USES gloam_validate)

gloam_library(report FOLDERS report USES gloam_audit)
gloam_embed(gloam_report report/page.html report/coco.html report/classes.html
            report/class_card.html report/image_card.html report/classifier_page.html
            report/suspects_page.html report/style.css)

gloam_library(finetune FOLDERS finetune USES gloam_check gloam_report gloam_validate)

gloam_library(debug FOLDERS debug USES gloam_data gloam_trainer)

gloam_library(explain FOLDERS explain USES gloam_debug)
