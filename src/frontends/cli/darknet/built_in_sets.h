#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/base/text.h"
#include "darknet/cfg.h"
#include "engine/catalogue.h"

namespace gloam::cli {

/// What Darknet's `yolo` and `coco` commands have built in, in place of a .data file. The paths are
/// AlexeyAB's; some of pjreddie's lie in his home folder.
struct BuiltInSet {
  std::string_view command;
  std::string_view names;  ///< With commas between them.
  std::string_view train_list;
  std::string_view valid_list;
  std::string_view recall_list;
  std::string_view result_format;
  float valid_threshold;

  std::vector<std::string> class_names() const {
    const std::vector<std::string_view> each = split(names, ',');
    return {each.begin(), each.end()};
  }

  /// The .data file that would say the same, with this list as `valid`.
  darknet::Section as_data(std::string_view list) const {
    darknet::Section data("data", {fmt::format("built into `gloam {}`", command)});
    data.set("valid", list);
    data.set("eval", result_format);
    return data;
  }
};

inline constexpr BuiltInSet voc_set{
    .command = "yolo",
    .names =
        "aeroplane, bicycle, bird, boat, bottle, bus, car, cat, chair, cow, diningtable, dog, "
        "horse, motorbike, person, pottedplant, sheep, sofa, train, tvmonitor",
    .train_list = "data/voc/train.txt",
    .valid_list = "data/voc/2007_test.txt",
    .recall_list = "data/voc.2007.test",
    .result_format = "voc",
    .valid_threshold = 0.001F};

inline constexpr BuiltInSet coco_set{.command = "coco",
                                     .names = engine::coco_classes,
                                     .train_list = "data/coco.trainval.txt",
                                     .valid_list = "data/coco_val_5k.list",
                                     .recall_list = "data/voc/test/2007_test.txt",
                                     .result_format = "coco",
                                     .valid_threshold = 0.01F};

}  // namespace gloam::cli
