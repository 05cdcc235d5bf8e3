#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "darknet/cfg.h"
#include "tools/project/dataset.h"
#include "tools/validate/validate.h"

/// What the user gave as the data, and which of its images are to be scored.
namespace gloam::validate {

struct Source {
  enum class Kind { list, data_file, project, folder, yaml, coco_file };

  static Source find(const std::filesystem::path& given, const EvaluateOptions& options,
                     Diagnostics& warnings);

  /// Whether it is Darknet's lists, and not a layout that `gloam init` reads.
  bool is_listed() const { return kind <= Kind::project; }

  Kind kind = Kind::list;
  /// For a project, that of its .data file.
  std::filesystem::path path;
  /// It has no keys unless there is a .data file.
  darknet::Section data{"data", {}};
};

struct ChosenLists {
  Split split = Split::all;
  std::vector<score::TestFiles> lists;
};

/// For a source that `is_listed`. Throws Error if it lacks the split.
ChosenLists choose_lists(const Source& source, Split split);

/// Leaves out the images of a later list that an earlier one has too.
class SeenImages {
 public:
  /// Call it before each list.
  void begin_list() { earlier_.merge(current_); }
  bool is_new(const std::filesystem::path& image);

 private:
  std::set<std::filesystem::path> earlier_;
  std::set<std::filesystem::path> current_;
};

struct ChosenSamples {
  Split split = Split::all;
  /// With only the samples of that split.
  project::Dataset set;
  std::int64_t skipped = 0;
};

/// For any other source. Throws Error if it lacks the split, or is for the other task.
ChosenSamples choose_samples(const Source& source, const engine::Session& session,
                             const EvaluateOptions& options, Diagnostics& warnings);

inline bool is_for_training(const project::Sample& sample) {
  return sample.subset == project::Subset::train || sample.is_also_training;
}

/// The result of `step(warnings)`. The counts of the warnings that were held back follow it, even
/// if it throws, since they may explain why.
auto with_summary(const WarningHandler& handler, const auto& step) {
  Diagnostics warnings(handler);
  try {
    auto result = step(warnings);
    warnings.summarize();
    return result;
  } catch (const Error&) {
    warnings.summarize();
    throw;
  }
}

}  // namespace gloam::validate
