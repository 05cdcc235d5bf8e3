#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "darknet/section.h"
#include "eval/test_set.h"

namespace gloam::cli {

/// The files of `detector valid`, in Darknet's formats. Others' scorers parse them.
class ResultFiles {
 public:
  /// Reads `eval` and `results` from the .data file, settles the ids, and makes the folder. `name`
  /// and `annotations` may be empty.
  ResultFiles(const darknet::Section& data, const std::string& name,
              const std::filesystem::path& annotations, const eval::TestSet& set,
              Warnings& warnings);

  /// As `yolo valid` does, although VOC numbers them from 1.
  void count_pixels_from_zero() { first_pixel_ = 0; }

  /// The set may have lost scenes meanwhile. Returns where the results are.
  std::filesystem::path write(const eval::TestSet& set) const;

 private:
  enum class Format { voc, coco, imagenet, kitti, bdd };

  void choose_coco_ids(const std::filesystem::path& annotations, const eval::TestSet& set,
                       Warnings& warnings);
  std::filesystem::path file(std::string_view ending) const;
  std::string record(const eval::Scene& scene, const eval::Found& found) const;
  void write_voc(const eval::TestSet& set) const;
  void write_kitti(const eval::TestSet& set) const;
  void write_together(const eval::TestSet& set, const std::filesystem::path& path,
                      bool is_json) const;

  Format format_;
  int first_pixel_ = 1;
  std::filesystem::path stem_;
  /// Both as they stand in a record. Images go by their positions, and a class may have no id.
  std::vector<std::string> image_ids_;
  std::vector<std::string> class_ids_;
};

}  // namespace gloam::cli
