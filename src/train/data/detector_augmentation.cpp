#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "darknet/cfg.h"
#include "train/data/detection_set.h"
#include "train/data/detector_source.h"
#include "train/data/image_cache.h"
#include "train/data/rng.h"

namespace gloam::data {
namespace {

constexpr int iterations_per_size = 10;

// pjreddie's fork draws a square of this many steps, whatever size the cfg has.
constexpr int fewest_steps = 10;
constexpr int most_steps = 19;

Size square_size(std::int64_t side) {
  return {static_cast<int>(side), static_cast<int>(side)};
}

using darknet::Section;

CropRule read_crop_rule(const Section& net, const Section& head) {
  const CropRule rule{.jitter = darknet::amount(head, "jitter", 0.2F),
                      .resize = head.number("resize", 1),
                      .letter_box = net.flag("letter_box"),
                      .flip = net.number("flip", 1) != 0};
  if (rule.jitter >= 1) head.reject("jitter", "must be a share of the side below 1, such as 0.3");
  if (rule.resize < 0.01F || rule.resize > 100) {
    head.reject("resize", "must be a factor from 0.01 to 100, such as 1.5; 1 changes nothing");
  }
  return rule;
}

std::optional<WindowRule> read_window_rule(const darknet::Model& model, const CropRule& crop) {
  const Section& net = model.cfg.net;
  const std::vector<float> zoom = net.numbers("zoom");
  if (zoom.empty()) return std::nullopt;
  if (zoom.size() != 2 || zoom[0] < 0.1F || zoom[0] > zoom[1] || zoom[1] > 10) {
    net.reject("zoom", "must be the least and the most factor, from 0.1 to 10, such as 0.7,1.4");
  }
  const Shape& input = model.network.input_shape();
  return WindowRule{.input = {input.w, input.h},
                    .keeps_aspect = darknet::detector_fit(model) == Fit::letterbox,
                    .least_zoom = zoom[0],
                    .most_zoom = zoom[1],
                    .jitter = crop.jitter,
                    .flip = crop.flip};
}

std::optional<Size> read_window_size(const darknet::Model& model, const Section& head) {
  const Section& net = model.cfg.net;
  const std::vector<int> sides = net.integers("window");
  if (sides.empty()) return std::nullopt;
  if (sides.size() != 2 || !net.find("zoom") || head.flag("random")) {
    net.reject({"window", "zoom"},
               "must be a width and a height, and needs zoom and no random, as in window=320,320 "
               "with zoom=1,1");
  }
  try {
    model.network_for(model.input_of_size(sides[0], sides[1]));
  } catch (const Error& error) {
    net.reject("window", "is a size that the network cannot take: {}", error.what());
  }
  return Size{sides[0], sides[1]};
}

/// AlexeyAB's fork keeps its choice in `mixup`, so 2 there is cutmix, 3 mosaic and 4 both.
DetectorAugmentation::Mixing read_mixing(const Section& net, Diagnostics& warnings) {
  using enum DetectorAugmentation::Mixing;
  const int choice = net.integer("mixup", 0, {0, 4});
  const bool has_mosaic = net.flag("mosaic") || choice >= 3;
  if (has_mosaic && choice == 1) {
    warnings.warn(net.where("mixup"), "mixup has no effect beside mosaic=1; remove one of them");
  }
  if (choice == 2) {
    warnings.warn(net.where("mixup"),
                  "mixup=2 means cutmix, which has no effect on a detector; remove it");
  }
  if (has_mosaic) return mosaic;
  return choice == 1 ? mixup : none;
}

Tracking read_tracking(const Section& net, const Batching& batching) {
  Tracking tracking{
      net.integer("augment_speed", 2, darknet::positive),
      net.integer("sequential_subdivisions", batching.subdivisions, darknet::positive)};
  const std::vector<float> steps = net.numbers("steps");
  const std::vector<float> factors = net.numbers("seq_scales");
  if (factors.size() > steps.size()) {
    net.reject({"seq_scales", "steps"}, "has {} entries, but steps has {}; give one for each step",
               factors.size(), steps.size());
  }
  for (std::size_t i = 0; i < factors.size(); ++i) {
    tracking.changes.push_back({steps[i], factors[i]});
  }
  return tracking;
}

struct NeutralOption {
  std::string_view key;
  float neutral;
};

void warn_if_set(const Section& net, std::initializer_list<NeutralOption> options,
                 std::string_view circumstance, Diagnostics& warnings) {
  for (const auto& [key, neutral] : options) {
    if (net.number(key, neutral) == neutral) continue;
    warnings.warn(net.where(key), "{}={} has no effect {}; remove it", key,
                  net.number(key, neutral), circumstance);
  }
}

void warn_of_unused_options(const Section& net, const Shape& input, Diagnostics& warnings) {
  const auto width = static_cast<float>(input.w);
  warn_if_set(net,
              {{"angle", 0},
               {"aspect", 1},
               {"min_crop", width},
               {"max_crop", 2 * width},
               {"min_ratio", 1},
               {"max_ratio", 2},
               {"center", 0},
               {"cutmix", 0},
               {"unsupervised", 0}},
              "on a detector", warnings);
  warn_if_set(net, {{"random", 0}, {"label_smooth_eps", 0}},
              "on a detector unless it is in the head's section", warnings);
  if (input.c == 1) warn_if_set(net, {{"hue", 0}, {"saturation", 1}}, "on grey images", warnings);
  if (!net.flag("contrastive")) {
    warn_if_set(net, {{"contrastive_jit_flip", 0}, {"contrastive_color", 0}},
                "without contrastive=1", warnings);
  }
}

}  // namespace

MultiScale::MultiScale(const darknet::Model& model)
    : original_{model.network.input_shape().w, model.network.input_shape().h},
      is_pjreddie_(model.conventions.fork.is_explicitly(Dialect::pjreddie)) {
  // The `random` of [detection] is about which box learns, and its input has one size.
  if (last_head(model).kind == Head::Kind::detection) return;
  const darknet::Section& head = model.cfg.layers[last_head(model).layer];
  const float random = darknet::amount(head, "random", 0);
  if (random == 0) return;
  reach_ = random == 1 ? 1.4F : std::max(random, 1 / random);
  if (reach_ > 10) {
    head.reject("random", "must be 0, 1, or the largest factor, which is at most 10");
  }

  const darknet::Section& net = model.cfg.net;
  if (net.flag("dynamic_minibatch")) {
    net.reject("dynamic_minibatch",
               "changes the batch with the size, which gloam does not do; remove it");
  }
  if (!is_pjreddie_) step_ = net.integer("resize_step", step_, darknet::positive);
  iterations_ = net.integer("max_batches", 0, darknet::not_negative);
  check_sizes(model, head);
}

Size MultiScale::at(std::uint64_t seed, std::int64_t iteration) const {
  if (!varies()) return original_;
  const std::int64_t done = (iteration - 1) / iterations_per_size * iterations_per_size;
  Rng rng({.seed = seed, .iteration = done}, "size");
  // Both forks end at the largest size. AlexeyAB's also starts there, to run out of memory at once.
  if (is_pjreddie_) {
    if (done + 200 > iterations_) return largest();
    return square_size(step_ * rng.integer(fewest_steps, most_steps));
  }
  return done == 0 || done + 100 > iterations_ ? largest() : scaled(rng.scale(reach_));
}

Size MultiScale::largest() const {
  if (!varies()) return original_;
  return is_pjreddie_ ? square_size(step_ * most_steps) : scaled(reach_);
}

Size MultiScale::smallest() const {
  return is_pjreddie_ ? square_size(step_ * fewest_steps) : scaled(1 / reach_);
}

Size MultiScale::scaled(float factor) const {
  const auto side = [&](int original) {
    return static_cast<int>(std::lround(double{factor} * original / step_ + 1)) * step_;
  };
  const Size size{side(original_.width), side(original_.height)};
  const bool has_grown = size.width > original_.width || size.height > original_.height;
  return factor < 1 && has_grown ? original_ : size;
}

/// A network that needs a coarser step fails on one of any two neighbouring sizes.
void MultiScale::check_sizes(const darknet::Model& model, const darknet::Section& head) const {
  const Size low = smallest();
  const Size high = largest();
  const Size next{std::max(high.width - step_, low.width),
                  std::max(high.height - step_, low.height)};
  for (const Size size : {high, next, low}) {
    try {
      model.network_for(model.input_of_size(size.width, size.height));
    } catch (const Error& error) {
      std::vector<Diagnostic> causes = error.diagnostics();
      causes.front() = head.diagnose(
          {"random", "resize_step"},
          fmt::format("would train at {}x{}, which the network cannot take; set resize_step in "
                      "[net] to the network's stride, or random=0. The cause: {}",
                      size.width, size.height, to_string(causes.front())));
      throw Error(std::move(causes));
    }
  }
}

int Tracking::clip_length(std::int64_t iteration, int subdivisions) const {
  double now = clips;
  for (const Change& change : changes) {
    if (change.iteration >= static_cast<double>(iteration)) break;
    now = std::clamp<double>(now * change.factor, 0, limits::cfg_integer);
  }
  return subdivisions / std::clamp(static_cast<int>(now), 1, subdivisions);
}

DetectorAugmentation::DetectorAugmentation(const darknet::Model& model, const Batching& batching,
                                           Diagnostics& warnings)
    : channels(image_channels(model)), colours(model.cfg.net) {
  const Section& net = model.cfg.net;
  const Head& head = last_head(model);
  const Section& head_section = model.cfg.layers[head.layer];
  if (head.kind == Head::Kind::region && head.coords > 4) {
    head_section.reject(
        "coords", "needs a mask for each object, but label files hold only boxes; set coords=4");
  }
  crop = read_crop_rule(net, head_section);
  window = read_window_rule(model, crop);
  window_size = read_window_size(model, head_section);
  // AlexeyAB's bars have the image's mean colour in training, but are grey in detection.
  if (crop.letter_box || window) padding = Padding::grey;
  // As for detection's letterbox, a mere sign of pjreddie's fork is not enough: the two must agree.
  if (model.conventions.fork.is_explicitly(Dialect::pjreddie)) {
    const bool is_v1 = head.kind == Head::Kind::detection;
    crop.places_whole = !is_v1;
    padding = is_v1 && !crop.letter_box ? Padding::edge : Padding::grey;
    smallest_box = is_v1 ? 0.005F : 0.001F;
    if (!is_v1) warn_if_set(head_section, {{"resize", 1}}, "in pjreddie's dialect", warnings);
  }
  mixing = read_mixing(net, warnings);
  least_visible = darknet::fraction_below_one(net, "least_visible", 0);
  blur = net.integer("blur", 0, darknet::not_negative);
  noise = std::min(darknet::amount(net, "gaussian_noise", 0), 127.0F) / 255;
  if (net.flag("track")) tracking = read_tracking(net, batching);
  if (net.flag("contrastive")) {
    if (batching.sequences < 2) {
      net.reject(
          {"contrastive", "batch", "subdivisions"},
          "shows each image twice in a mini-batch, so batch / subdivisions must be 2 or more");
    }
    pairing = {net.flag("contrastive_jit_flip"), net.flag("contrastive_color")};
  }
  const Size largest = MultiScale(model).largest();
  const double magnification = window ? 1 : crop.magnification();
  enough = {static_cast<int>(std::ceil(largest.width * magnification)),
            static_cast<int>(std::ceil(largest.height * magnification))};
  warn_of_unused_options(net, model.network.input_shape(), warnings);
}

DetectorAugmentation DetectorAugmentation::plain() const {
  DetectorAugmentation same = *this;
  if (window) same.window = {.input = window->input, .keeps_aspect = window->keeps_aspect};
  same.colours = ColourJitter(Section("net", {}));
  same.mixing = Mixing::none;
  same.blur = 0;
  same.noise = 0;
  return same;
}

}  // namespace gloam::data
