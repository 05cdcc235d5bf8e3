#include "train/losses/task_aligned.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

namespace gloam::train {
namespace {

using engine::Place;
using engine::RelativeBox;

/// With `new_coords`, the layer before has applied the logistic. Its derivative would all but stop
/// a wrong entry from learning, so the loss goes round it.
graph::Value entries_before_logistic(const LossLayer& layer) {
  const Head& head = layer.head();
  if (!head.new_coords) return head.input;
  const graph::Node& node = layer.network.graph[head.input];
  const auto* const activate = node.as<graph::Activate>();
  if (!activate || activate->activation != graph::Activation::logistic) {
    layer.section().reject({"task_aligned", "new_coords"},
                           "needs activation=logistic in the layer before; set that");
  }
  return node.inputs.front();
}

/// How a box and the truth lie along one axis, with the slopes by the box's centre and size.
struct Extents {
  struct Length {
    double value;
    double by_centre;
    double by_size;
  };

  Extents(double centre, double size, double true_centre, double true_size) {
    const double low = centre - size / 2;
    const double high = centre + size / 2;
    const double true_low = true_centre - true_size / 2;
    const double true_high = true_centre + true_size / 2;
    const auto between = [](double from, double to, bool is_from_own, bool is_to_own) {
      return Length{to - from, static_cast<double>(is_to_own - is_from_own),
                    (is_to_own + is_from_own) / 2.0};
    };
    const bool starts_later = low > true_low;
    const bool ends_sooner = high < true_high;
    shared = between(std::max(low, true_low), std::min(high, true_high), starts_later, ends_sooner);
    if (shared.value < 0) shared = {};
    hull = between(std::min(low, true_low), std::max(high, true_high), !starts_later, !ends_sooner);
  }

  Length shared{};
  Length hull{};
};

/// One head's entries for one sample.
struct Level {
  const AlignedHead& head;
  const ConstView& input;
  /// The index of its first box among those of all levels.
  int first_box;
};

/// The cells, from the first to before the last, whose centres are less than `reach` from a point.
/// Both are in cells.
std::pair<int, int> cells_near(float point, float reach, int cells) {
  const auto cell = [&](float at) {
    return static_cast<int>(std::clamp(at, 0.0F, static_cast<float>(cells)));
  };
  return {cell(std::floor(point - reach + 0.5F)), cell(std::ceil(point + reach - 0.5F))};
}

/// Assigns the objects of one sample.
class SampleMatcher {
 public:
  SampleMatcher(std::span<const Level> levels, int boxes, int sample)
      : levels_(levels), sample_(sample), decoded_(boxes), claims_(boxes) {
    for (const Level& level : levels) {
      finest_ = std::max(finest_, level.input.shape, [](auto& a, auto& b) { return a.w < b.w; });
    }
  }

  void match(std::span<const Object> objects, Matching& into) {
    std::vector<Candidate> candidates;
    for (const Object& object : objects) {
      candidates.clear();
      for (const Level& level : levels_) add_candidates(level, object, candidates);
      claim_best(candidates);
    }
    // An object's best box should score as high as the best of its boxes overlaps it.
    std::vector<Candidate> best(objects.size());
    for (const Candidate& box : claims_) {
      if (box.claimants == 0) continue;
      Candidate& own = best[box.object - objects.data()];
      own.alignment = std::max(own.alignment, box.alignment);
      own.overlap = std::max(own.overlap, box.overlap);
    }
    for (const Candidate& box : claims_) {
      if (box.claimants == 0 || box.alignment == 0) continue;
      const Candidate& own = best[box.object - objects.data()];
      const auto target = static_cast<float>(box.alignment / own.alignment * own.overlap);
      into.positives.at(box.level->head.head().layer)[sample_].push_back(
          {box.place, box.object, target});
    }
  }

 private:
  struct Candidate {
    const Level* level = nullptr;
    Place place;
    int index = 0;
    const Object* object = nullptr;
    double overlap = 0;
    double alignment = 0;
    int claimants = 0;
  };

