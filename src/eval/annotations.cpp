#include "eval/annotations.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "base/encoding.h"
#include "base/file.h"
#include "base/text.h"

namespace gloam::eval {
namespace {

using Json = nlohmann::json;

constexpr std::int64_t most_annotation_bytes = std::int64_t{1} << 30;
constexpr double largest_annotated = 1e15;

/// Calls `take(array, entry)` for each entry of each array in the outermost object. No entry is
/// kept, and no outline is even built, so that the memory is little more than the text's.
template <class Take>
void for_each_entry(const std::string& text, const Take& take) {
  constexpr int entry_depth = 2;
  std::string array;
  const auto visit = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (event == Json::parse_event_t::key && depth == 1) array = parsed.get<std::string>();
    if (event == Json::parse_event_t::object_end && depth == entry_depth) {
      take(array, parsed);
      return false;
    }
    return depth <= entry_depth + 2;
  };
  const Json rest = Json::parse(text, visit);
}

double pixels(const Json& value) {
  const auto number = value.get<double>();
  if (std::abs(number) > largest_annotated) fail("{} is too large for pixels", number);
  return number;
}

/// A table's export may write the id 7 as 7.0.
Json plain_id(const Json& value) {
  if (!value.is_number_float()) return value;
  const auto number = value.get<double>();
  const bool is_whole = number == std::floor(number) && std::abs(number) <= largest_annotated;
  return is_whole ? Json(static_cast<std::int64_t>(number)) : value;
}

std::int64_t category_number(const Json& value) {
  const Json id = plain_id(value);
  if (!id.is_number_integer()) fail("a category's id must be a whole number");
  return id.get<std::int64_t>();
}

std::string reason_of(const std::exception& error) {
  const std::string_view text = error.what();
  const std::string_view reason = text.starts_with('[') ? text.substr(text.find(']') + 2) : text;
  return std::string(reason.substr(0, reason.find("; last read")));
}

}  // namespace

Annotations::Annotations(const std::filesystem::path& path,
                         std::span<const std::string> class_names)
    : file_(path.string()) {
  const Categories categories = read(path);
  if (images_.empty() || categories.empty()) {
    fail_at({file_},
            "this has no {}, so it is not a file of COCO annotations, such as "
            "instances_val2017.json",
            images_.empty() ? "\"images\"" : "\"categories\"");
  }
  assign_classes(categories, class_names);
}

Annotations::Categories Annotations::read(const std::filesystem::path& path) {
  std::string text = read_file(path, most_annotation_bytes);
  reject_wrong_download(text, file_, "a file of COCO annotations");
  if (has_byte_order_mark(text)) text = to_utf8(text);

  Categories categories;
  const auto add = [&](const std::string& array, const Json& entry) {
    if (array == "images") {
      auto name = entry.at("file_name").get<std::string>();
      std::ranges::replace(name, '\\', '/');
      images_.emplace(std::filesystem::path(name).filename(),
                      Image{plain_id(entry.at("id")).dump(), name, entry.value("width", 0.0),
                            entry.value("height", 0.0)});
    } else if (array == "categories") {
      categories[category_number(entry.at("id"))] = entry.value("name", "");
    } else if (array == "annotations") {
      const Json& box = entry.at("bbox");
      if (!box.is_array() || box.size() != 4) fail("its bbox must be four numbers");
      Object object{.category = category_number(entry.at("category_id"))};
      std::ranges::transform(box, object.box.begin(), pixels);
      object.area = entry.contains("area") ? pixels(entry["area"]) : object.box[2] * object.box[3];
      const Json crowd = entry.value("iscrowd", Json(0));
      object.is_crowd = crowd.is_boolean() ? crowd.get<bool>() : crowd.get<double>() != 0;
      objects_[plain_id(entry.at("image_id")).dump()].push_back(object);
    }
  };
  std::map<std::string, int> counts;
  try {
    for_each_entry(text, [&](const std::string& array, const Json& entry) {
      const int number = ++counts[array];
      try {
        add(array, entry);
      } catch (const std::bad_alloc&) {
        throw;
      } catch (const std::exception& error) {
        fail_at({file_}, "entry {} of \"{}\" is not as COCO has it: {}", number, array,
                reason_of(error));
      }
    });
  } catch (const Json::exception& error) {
    fail_at({file_}, "COCO's annotations are JSON, but this is not: {}", reason_of(error));
  }
  return categories;
}

