#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "darknet/cfg.h"
#include "train/losses/loss_layer.h"

namespace gloam::train {
namespace {

constexpr std::pair<std::string_view, LossPointer (*)(const LossLayer&)> loss_makers[] = {
    {"yolo", make_yolo_loss},           {"Gaussian_yolo", make_yolo_loss},
    {"detection", make_detection_loss}, {"contrastive", make_contrastive_loss},
    {"iseg", make_iseg_loss},           {"region", make_region_loss},
    {"softmax", make_softmax_loss},     {"logistic", make_logistic_loss},
    {"cost", make_cost_loss},           {"anchor_free", make_aligned_loss},
};

}  // namespace

const Head& LossLayer::head() const {
  return *std::ranges::find(network.heads, index, &Head::layer);
}

graph::Value LossLayer::output() const {
  const graph::Value value = network.layers[index].output;
  return network.graph[value].as<graph::Detach>() ? network.graph[value].inputs.front() : value;
}

float LossLayer::weight(std::string_view key, float fallback) const {
  return amount(section(), key, fallback);
}

float LossLayer::max_delta() const {
  const float limit = section().number("max_delta", std::numeric_limits<float>::max());
  if (limit <= 0) section().reject("max_delta", "must be above 0; remove it to have no limit");
  return limit;
}

Losses make_losses(const darknet::Cfg& cfg, const darknet::Conventions& conventions,
                   const Network& network) {
  Losses losses;
  for (int index = 0; index < std::ssize(cfg.layers); ++index) {
    const darknet::Section& section = cfg.layers[index];
    if (section.flag("truth")) {
      section.reject("truth",
                     "is not supported: a layer's output cannot be the target of later losses; "
                     "remove it, and give the targets as data");
    }
    if (section.flag("onlyforward")) continue;
    for (const auto& [type, make] : loss_makers) {
      if (type != section.name()) continue;
      if (auto loss = make({cfg, conventions.fork, network, index})) {
        losses.push_back(std::move(loss));
      }
    }
  }
  return losses;
}

ObjectRules::ObjectRules(const darknet::Section& section, const Needs& needs,
                         std::vector<int> class_map)
    : type_(section.name()),
      where_(section.where()),
      needs_(needs),
      class_map_(std::move(class_map)) {
  if (!class_map_.empty()) needs_.classes = static_cast<int>(class_map_.size());
}

void ObjectRules::check(const Truth& truth, int samples) const {
  if (std::ssize(truth.objects) != samples) {
    fail_at(where_, "[{}] needs a list of objects for each of its {} samples, but got {} lists",
            type_, samples, truth.objects.size());
  }
  for (int sample = 0; sample < samples; ++sample) {
    for (std::size_t index = 0; index < truth.objects[sample].size(); ++index) {
      const std::string problem = problem_with(truth.objects[sample][index]);
      if (problem.empty()) continue;
      fail_at(where_, "[{}] cannot learn from object {} of sample {}: {}", type_, index, sample,
              problem);
    }
  }
}

std::string ObjectRules::problem_with(const Object& object) const {
  if (object.class_id < 0 || object.class_id >= needs_.classes) {
    return fmt::format("its class is {}, but {} allows 0 to {}", object.class_id,
                       class_map_.empty() ? "classes=" + std::to_string(needs_.classes) : "the map",
                       needs_.classes - 1);
  }
  if (object.is_class_only) {
    return needs_.allows_class_only ? ""
                                    : "it has no box, which only a [region] with a tree allows";
  }
  const auto [x, y, width, height] = object.box;
  if (needs_.boxes && (!std::isfinite(x + y + width + height) || width <= 0 || height <= 0)) {
    return fmt::format("its box is {} {} {} {}, but must be finite and have an area", x, y, width,
                       height);
  }
  if (needs_.mask_size == 0) return {};
  if (std::ssize(object.mask) != needs_.mask_size) {
    return fmt::format("its mask has {} values, but the layer needs {}", object.mask.size(),
                       needs_.mask_size);
  }
  const bool is_finite = std::ranges::all_of(object.mask, [](float v) { return std::isfinite(v); });
  return is_finite ? "" : "its mask is not finite";
}

double sum_of_squares(std::span<const float> values) {
  double sum = 0;
  for (const double value : values) sum += value * value;
  return sum;
}

void Tally::add_positive(float its_iou, float its_objectness) {
  ++positives;
  iou += its_iou;
  above_50 += its_iou > 0.5F ? 1 : 0;
  above_75 += its_iou > 0.75F ? 1 : 0;
  objectness += its_objectness;
}

void Tally::add_class(float probability) {
  ++classified;
  class_probability += probability;
}

Tally& Tally::operator+=(const Tally& other) {
  positives += other.positives;
  iou += other.iou;
  giou += other.giou;
  above_50 += other.above_50;
  above_75 += other.above_75;
  objectness += other.objectness;
  classified += other.classified;
  class_probability += other.class_probability;
  boxes += other.boxes;
  any_objectness += other.any_objectness;
  box_squares += other.box_squares;
  other_squares += other.other_squares;
  return *this;
}

LossReport Tally::report() const {
  const auto mean = [](double sum, int count) { return sum / std::max(count, 1); };
  const double squares = box_squares + other_squares;
  return {.cost = squares,
          .is_finite = std::isfinite(squares),
          .head = HeadStatistics{.positives = positives,
                                 .iou = mean(iou, positives),
                                 .class_probability = mean(class_probability, classified),
                                 .objectness = mean(objectness, positives),
                                 .recall_50 = mean(above_50, positives),
                                 .recall_75 = mean(above_75, positives),
                                 .any_objectness = mean(any_objectness, boxes),
                                 .total_loss = squares,
                                 .class_loss = other_squares}};
}

}  // namespace gloam::train
