gloam_library(check
  SOURCES contact_sheet.cpp data_set.cpp draft.cpp faults.cpp problem.cpp report.cpp
          review.cpp training.cpp weights.cpp
  USES gloam_data gloam_eval gloam_project gloam_train)
