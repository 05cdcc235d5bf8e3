#include "tools/finetune/planning.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/base/text.h"
#include "tools/finetune/recipe.h"
#include "tools/project/project_files.h"

namespace gloam::finetune {
namespace {

constexpr int usual_batch = 8;
constexpr int smallest_window = 256;
constexpr int largest_mini_batch = 16;
/// A batch norm learns badly from fewer samples.
constexpr int smallest_mini_batch = 4;

double area_of(Size size) {
  return static_cast<double>(size.width) * size.height;
}

double quantile(std::span<const double> sorted, double share) {
  return sorted[static_cast<std::size_t>(share * static_cast<double>(sorted.size() - 1))];
}

int subdivisions_for(int batch, int ranks, int most_samples) {
  if (batch < ranks) {
    fail("a batch of {} cannot be shared among {} ranks; give a larger --batch", batch, ranks);
  }
  int chosen = 0;
  for (int parts = ranks; parts <= batch; ++parts) {
    if (batch % parts != 0) continue;
    if (chosen > 0 && (batch / chosen <= most_samples || batch / parts < smallest_mini_batch)) {
      break;
    }
    chosen = parts;
  }
  return chosen;
}

/// As --time takes it, rounded up.
std::string as_time(double seconds) {
  return seconds < 120 ? fmt::format("{:.0f}s", std::ceil(seconds))
                       : fmt::format("{:.0f}m", std::ceil(seconds / 60));
}

}  // namespace

Planner::Planner(const darknet::Model& model, const project::Dataset& set, const Wishes& wishes,
                 int ranks, bool chooses_freely)
    : model_(model),
      wishes_(wishes),
      ranks_(ranks),
      chooses_freely_(chooses_freely),
      training_images_(set.count(project::Subset::train)),
      validation_images_(set.count(project::Subset::valid)),
      width_(median_side(set, &media::ImageHeader::width)),
      height_(median_side(set, &media::ImageHeader::height)) {
  const Network& network = model.network;
  for (const Head& head : network.heads) {
    const int cell = divide_up(network.input_shape().w, network.graph[head.input].shape.w);
    finest_cell_ = finest_cell_ == 0 ? cell : std::min(finest_cell_, cell);
    step_ = std::max(step_, cell);
  }
  for (const project::Sample& sample : set.samples) {
    if (network.heads.empty() || sample.subset != project::Subset::train) continue;
    for (const data::Object& object : sample.objects) {
      object_sides_.push_back(std::sqrt(object.box.width * object.box.height));
    }
  }
  std::ranges::sort(object_sides_);
  // Upright and wide images together fit a square best.
  const auto upright = std::ranges::count_if(set.samples, [](const project::Sample& sample) {
    return sample.header.height > sample.header.width;
  });
  const auto minority = std::min(upright, std::ssize(set.samples) - upright);
  if (network.heads.empty()) {
    width_ = height_ = std::min(width_, height_);
  } else if (5 * minority > std::ssize(set.samples)) {
    width_ = height_ = std::sqrt(width_ * height_);
  }
}

Size Planner::size_of_side(double side) const {
  const double root = std::sqrt(std::clamp(width_ / height_, 0.25, 4.0));
  const Size size{project::nearest_multiple(side * root, step_, 2 * step_),
                  project::nearest_multiple(side / root, step_, 2 * step_)};
  // Some networks take only their own size, as one with a [connected] layer may.
  Diagnostics of_no_matter;
  const bool fits = of_no_matter.attempt(
      [&] { model_.network_for(model_.input_of_size(size.width, size.height)); });
  return fits ? size : plan_in(model_.cfg.net).size;
}

double Planner::least_side() const {
  if (object_sides_.empty()) return std::min(128.0, most_side());
  constexpr double smallest = 192;
  constexpr double largest = 1920;
  const double wanted = 2.0 * finest_cell_ / quantile(object_sides_, 0.25);
  // Coarse cells need pixels even if the images have none to give.
  const double native = std::sqrt(width_ * height_) * std::max(finest_cell_ / 8.0, 1.0);
  return std::min({std::max(wanted, smallest), std::max(native, smallest), largest});
}

double Planner::most_side() const {
  if (object_sides_.empty()) return std::clamp(width_, 64.0, 224.0);
  const double wanted = 160 / quantile(object_sides_, 0.25);
  return std::max(std::min({std::max(wanted, 320.0), std::sqrt(width_ * height_), 640.0}),
                  least_side());
}

/// Crops save time where the objects are much smaller than the input.
std::optional<Size> Planner::window_for(Size size) const {
  if (object_sides_.empty() || !chooses_freely_) return std::nullopt;
  const double large_object = quantile(object_sides_, 0.98) * std::sqrt(area_of(size));
  const int side = project::nearest_multiple(3 * large_object, step_, smallest_window);
  const Size window{std::min(side, size.width), std::min(side, size.height)};
  return area_of(window) <= area_of(size) / 2 ? std::optional(window) : std::nullopt;
}

Plan Planner::plan_at(Size size, double samples) const {
  const Plan own = plan_in(model_.cfg.net);
  Plan plan{.size = size, .window = window_for(size), .training_images = training_images_};
  plan.batch = wishes_.batch.value_or(
      chooses_freely_ ? ranks_ * std::max(divide_up(usual_batch, ranks_), smallest_mini_batch)
                      : own.batch);
  plan.subdivisions = subdivisions_for(
      plan.batch, ranks_, chooses_freely_ ? largest_mini_batch : own.batch / own.subdivisions);
  plan.iterations = wishes_.iterations.value_or(static_cast<int>(
      std::clamp<double>(std::ceil(samples / plan.batch), 1, limits::cfg_integer)));
  return plan;
}

Plan Planner::first_plan() const {
  const Plan own = plan_in(model_.cfg.net);
  const auto images = static_cast<double>(training_images_);
  // A larger set needs fewer passes.
  const double epochs = std::clamp(30 * std::sqrt(1000 / images), 10.0, 40.0);
  const double usual = chooses_freely_ ? std::max(epochs * images, 4000.0)
                                       : static_cast<double>(own.iterations) * own.batch;
  const Size size = wishes_.size.value_or(
      chooses_freely_ ? size_of_side(std::clamp(320.0, least_side(), most_side())) : own.size);
  return plan_at(size, wishes_.epochs ? *wishes_.epochs * images : usual);
}

std::int64_t Planner::score_period(const Plan& plan, std::int64_t validation_images) {
  // So scoring takes about a fiftieth of the time.
  const double crops = plan.window ? area_of(plan.size) / area_of(*plan.window) : 1;
  const auto period =
      static_cast<std::int64_t>(25 * crops * static_cast<double>(validation_images) / plan.batch);
  const std::int64_t scores =
      std::clamp<std::int64_t>(plan.iterations / std::max<std::int64_t>(period, 100), 1, 20);
  return std::max<std::int64_t>(divide_up<std::int64_t>(plan.iterations, scores), 1);
}

double Planner::seconds_for(const Plan& plan, const train::Pace& pace) const {
  const double samples = static_cast<double>(plan.iterations) * plan.batch;
  const auto images = static_cast<double>(training_images_);
  const double cached = std::min(static_cast<double>(pace.cached_images), images);
  const double decoded =
      std::min(samples, images) + std::max(samples - images, 0.0) * (1 - cached / images);
  const double training =
      plan.iterations * (divide_up(plan.subdivisions, ranks_) * pace.mini_batch + pace.update) +
      decoded * pace.decoding / ranks_;
  // Running an image takes about a third as long as learning from it.
  const double crops = plan.window ? area_of(plan.size) / area_of(*plan.window) : 1;
  const double scoring =
      static_cast<double>(validation_images_) *
      (pace.decoding + crops / 3 * pace.mini_batch * plan.subdivisions / plan.batch);
  const auto scores =
      divide_up<std::int64_t>(plan.iterations, score_period(plan, validation_images_));
  // For the validation loss, checkpoints and charts, and for a pace that varies. The report is
  // last.
  constexpr double overhead = 1.1;
  return overhead * training + scoring * (static_cast<double>(scores) / ranks_ + 1.5) + 1;
}

double Planner::samples_within(double seconds, const Plan& plan, const train::Pace& pace) const {
  const auto counts = std::views::iota(1, limits::cfg_integer);
  const auto fits = [&](int iterations) {
    Plan trial = plan;
    trial.iterations = iterations;
    return seconds_for(trial, pace) <= seconds;
  };
  return static_cast<double>(std::ranges::partition_point(counts, fits) - counts.begin()) *
         plan.batch;
}

Plan Planner::timed_plan(const std::function<double()>& left,
                         const std::function<train::Pace(const Plan&)>& measure) const {
  Plan plan = first_plan();
  train::Pace pace = measure(plan);
  if (chooses_freely_ && !wishes_.size && !plan.window) {
    // Pixels cost passes, and the two are worth about the same once there are this many samples.
    const double wanted = std::max(4000.0, 10.0 * static_cast<double>(training_images_));
    const double ratio = samples_within(left(), plan, pace) / wanted;
    const double side = std::sqrt(area_of(plan.size)) * std::pow(ratio, ratio < 1 ? 0.5 : 0.25);
    const Size size = size_of_side(std::clamp(side, least_side(), most_side()));
    if (size != plan.size) {
      plan = plan_at(size, static_cast<double>(plan.iterations) * plan.batch);
      pace = measure(plan);
    }
  }
  const double seconds = left();
  const double samples = samples_within(seconds, plan, pace);
  if (samples >= static_cast<double>(training_images_)) return plan_at(plan.size, samples);
  const double spent = wishes_.seconds.value_or(0) - seconds;
  const auto needed_for = [&](double epochs) {
    const Plan longer = plan_at(plan.size, epochs * static_cast<double>(training_images_));
    return as_time(1.2 * (spent + seconds_for(longer, pace)));
  };
  fail(
      "{} is too short for one pass over the {} on this machine; give --time {} for one, or "
      "better --time {} for twenty",
      as_time(wishes_.seconds.value_or(0)), counted(training_images_, "training image"),
      needed_for(1), needed_for(20));
}

std::string Plan::flags() const {
  return fmt::format("--iterations {} --batch {} --size {}x{}", iterations, batch, size.width,
                     size.height);
}

double seconds_in(std::string_view time) {
  constexpr std::pair<std::string_view, double> units[] = {
      {"s", 1},     {"sec", 1},     {"second", 1},  {"seconds", 1},  {"m", 60},
      {"min", 60},  {"mins", 60},   {"minute", 60}, {"minutes", 60}, {"h", 3600},
      {"hr", 3600}, {"hour", 3600}, {"hours", 3600}};
  const std::string text = to_lower(time);
  double seconds = 0;
  for (std::string_view rest = trim(text); !rest.empty();) {
    const auto take = [&](std::size_t length) {
      const std::string_view part = rest.substr(0, length);
      rest.remove_prefix(part.size());
      return trim(part);
    };
    const std::optional<double> number = parse_number(take(rest.find_first_not_of("0123456789.")));
    const auto* const unit = std::ranges::find(units, take(rest.find_first_of("0123456789.")),
                                               &std::pair<std::string_view, double>::first);
    if (!number || unit == std::end(units)) {
      seconds = 0;
      break;
    }
    seconds += *number * unit->second;
  }
  if (seconds > 0) return seconds;
  fail("'{}' is not a length of time; give one with its unit, such as 90s, 5m or 1.5h",
       excerpt(time));
}

}  // namespace gloam::finetune
