#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "darknet/model.h"
#include "darknet/section.h"
#include "eval/scene.h"

namespace gloam::eval {

/// The classes that a model is tested on.
struct Classes {
  std::vector<std::string> names;
  /// If not empty, class j is the model's class `map[j]`: see vision::DecodeOptions.
  std::vector<int> map;
};

/// The model's classes, or those of the .data file's `map`. `names` has one for each of the
/// model's, or is empty.
Classes read_classes(const darknet::Section& data, const darknet::Model& model,
                     std::span<const std::string> names, Warnings& warnings);

/// Images, all checked, with their truths where those were asked for.
struct TestSet {
  Classes classes;
  std::vector<Scene> scenes;
  /// Images of the list that are missing or cannot be read.
  std::int64_t skipped = 0;
};

struct TestFiles {
  std::filesystem::path list;
  /// Optional: a list as long as `list`, whose label files hold the difficult boxes.
  std::filesystem::path difficult;
  /// Optional: COCO's annotations, to be read in place of label files.
  std::filesystem::path annotations;
};

/// A .data file's `valid` and `difficult`.
TestFiles test_files(const darknet::Section& data);

TestSet read_test_set(const TestFiles& files, Classes classes, int threads, Warnings& warnings);

/// The same for `detector train -map`, from a .data file. Without `valid` it takes `train`, and
/// warns.
TestSet read_test_set(const darknet::Section& data, const darknet::Model& model,
                      std::span<const std::string> names, int threads, Warnings& warnings);

/// The images of a list, without truths.
TestSet read_unlabelled(const std::filesystem::path& list, Classes classes, int threads,
                        Warnings& warnings);

}  // namespace gloam::eval