  /// A [yolo] box's centre cannot go far from its cell. Any other box may learn an object that its
  /// cell is in, and a tiny object counts as two of the finest cells across, so that it has some.
  void add_candidates(const Level& level, const Object& object, std::vector<Candidate>& found) {
    const Head& head = level.head.head();
    const Shape& grid = level.input.shape;
    const auto along = [&](float centre, float size, int cells, int finest) {
      constexpr float for_ties = 1e-4F;
      const auto count = static_cast<float>(cells);
      const float reach = head.kind == Head::Kind::yolo
                              ? std::max(head.scale_xy, 1.0F) / 2 + for_ties
                              : std::max(size / 2, 1 / static_cast<float>(finest)) * count;
      return cells_near(centre * count, reach, cells);
    };
    const auto [left, right] = along(object.box.x, object.box.width, grid.w, finest_.w);
    const auto [top, bottom] = along(object.box.y, object.box.height, grid.h, finest_.h);
    for (int row = top; row < bottom; ++row) {
      for (int column = left; column < right; ++column) {
        for (int anchor = 0; anchor < std::ssize(head.anchors); ++anchor) {
          found.push_back(candidate(level, {row, column, anchor}, object));
        }
      }
    }
  }

  Candidate candidate(const Level& level, const Place& place, const Object& object) {
    const Shape& grid = level.input.shape;
    const auto anchors = static_cast<int>(level.head.head().anchors.size());
    const int index =
        level.first_box + (place.row * grid.w + place.column) * anchors + place.anchor;
    const float* const entries =
        level.input.pixel(sample_, place.row, place.column) + level.head.offset(place);
    std::optional<RelativeBox>& box = decoded_[index];
    if (!box) box = level.head.box(entries, grid, place);

    const double overlap = CompleteIou(*box, object.box, aspect_of(grid)).value;
    const double cube = overlap * overlap * overlap;
    const float score = level.head.score(entries, level.head.rules().class_of(object));
    const double alignment = std::sqrt(score) * cube * cube;
    // A NaN is left to the loss, which reports it.
    if (std::isnan(alignment) || overlap <= 0 || alignment == 0) {
      return {&level, place, index, &object};
    }
    return {&level, place, index, &object, overlap, alignment};
  }

  /// A box that several objects claim learns the one that it overlaps best, even if that one has
  /// not claimed it.
  void claim_best(std::vector<Candidate>& candidates) {
    const auto count =
        std::min<std::ptrdiff_t>(levels_.back().head.positives(), std::ssize(candidates));
    std::ranges::partial_sort(
        candidates, candidates.begin() + count, std::greater(),
        [](const Candidate& one) { return std::pair(one.alignment, -one.index); });
    if (rivals_.empty()) rivals_.resize(claims_.size());
    for (std::ptrdiff_t rank = 0; rank < std::ssize(candidates); ++rank) {
      const Candidate& one = candidates[rank];
      Candidate& rival = rivals_[one.index];
      Candidate& claim = claims_[one.index];
      if (one.overlap > rival.overlap) rival = one;
      const bool claims = rank < count && one.alignment > 0;
      const int claimants = claim.claimants + (claims ? 1 : 0);
      if (claimants > 1 || claims) claim = claimants > 1 ? rival : one;
      claim.claimants = claimants;
    }
  }

