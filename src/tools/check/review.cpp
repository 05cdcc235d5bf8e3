#include "tools/check/review.h"

#include <algorithm>
#include <unordered_map>

#include "core/base/file.h"
#include "core/base/text.h"
#include "engine/boxes.h"
#include "tools/project/classes.h"
#include "train/data/image_list.h"
#include "train/score/anchors.h"

namespace gloam::checking {
namespace {

using score::Extent;

/// Anchors are clustered for a sample, so that a large set takes no longer.
constexpr std::size_t most_clustered_boxes = 5000;
/// Anchors are worth changing if their mean IoU is below the first, and can gain the second.
constexpr double fair_anchor_iou = 0.6;
constexpr double worthwhile_gain = 0.1;

ListCounts count_list(const data::DetectionSet& set, std::map<int, ClassCounts>& classes,
                      std::int64_t ClassCounts::* count) {
  ListCounts counts{.file = set.list.file, .images = std::ssize(set.objects)};
  for (const std::vector<data::Object>& objects : set.objects) {
    counts.objects += std::ssize(objects);
    counts.images_without_objects += objects.empty() ? 1 : 0;
    for (const data::Object& object : objects) ++(classes[object.class_id].*count);
  }
  return counts;
}

void warn_of_absent_classes(const Review& review, Diagnostics& warnings) {
  const std::string_view example = review.has_boxes ? "box" : "image";
  for (const auto& [id, counts] : review.classes) {
    if (review.training && counts.training == 0) {
      warnings.warn({review.training->file},
                    "class {} ({}) has no {} here, so it cannot be learnt; add some, or remove the "
                    "class",
                    id, excerpt(counts.name), example);
    } else if (review.validation && counts.validation == 0) {
      warnings.warn(
          {review.validation->file},
          "class {} ({}) has no {} here, so no score tells how well it is learnt; add some", id,
          excerpt(counts.name), example);
    }
  }
}

/// The file that gives an image its classes.
std::string labelling_file(const data::ListedImage& image, bool has_boxes) {
  if (!has_boxes) return image.path;
  const std::vector<std::filesystem::path> places = data::label_paths(image.path);
  const auto present = std::ranges::find_if(places, is_present);
  return present == places.end() ? image.path : present->string();
}

void warn_of_misspelt_classes(const DataSet& set, Diagnostics& warnings) {
  std::vector<project::ClassUse> uses(set.names.size());
  for (const auto* const list : {&set.training, &set.validation}) {
    if (!list->has_value()) continue;
    const data::DetectionSet& labelled = list->value();
    for (std::size_t index = 0; index < labelled.objects.size(); ++index) {
      for (const data::Object& object : labelled.objects[index]) {
        if (object.class_id >= std::ssize(uses) || uses[object.class_id].count++ > 0) continue;
        uses[object.class_id].first = {labelling_file(labelled.list.images[index], set.has_boxes)};
      }
    }
  }
  project::warn_of_misspellings(set.names, uses, warnings);
}

/// As a.jpg and a.png do, which need not show the same.
void warn_of_shared_labels(const DataSet& set, Diagnostics& warnings) {
  std::unordered_map<std::string, const data::ListedImage*> by_stem;
  for (const auto* const list : {&set.training, &set.validation}) {
    if (!list->has_value()) continue;
    const data::ImageList& listed = list->value().list;
    for (const data::ListedImage& image : listed.images) {
      const std::string stem = std::filesystem::path(image.path).replace_extension();
      const data::ListedImage& first = *by_stem.emplace(stem, &image).first->second;
      if (first.path == image.path) continue;
      warnings.warn(
          listed.where(image),
          "{} has the same label file as {}; if they are different images, rename one and "
          "give it its own",
          image.path, first.path);
    }
  }
}

Extent input_extent(const darknet::Model& model) {
  const Shape& input = model.network.input_shape();
  return {static_cast<float>(input.w), static_cast<float>(input.h)};
}

std::vector<Extent> extents_at_input(const data::DetectionSet& set, const darknet::Model& model) {
  return box_extents(set, input_extent(model), darknet::detector_fit(model) == Fit::letterbox);
}

/// An object that is class only has no area.
bool is_box(const Extent& extent) {
  return extent.width > 0;
}

bool is_small_box(const Extent& extent) {
  return is_box(extent) && std::min(extent.width, extent.height) < least_box_side;
}

std::int64_t count_small_boxes(const data::DetectionSet& set, const darknet::Model& model,
                               Diagnostics& warnings) {
  const std::vector<Extent> extents = extents_at_input(set, model);
  const Extent input = input_extent(model);
  std::span<const Extent> rest = extents;
  for (std::size_t index = 0; index < set.objects.size(); ++index) {
    const std::span<const Extent> own = rest.first(set.objects[index].size());
    rest = rest.subspan(own.size());
    const auto small = std::ranges::find_if(own, is_small_box);
    if (small == own.end()) continue;
    const data::ListedImage& image = set.list.images[index];
    warnings.warn(set.list.where(image),
                  "a box of {} is {:.1f}x{:.1f} pixels in the network's {}x{}, too small to "
                  "learn well; raise width and height, cut the image into tiles, or remove the box",
                  image.path, small->width, small->height, input.width, input.height);
  }
  return std::ranges::count_if(extents, is_small_box);
}

/// Those that some head uses, in pixels of the input.
std::vector<Extent> anchors_in_use(const darknet::Model& model) {
  const Extent input = input_extent(model);
  std::vector<Extent> anchors;
  for (const Head& head : model.network.heads) {
    // Task-aligned boxes are not chosen by their anchors, and trained ones would lose by new ones.
    if (head.kind == Head::Kind::detection || head.kind == Head::Kind::anchor_free ||
        model.cfg.layers[head.layer].flag("task_aligned")) {
      continue;
    }
    for (const auto& [width, height] : head.anchors) {
      const Extent anchor{width * input.width, height * input.height};
      if (std::ranges::count(anchors, anchor) == 0) anchors.push_back(anchor);
    }
  }
  return anchors;
}

double mean_iou(std::span<const Extent> boxes, std::span<const Extent> anchors) {
  double sum = 0;
  for (const Extent& box : boxes) {
    const Extent& anchor = anchors[nearest_anchor(box, anchors)];
    sum += engine::shape_iou(box, anchor);
  }
  return sum / static_cast<double>(boxes.size());
}

std::vector<Extent> best_anchors(std::span<const Extent> boxes, int count) {
  std::vector<Extent> sample;
  const std::size_t size = std::min(boxes.size(), most_clustered_boxes);
  sample.reserve(size);
  for (std::size_t i = 0; i < size; ++i) sample.push_back(boxes[i * boxes.size() / size]);
  std::vector<Extent> sizes = sample;
  std::ranges::sort(sizes);
  sizes.erase(std::ranges::unique(sizes).begin(), sizes.end());
  return std::ssize(sizes) <= count ? sizes : cluster_anchors(sample, count, 0).extents;
}

std::optional<AnchorFit> fit_anchors(const data::DetectionSet& set, const darknet::Model& model,
                                     Diagnostics& warnings) {
  const std::vector<Extent> anchors = anchors_in_use(model);
  std::vector<Extent> boxes = extents_at_input(set, model);
  std::erase_if(boxes, std::not_fn(is_box));
  if (anchors.empty() || boxes.empty()) return std::nullopt;
  const double own = mean_iou(boxes, anchors);
  const AnchorFit fit{
      own, std::max(own, mean_iou(boxes, best_anchors(boxes, static_cast<int>(anchors.size()))))};
  if (own < fair_anchor_iou && fit.attainable_iou - own > worthwhile_gain) {
    warnings.warn(
        model.cfg.layers[model.network.heads.front().layer].where("anchors"),
        "the anchors overlap the training boxes by a mean IoU of {:.2f}, where {:.2f} is "
        "possible; run `gloam detector calc_anchors` on the .data and cfg files, and give "
        "every head its anchors",
        own, fit.attainable_iou);
  }
  return fit;
}

std::int64_t count_shared_images(const data::ImageList& training, const data::ImageList& validation,
                                 const darknet::Section& data, int threads, Diagnostics& warnings) {
  const std::vector<data::SharedImage> shared = find_shared_images(training, validation, threads);
  if (shared.size() > 1 && shared.size() == validation.images.size()) {
    warnings.warn(data.where("valid"),
                  "all {} validation images are also training images, so scores will be too high; "
                  "list images that are not trained on",
                  shared.size());
    return std::ssize(shared);
  }
  for (const auto& [image, same, is_copy] : shared) {
    warnings.warn(validation.where(*image),
                  "{} is also trained on{} at {}, so scores will be too high; remove it from one "
                  "of the lists",
                  image->path, same->path == image->path ? "" : fmt::format(", as {}", same->path),
                  to_string(training.where(*same)));
  }
  return std::ssize(shared);
}

}  // namespace

Review review_data_set(const DataSet& set, const darknet::Section& data, const Draft* draft,
                       int threads, Diagnostics& warnings) {
  Review review{.has_boxes = set.has_boxes};
  std::map<int, ClassCounts>& classes = review.classes;
  for (int id = 0; id < std::ssize(set.names); ++id) classes[id].name = set.names[id];
  if (set.training) review.training = count_list(*set.training, classes, &ClassCounts::training);
  if (set.validation) {
    review.validation = count_list(*set.validation, classes, &ClassCounts::validation);
  }
  for (auto& [id, counts] : classes) {
    if (counts.name.empty()) counts.name = std::to_string(id);
  }
  // With a tree, only the leaves need have examples.
  const Network* const network = draft ? &draft->model().network : nullptr;
  const bool has_tree =
      network && (network->tree || (!network->heads.empty() && network->heads.back().tree));
  if (!set.lacks_labels && !has_tree) warn_of_absent_classes(review, warnings);
  if (!has_tree) warn_of_misspelt_classes(set, warnings);
  if (set.has_boxes) warn_of_shared_labels(set, warnings);

  if (set.training && set.validation) {
    review.shared_images =
        count_shared_images(set.training->list, set.validation->list, data, threads, warnings);
  }
  if (!set.has_boxes || !draft || !draft->has_input_size()) return review;
  if (set.training) review.small_boxes = count_small_boxes(*set.training, draft->model(), warnings);
  if (set.validation && !(set.training && set.training->list.file == set.validation->list.file)) {
    review.small_boxes = review.small_boxes.value_or(0) +
                         count_small_boxes(*set.validation, draft->model(), warnings);
  }
  if (set.training && draft->is_whole()) {
    review.anchors = fit_anchors(*set.training, draft->model(), warnings);
  }
  return review;
}

}  // namespace gloam::checking
