#include "eval/anchors.h"

#include <algorithm>

#include "data/draws.h"

namespace gloam::eval {
namespace {

constexpr int most_rounds = 1000;
constexpr int most_starts = 10;
/// Past this many boxes in all starts together, there are fewer starts.
constexpr std::int64_t start_budget = 500'000;

float centred_iou(const Extent& a, const Extent& b) {
  const float intersection = std::min(a.width, b.width) * std::min(a.height, b.height);
  if (intersection <= 0) return 0;
  return intersection / (a.width * a.height + b.width * b.height - intersection);
}

/// Moves each anchor to the mean of its boxes, until no box changes its anchor.
Anchors settle(std::span<const Extent> boxes, std::vector<Extent> anchors) {
  struct Sum {
    double width = 0;
    double height = 0;
    double count = 0;
  };
  for (int round = 0; round < most_rounds; ++round) {
    std::vector<Sum> sums(anchors.size());
    for (const Extent& box : boxes) {
      Sum& sum = sums[nearest_anchor(box, anchors)];
      sum = {sum.width + box.width, sum.height + box.height, sum.count + 1};
    }
    const std::vector<Extent> before = anchors;
    for (std::size_t i = 0; i < anchors.size(); ++i) {
      const auto& [width, height, count] = sums[i];
      if (count > 0) {
        anchors[i] = {static_cast<float>(width / count), static_cast<float>(height / count)};
      }
    }
    if (anchors == before) break;
  }
  double sum = 0;
  for (const Extent& box : boxes) sum += centred_iou(box, anchors[nearest_anchor(box, anchors)]);
  return {std::move(anchors), sum / static_cast<double>(boxes.size())};
}

}  // namespace

std::vector<Extent> box_extents(const data::DetectionSet& set, Extent input, bool letter_box) {
  std::vector<Extent> extents;
  for (std::size_t index = 0; index < set.objects.size(); ++index) {
    Extent picture = input;
    if (letter_box) {
      const auto width = static_cast<float>(set.list.images[index].width);
      const auto height = static_cast<float>(set.list.images[index].height);
      const float scale = std::min(input.width / width, input.height / height);
      picture = {width * scale, height * scale};
    }
    for (const data::Object& object : set.objects[index]) {
      extents.push_back({object.box.width * picture.width, object.box.height * picture.height});
    }
  }
  return extents;
}

int nearest_anchor(const Extent& box, std::span<const Extent> anchors) {
  int nearest = 0;
  float best = -1;
  for (int index = 0; index < std::ssize(anchors); ++index) {
    if (const float iou = centred_iou(box, anchors[index]); iou > best) {
      nearest = index;
      best = iou;
    }
  }
  return nearest;
}

Anchors cluster_anchors(std::span<const Extent> boxes, int count, std::uint64_t seed) {
  std::vector<Extent> sizes(boxes.begin(), boxes.end());
  std::ranges::sort(sizes);
  sizes.erase(std::ranges::unique(sizes).begin(), sizes.end());
  if (std::ssize(sizes) < count) {
    fail(
        "the {} boxes have only {} different sizes, too few for {} anchors; label more images, or "
        "lower -num_of_clusters",
        boxes.size(), sizes.size(), count);
  }

  data::Draws draws({.seed = seed}, "anchors");
  const auto starts = std::clamp<std::int64_t>(start_budget / std::ssize(boxes), 1, most_starts);
  Anchors best{.average_iou = -1};
  for (int start = 0; start < starts; ++start) {
    for (int i = 0; i < count; ++i) {
      std::swap(sizes[i], sizes[draws.integer(i, std::ssize(sizes) - 1)]);
    }
    Anchors settled = settle(boxes, {sizes.begin(), sizes.begin() + count});
    if (settled.average_iou > best.average_iou) best = std::move(settled);
  }
  std::ranges::stable_sort(best.extents, {},
                           [](const Extent& one) { return one.width * one.height; });
  return best;
}

}  // namespace gloam::eval
