#include "cli/result_files.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>

#include "base/file.h"
#include "base/output.h"
#include "base/system_failure.h"
#include "cli/json.h"
#include "darknet/names.h"
#include "eval/annotations.h"
#include "eval/identifiers.h"
#include "eval/ranking.h"

namespace gloam::cli {
namespace {

// Both in the order of ResultFiles::Format.
constexpr auto result_formats =
    std::to_array<std::string_view>({"voc", "coco", "imagenet", "kitti", "bdd"});
constexpr auto default_result_names = std::to_array<std::string_view>(
    {"comp4_det_test_", "coco_results", "imagenet-detection", "kitti_results", "bdd_results"});

/// Darknet writes the benchmark's own names, whatever the model's are. They serve only if they fit.
std::vector<std::string> benchmark_names(std::vector<std::string> official,
                                         const std::vector<std::string>& own) {
  if (official.size() == own.size()) return official;
  return own;
}

/// In pixels.
struct Corners {
  double left;
  double top;
  double right;
  double bottom;
};

Corners corners_of(const vision::RelativeBox& box, const eval::Scene& scene) {
  const auto edge = [](double centre, double reach, int side) {
    return std::clamp(centre + reach, 0.0, 1.0) * side;
  };
  return {edge(box.x, -box.width / 2, scene.width), edge(box.y, -box.height / 2, scene.height),
          edge(box.x, box.width / 2, scene.width), edge(box.y, box.height / 2, scene.height)};
}

/// Results may be far larger than the detections, so they are never in memory as a whole.
template <class Write>
void stream_to_file(const std::filesystem::path& path, const Write& write) {
  std::ofstream stream(path, std::ios::binary);
  if (stream) {
    write(stream);
    stream.close();
  }
  if (!stream) fail("cannot write {}: {}", path.string(), explain_file_failure(errno));
}

}  // namespace

ResultFiles::ResultFiles(const darknet::Section& data, const std::string& name,
                         const std::filesystem::path& annotations, const eval::TestSet& set,
                         Warnings& warnings) {
  const auto index = std::ranges::find(result_formats, data.word("eval", "voc", result_formats)) -
                     result_formats.begin();
  format_ = static_cast<Format>(index);
  stem_ = data.folder("results").value_or("results") /
          (name.empty() ? std::string(default_result_names[index]) : name);
  if (!annotations.empty() && format_ != Format::coco) {
    fail_at(data.where("eval"), "--annotations gives the ids for COCO's format; set eval = coco");
  }

  const std::vector<std::string>& names = set.classes.names;
  image_ids_.resize(set.scenes.back().position + 1);
  if (format_ == Format::coco) {
    choose_coco_ids(annotations, set, warnings);
  } else if (format_ != Format::imagenet) {
    const std::vector<std::string> words = eval::image_words(set.scenes, warnings);
    for (std::size_t i = 0; i < words.size(); ++i) {
      image_ids_[set.scenes[i].position] =
          format_ == Format::bdd ? json_string(words[i]) : words[i];
    }
  }
  if (format_ == Format::kitti) {
    class_ids_ = benchmark_names({"car", "pedestrian", "cyclist"}, names);
    for (std::string& id : class_ids_) {
      std::ranges::replace_if(id, [](unsigned char byte) { return byte <= ' '; }, '_');
    }
  } else if (format_ == Format::bdd) {
    class_ids_ = benchmark_names({"bike", "bus", "car", "motor", "person", "rider", "traffic light",
                                  "traffic sign", "train", "truck"},
                                 names);
    std::ranges::transform(class_ids_, class_ids_.begin(), json_string);
  }
  require_writable_folder(stem_.parent_path(), data.where("results"));
  create_writable_folder(format_ == Format::kitti ? stem_ / "data" : stem_.parent_path());
}

void ResultFiles::choose_coco_ids(const std::filesystem::path& annotations,
                                  const eval::TestSet& set, Warnings& warnings) {
  const auto classes = static_cast<int>(set.classes.names.size());
  if (annotations.empty()) {
    const std::vector<std::int64_t> numbers = eval::image_numbers(set.scenes, warnings);
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      image_ids_[set.scenes[i].position] = std::to_string(numbers[i]);
    }
    for (const std::int64_t id : eval::category_numbers(classes)) {
      class_ids_.push_back(std::to_string(id));
    }
    return;
  }
  const eval::Annotations known(annotations, set.classes.names);
  for (const eval::Scene& scene : set.scenes) image_ids_[scene.position] = known.image_id(scene);
  for (int class_id = 0; class_id < classes; ++class_id) {
    const std::optional<std::int64_t> id = known.category_id(class_id);
    class_ids_.push_back(id ? std::to_string(*id) : "");
  }
}