void Annotations::assign_classes(const Categories& categories,
                                 std::span<const std::string> class_names) {
  std::map<std::string_view, int> named;
  for (int id = 0; id < std::ssize(class_names); ++id) named.emplace(class_names[id], id);
  category_ids_.resize(class_names.size());
  for (const auto& [category, name] : categories) {
    if (const auto namesake = named.find(name); namesake != named.end()) {
      classes_[category] = namesake->second;
      category_ids_[namesake->second] = category;
    }
  }
  const auto nameless =
      std::ranges::find_if_not(category_ids_, [](const auto& id) { return id.has_value(); });
  if (nameless == category_ids_.end() || classes_.size() == categories.size()) return;

  // Darknet's coco.names spells six of COCO's categories in its own way.
  const std::string& example = class_names[nameless - category_ids_.begin()];
  bool agrees = categories.size() == class_names.size();
  int rank = 0;
  for (auto entry = categories.begin(); agrees && entry != categories.end(); ++entry, ++rank) {
    agrees = classes_.emplace(entry->first, rank).first->second == rank;
    category_ids_[rank] = entry->first;
  }
  if (!agrees) {
    fail_at(
        {file_},
        "its {} categories fit the model's {} classes neither by name nor by order; '{}' is not "
        "among them, so give the same names in both",
        categories.size(), class_names.size(), excerpt(example));
  }
}

const Annotations::Image& Annotations::image_of(const Scene& scene) const {
  const std::filesystem::path path(scene.image);
  const auto [first, end] = images_.equal_range(path.filename());
  if (first == end) {
    fail_at({file_}, "no image here is called {}; give the annotations of the images in the list",
            path.filename().string());
  }
  if (std::next(first) == end) return first->second;

  const std::string whole = std::filesystem::absolute(path).lexically_normal();
  const Image* best = nullptr;
  for (auto entry = first; entry != end; ++entry) {
    const Image& image = entry->second;
    const bool fits = whole == image.path || whole.ends_with('/' + image.path);
    if (fits && (!best || image.path.size() > best->path.size())) best = &image;
  }
  if (!best) {
    fail_at({file_}, "several images here are called {}, and none is in the folder of {}",
            path.filename().string(), scene.image);
  }
  return *best;
}

std::vector<Truth> Annotations::truths(const Scene& scene, Warnings& warnings) const {
  const Image& image = image_of(scene);
  if (image.width > 0 && (image.width != scene.width || image.height != scene.height)) {
    warnings.add({file_},
                 "{} is {}x{} here, but its upright picture is {}x{}; its boxes may be amiss",
                 scene.image, image.width, image.height, scene.width, scene.height);
  }
  std::vector<Truth> truths;
  const auto objects = objects_.find(image.id);
  if (objects == objects_.end()) return truths;
  for (const Object& object : objects->second) {
    const auto class_id = classes_.find(object.category);
    if (class_id == classes_.end()) continue;
    const auto& [left, top, width, height] = object.box;
    truths.push_back({.box = {static_cast<float>((left + width / 2) / scene.width),
                              static_cast<float>((top + height / 2) / scene.height),
                              static_cast<float>(width / scene.width),
                              static_cast<float>(height / scene.height)},
                      .class_id = class_id->second,
                      .kind = object.is_crowd ? Truth::Kind::crowd : Truth::Kind::plain,
                      .area = static_cast<float>(object.area)});
  }
  return truths;
}

}  // namespace gloam::eval
