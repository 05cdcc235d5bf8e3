#include "project/drawn_boxes.h"

#include <algorithm>
#include <map>

namespace gloam::project {
namespace {

void drop_repeats(std::vector<DrawnImage>& drawn, Warnings& warnings) {
  std::map<std::string, Location> first_places;
  std::vector<DrawnImage> kept;
  for (DrawnImage& one : drawn) {
    const auto [first, is_new] = first_places.emplace(one.image.string(), one.where);
    if (is_new) {
      kept.push_back(std::move(one));
    } else {
      warnings.add(one.where, "{} is also labelled at {}, which is used; remove one of the two",
                   one.image.filename().string(), to_string(first->second));
    }
  }
  drawn = std::move(kept);
}

void refuse_fractions(std::span<const DrawnImage> drawn, data::Problems& problems) {
  Location first;
  for (const DrawnImage& one : drawn) {
    for (const DrawnBox& box : one.boxes) {
      if (std::max(box.right, box.bottom) > 2) return;
      if (first.file.empty()) first = {one.where.file, box.line};
    }
  }
  if (first.file.empty()) return;
  problems.add(first,
               "every box is in fractions of its image, but this format has pixels; multiply by "
               "the image's width and height");
}

/// Settles the size that the boxes refer to, and says whether they can be used.
bool settle_size(DrawnImage& drawn, const media::ImageHeader& header, Warnings& warnings) {
  if (drawn.width < 1 || drawn.height < 1) {
    drawn.width = header.width;
    drawn.height = header.height;
  }
  if (drawn.width == header.width && drawn.height == header.height) return true;
  const std::string sizes = fmt::format("{} is {}x{} here, but its upright picture is {}x{}",
                                        drawn.image.filename().string(), drawn.width, drawn.height,
                                        header.width, header.height);
  if (drawn.width == header.height && drawn.height == header.width) {
    warnings.add(drawn.where, "skipping an image: {}; {}", sizes,
                 header.is_turned ? "label it upright, or remove its EXIF orientation"
                                  : "swap the width and height, or label it again");
    return false;
  }
  warnings.add(drawn.where, "{}; taking it as resized since, so correct the size if it was not",
               sizes);
  return true;
}

std::vector<data::Object> objects_of(const DrawnImage& drawn, Warnings& warnings) {
  std::vector<data::Object> objects;
  for (const DrawnBox& box : drawn.boxes) {
    const auto fraction = [](double pixels, double side) {
      return static_cast<float>(std::clamp(pixels / side, 0.0, 1.0));
    };
    const float left = fraction(box.left, drawn.width);
    const float top = fraction(box.top, drawn.height);
    const float width = fraction(box.right, drawn.width) - left;
    const float height = fraction(box.bottom, drawn.height) - top;
    if (width > 0 && height > 0) {
      objects.push_back({{left + width / 2, top + height / 2, width, height}, box.class_id});
      continue;
    }
    warnings.add({drawn.where.file, box.line},
                 "skipping the box from ({}, {}) to ({}, {}), which covers none of {}; correct it "
                 "or remove it",
                 box.left, box.top, box.right, box.bottom, drawn.image.filename().string());
  }
  return objects;
}

}  // namespace

std::vector<Sample> samples_of(std::vector<DrawnImage> drawn, const Reading& reading) {
  drop_repeats(drawn, reading.warnings);
  refuse_fractions(drawn, reading.problems);
  std::ranges::sort(drawn, {}, [](const DrawnImage& one) -> auto& { return one.image.native(); });
  std::vector<Sample> samples;
  samples.reserve(drawn.size());
  for (const DrawnImage& one : drawn) samples.push_back({one.image, one.part});
  reading.measure(samples);
  for (std::size_t index = 0; index < samples.size(); ++index) {
    Sample& sample = samples[index];
    if (sample.header.width > 0 && settle_size(drawn[index], sample.header, reading.warnings)) {
      sample.objects = objects_of(drawn[index], reading.warnings);
    } else {
      sample.header = {};
    }
  }
  return samples;
}

}  // namespace gloam::project
