#pragma once

#include <functional>

#include "darknet/model.h"
#include "tools/finetune/finetune.h"
#include "tools/project/dataset.h"

namespace gloam::finetune {

/// Turns wishes into a plan for one model and one data set.
class Planner {
 public:
  /// Unless it `chooses_freely`, the size and the batch are the model's own, where no wish gives
  /// others. The arguments must outlive it.
  Planner(const darknet::Model& model, const project::Dataset& set, const Wishes& wishes, int ranks,
          bool chooses_freely);

  /// For wishes without a time. With one, it is the plan to measure first.
  Plan first_plan() const;

  /// The plan that ends, with its scoring, in the seconds that are `left()`. `measure` times one.
  /// Throws Error if those are too few for one pass over the images.
  Plan timed_plan(const std::function<double()>& left,
                  const std::function<train::Pace(const Plan&)>& measure) const;

  /// The iterations between scores.
  static std::int64_t score_period(const Plan& plan, std::int64_t validation_images);

 private:
  Size size_of_side(double side) const;
  /// The root of the area at which the objects are large enough to find, and beyond which more
  /// pixels are wasted.
  double least_side() const;
  double most_side() const;
  std::optional<Size> window_for(Size size) const;
  Plan plan_at(Size size, double samples) const;
  double seconds_for(const Plan& plan, const train::Pace& pace) const;
  /// The most samples that a plan at this size can take in the time.
  double samples_within(double seconds, const Plan& plan, const train::Pace& pace) const;

  const darknet::Model& model_;
  const Wishes& wishes_;
  int ranks_;
  bool chooses_freely_;
  std::int64_t training_images_;
  std::int64_t validation_images_;
  /// Of a typical image.
  double width_;
  double height_;
  /// Each object's size, as the root of its share of its image's area. They are sorted.
  std::vector<double> object_sides_;
  /// In pixels: the cells of the finest head, and what the input's sides must be multiples of.
  int finest_cell_ = 0;
  int step_ = 32;
};

}  // namespace gloam::finetune