std::filesystem::path ResultFiles::file(std::string_view ending) const {
  return std::filesystem::path(stem_).concat(ending);
}

std::string ResultFiles::record(const eval::Scene& scene, const eval::Found& found) const {
  const auto [left, top, right, bottom] = corners_of(found.box, scene);
  const std::string& image = image_ids_[scene.position];
  switch (format_) {
    case Format::voc: {
      const auto pixel = [&](double at, int side) {
        return std::min<double>(at + first_pixel_, side);
      };
      return fmt::format("{} {:f} {:f} {:f} {:f} {:f}\n", image, found.score,
                         pixel(left, scene.width), pixel(top, scene.height),
                         pixel(right, scene.width), pixel(bottom, scene.height));
    }
    case Format::coco:
      return fmt::format(
          R"({{"image_id":{}, "category_id":{}, "bbox":[{:f}, {:f}, {:f}, {:f}], "score":{:f}}})",
          image, class_ids_[found.class_id], left, top, right - left, bottom - top, found.score);
    case Format::imagenet:
      return fmt::format("{} {} {:f} {:f} {:f} {:f} {:f}\n", scene.position, found.class_id + 1,
                         found.score, left, top, right, bottom);
    case Format::kitti:
      return fmt::format("{} -1 -1 -10 {:f} {:f} {:f} {:f} -1 -1 -1 -1000 -1000 -1000 -10 {:f}\n",
                         class_ids_[found.class_id], left, top, right, bottom, found.score);
    case Format::bdd: break;
  }
  return fmt::format(
      "\t{{\n\t\t\"name\":{},\n\t\t\"category\":{},\n\t\t\"bbox\":[{:f}, {:f}, {:f}, {:f}],\n"
      "\t\t\"score\":{:f}\n\t}}",
      image, class_ids_[found.class_id], left, top, right, bottom, found.score);
}

void ResultFiles::write_voc(const eval::TestSet& set) const {
  const std::vector<std::string>& names = set.classes.names;
  const std::vector<std::string> parts = eval::file_name_parts(names);
  auto rankings = eval::rank_by_class(set.scenes, static_cast<int>(names.size()));
  for (std::size_t id = 0; id < names.size(); ++id) {
    if (darknet::is_hidden(names[id])) continue;
    std::ranges::stable_sort(rankings[id], {}, &eval::Ranked::scene);
    stream_to_file(file(parts[id] + ".txt"), [&](std::ostream& stream) {
      for (const eval::Ranked& ranked : rankings[id]) {
        const eval::Scene& scene = set.scenes[ranked.scene];
        stream << record(scene, scene.found[ranked.index]);
      }
    });
  }
}

void ResultFiles::write_kitti(const eval::TestSet& set) const {
  for (const eval::Scene& scene : set.scenes) {
    stream_to_file(stem_ / "data" / (image_ids_[scene.position] + ".txt"),
                   [&](std::ostream& stream) {
                     for (const eval::Found& found : scene.found) stream << record(scene, found);
                   });
  }
}

void ResultFiles::write_together(const eval::TestSet& set, const std::filesystem::path& path,
                                 bool is_json) const {
  stream_to_file(path, [&](std::ostream& stream) {
    std::string_view separator;
    if (is_json) stream << "[\n";
    for (const eval::Scene& scene : set.scenes) {
      for (const eval::Found& found : scene.found) {
        if (format_ == Format::coco && class_ids_[found.class_id].empty()) continue;
        stream << separator << record(scene, found);
        if (is_json) separator = ",\n";
      }
    }
    if (is_json) stream << "\n]\n";
  });
}

std::filesystem::path ResultFiles::write(const eval::TestSet& set) const {
  if (format_ == Format::voc) {
    write_voc(set);
    return file("*.txt");
  }
  if (format_ == Format::kitti) {
    write_kitti(set);
    return stem_ / "data";
  }
  const bool is_json = format_ != Format::imagenet;
  std::filesystem::path path = file(is_json ? ".json" : ".txt");
  write_together(set, path, is_json);
  return path;
}

}  // namespace gloam::cli