  std::span<const Level> levels_;
  int sample_;
  Shape finest_;
  /// These three by a box's index.
  std::vector<std::optional<RelativeBox>> decoded_;
  std::vector<Candidate> claims_;
  std::vector<Candidate> rivals_;
};

}  // namespace

AlignedHead::AlignedHead(const LossLayer& layer)
    : head_(layer.head()),
      rules_(layer.section(), {.classes = head_.classes},
             darknet::read_class_map(layer.section(), head_.classes)),
      // A head that does without NMS must give each object one box.
      positives_(layer.section().find("top_k") ? 1 : 10),
      logits_(entries_before_logistic(layer)) {}

RelativeBox AlignedHead::box(const float* entries, const Shape& grid, const Place& at) const {
  const engine::BoxCoder coder(head_, grid);
  if (!head_.new_coords) return coder.decode(entries, at);
  engine::Coordinates squashed;
  std::transform(entries, entries + 4, squashed.begin(), engine::logistic);
  return coder.decode(squashed.data(), at);
}

float AlignedHead::score(const float* entries, int class_id) const {
  const float gate = head_.has_objectness ? engine::logistic(entries[head_.coords]) : 1;
  return gate * engine::logistic(entries[first_class() + class_id]);
}

Matching match_objects(const Losses& losses, std::span<const ConstView> inputs, const Truth& truth,
                       ThreadPool& pool) {
  Matching matching;
  std::vector<Level> levels;
  int boxes = 0;
  for (std::size_t index = 0; index < losses.size(); ++index) {
    const AlignedHead* const head = losses[index]->aligned_head();
    if (!head) continue;
    const Shape& grid = inputs[index].shape;
    head->rules().check(truth, grid.n);
    matching.positives[head->head().layer].resize(grid.n);
    levels.push_back({*head, inputs[index], boxes});
    boxes += grid.h * grid.w * static_cast<int>(head->head().anchors.size());
  }
  if (levels.empty()) return matching;

  pool.parallel_for(levels.front().input.shape.n, [&](int sample, int) {
    SampleMatcher(levels, boxes, sample).match(truth.objects[sample], matching);
  });
  double total = 0;
  for (const auto& [layer, samples] : matching.positives) {
    for (const std::vector<Positive>& positives : samples) {
      for (const Positive& positive : positives) total += positive.target;
    }
  }
  matching.total = std::max(total, 1.0);
  return matching;
}

CompleteIou::CompleteIou(const RelativeBox& box, const RelativeBox& truth, float aspect) {
  constexpr double tiny = 1e-12;
  constexpr double angle_scale = 4 / (std::numbers::pi * std::numbers::pi);
  const std::array<double, 2> units{aspect, 1};
  const std::array<double, 2> size{units[0] * box.width, box.height};
  const std::array<double, 2> true_size{units[0] * truth.width, truth.height};
  const std::array<double, 2> offset{units[0] * (box.x - truth.x), box.y - truth.y};
  const std::array axes{Extents(offset[0], size[0], 0, true_size[0]),
                        Extents(offset[1], size[1], 0, true_size[1])};

  const double shared = axes[0].shared.value * axes[1].shared.value;
  const double united = size[0] * size[1] + true_size[0] * true_size[1] - shared + tiny;
  const double iou = shared > 0 ? shared / united : 0;
  const double distance = offset[0] * offset[0] + offset[1] * offset[1];
  const double diagonal =
      axes[0].hull.value * axes[0].hull.value + axes[1].hull.value * axes[1].hull.value + tiny;
  const double angle = std::atan2(size[0], size[1]) - std::atan2(true_size[0], true_size[1]);
  const double shape = angle_scale * angle * angle;
  const double weight = shape / (1 - iou + shape + tiny);
  value = iou - distance / diagonal - weight * shape;

  const double turn =
      2 * weight * angle_scale * angle / (size[0] * size[0] + size[1] * size[1] + tiny);
  for (int axis = 0; axis < 2; ++axis) {
    const Extents& own = axes[axis];
    const int other = 1 - axis;
    const auto slope = [&](double of_shared, double of_hull, double of_size) {
      const double area = of_shared * axes[other].shared.value;
      const double of_iou = shared > 0 ? (area - iou * (of_size * size[other] - area)) / united : 0;
      return of_iou + 2 * own.hull.value * of_hull * distance / (diagonal * diagonal);
    };
    gradient[axis] = units[axis] * (slope(own.shared.by_centre, own.hull.by_centre, 0) -
                                    2 * offset[axis] / diagonal);
    gradient[2 + axis] = units[axis] * (slope(own.shared.by_size, own.hull.by_size, 1) -
                                        turn * (axis == 0 ? size[1] : -size[0]));
  }
}

}  // namespace gloam::train
