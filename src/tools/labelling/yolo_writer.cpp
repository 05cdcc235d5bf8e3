// A .txt file for each image, and one file of names for the folder.

#include <algorithm>
#include <cmath>

#include "core/base/file.h"
#include "core/base/output.h"
#include "core/base/text.h"
#include "darknet/data_files.h"
#include "tools/labelling/numbering.h"
#include "tools/project/classes.h"
#include "tools/project/formats.h"
#include "train/data/detection_set.h"

namespace gloam::labelling {
namespace {

/// Empty for a box that is too thin to be written.
std::string label_line(int number, const Box& box, Size image) {
  // In steps of the last digit, and evenly many, so that no rounding takes an edge outside.
  constexpr double steps = 10'000;
  const auto edge = [](double pixels, double side) {
    return 2 * std::round(std::clamp(pixels / side, 0.0, 1.0) * steps / 2) / steps;
  };
  const double left = edge(box.left, image.width);
  const double right = edge(box.left + box.width, image.width);
  const double top = edge(box.top, image.height);
  const double bottom = edge(box.top + box.height, image.height);
  if (right <= left || bottom <= top) return "";
  return fmt::format("{} {:.4f} {:.4f} {:.4f} {:.4f}\n", number, (left + right) / 2,
                     (top + bottom) / 2, right - left, bottom - top);
}

/// Even one with mistakes, but not a list or the like that has the image's name.
bool holds_labels(const fs::path& path, std::string_view start) {
  return darknet::starts_as(start, path, {darknet::FileKind::labels, darknet::FileKind::names});
}

constexpr OutputKind labels_output{"a label file", holds_labels};

/// A new file goes into the data set's `labels` folder if it has one, or else beside the image.
fs::path label_file_of(const fs::path& image) {
  const std::vector<fs::path> places = data::label_paths(image);
  const auto existing = std::ranges::find_if(places, is_present);
  if (existing != places.end()) return *existing;
  return is_present(places.back().parent_path() / ".") ? places.back() : places.front();
}

class YoloWriter : public FormatWriter {
 public:
  YoloWriter(const Folder& folder, Job& job)
      : folder_(folder),
        job_(job),
        uses_names_(job.has_names && !job.settings.ignores_names_files),
        names_files_(folder, job) {
    for (const fs::path& file : project::yolo_files(folder.files, folder.images)) {
      if (std::error_code gone; fs::file_size(file, gone) > 0) earlier_labels_.insert(file);
    }
  }

  void prepare(const fs::path& image) override { numbering_for(label_file_of(image)); }

  void write(const LabelledImage& image) override {
    const fs::path file = label_file_of(image.path);
    if (!job_.may_write(file)) return;
    const Numbering* const numbering = numbering_for(file);
    std::string lines;
    for (const Detection& object : image.objects) {
      const int number = numbering ? numbering->numbers[object.class_id] : object.class_id;
      if (number < 0) {
        ++left_out_[numbering->file][object.name];
      } else {
        lines += label_line(number, object.box, image.size);
      }
    }
    write_output(shown(file), labels_output, lines);
    job_.written.insert(file);
    earlier_labels_.erase(file);
    if (numbering) {
      followed_.insert(numbering->file);
    } else if (uses_names_) {
      needs_names_ = true;
      // Names would give the earlier labels a meaning that they may not have.
      if (earlier_labels_.empty() && own_names_.empty()) write_names();
    }
  }

  void finish() override {
    for (const fs::path& file : followed_) {
      job_.settings.on_note(fmt::format("The classes are numbered as in {}", shown(file)));
    }
    for (const auto& [file, counts] : left_out_) {
      for (const auto& [name, count] : counts) {
        job_.warnings.warn({shown(file)},
                           "leaving out {} of the class '{}', which this lacks; to label those "
                           "too, add it at the end",
                           counted(count, "object"), excerpt(name));
      }
    }
    if (!needs_names_ || !own_names_.empty()) return;
    job_.warnings.warn({shown(*earlier_labels_.begin())},
                       "these labels have no names file, so none is written, and the new ones have "
                       "the model's numbers; check that both mean the same classes");
  }

 private:
  const Numbering* numbering_for(const fs::path& file) {
    const Numbering* const found =
        uses_names_ ? names_files_.numbering_in(file.parent_path()) : nullptr;
    return found && found->file != own_names_ ? found : nullptr;
  }

  /// LabelImg looks for classes.txt, which may however be the label file of an image.
  void write_names() {
    const char* const name = folder_.images.has_stem("classes") ? "classes.names" : "classes.txt";
    own_names_ = folder_.files.root / name;
    const std::string file = shown(own_names_);
    write_output(file, new_file, project::names_file_text(job_.names, job_.warnings));
    job_.settings.on_note("Wrote " + file);
  }

  const Folder& folder_;
  Job& job_;
  bool uses_names_;
  NamesFiles names_files_;
  /// Those that have objects, and have not been replaced.
  std::set<fs::path> earlier_labels_;
  bool needs_names_ = false;
  /// Empty until it is written.
  fs::path own_names_;
  std::set<fs::path> followed_;
  /// For each file of names, the count of objects of each class that it lacks.
  std::map<fs::path, std::map<std::string, std::int64_t>> left_out_;
};

}  // namespace

std::unique_ptr<FormatWriter> yolo_writer(const Folder& folder, Job& job) {
  return std::make_unique<YoloWriter>(folder, job);
}

}  // namespace gloam::labelling
