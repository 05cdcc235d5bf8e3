// tests/frontends/cli/test_anchor_free_loss.py compares three heads together with another program.

#include <numbers>

#include "train/losses/rig.h"

namespace gloam::test {
namespace {

using testing::HasSubstr;
using train::Object;
using train::Positive;

constexpr int columns = 6;
constexpr int rows = 4;

/// Its cells are 8 pixels square.
std::string head_of(int filters, std::string_view head, std::string_view activation = "linear") {
  return fmt::format(
      "[net] width={} height={} channels=1 [conv] filters={} size=8 stride=8 activation={} {} "
      "classes=2",
      8 * columns, 8 * rows, filters, activation, head);
}

/// Left, top, right and bottom, in cells.
using Edges = std::array<double, 4>;

Edges edges_of(const engine::RelativeBox& box) {
  return {(box.x - box.width / 2.0) * columns, (box.y - box.height / 2.0) * rows,
          (box.x + box.width / 2.0) * columns, (box.y + box.height / 2.0) * rows};
}

/// The papers' loss in double precision, for the positives that the rig's last run chose.
class Formula {
 public:
  explicit Formula(Rig& rig) : rig_(rig), head_(rig.head()), bins_(head_.coords / 4) {}

  double operator()(const Rig::Doubles& input) {
    double sum = 0;
    for (int sample = 0; sample < input.shape.n; ++sample) {
      const std::vector<Positive>& positives = rig_.matching.positives.begin()->second[sample];
      engine::for_each_place(input.shape, head_, [&](const engine::Place& place) {
        std::vector<double> entries(head_.entries());
        for (int i = 0; i < head_.entries(); ++i) {
          entries[i] = input(sample, place.anchor * head_.entries() + i, place.row, place.column);
        }
        const auto own = std::ranges::find(positives, place, &Positive::place);
        const Positive* const positive = own == positives.end() ? nullptr : &*own;
        sum += scores(entries, positive);
        if (positive) sum += positive->target * sides(entries, *positive);
      });
    }
    return sum * input.shape.n / rig_.matching.total;
  }

 private:
  double scores(std::span<const double> entries, const Positive* positive) const {
    const double target = positive ? positive->target : 0;
    double sum = head_.has_objectness ? 3 * binary_cross_entropy(entries[head_.coords], target) : 0;
    for (int id = 0; id < 2; ++id) {
      const double is_own = positive && positive->object->class_id == id ? 1 : 0;
      const double entry = entries[entries.size() - 2 + id];
      sum += 0.5 * (head_.has_objectness ? target * binary_cross_entropy(entry, is_own)
                                         : binary_cross_entropy(entry, target * is_own));
    }
    return sum;
  }

  double log_share(std::span<const double> entries, int side, int bin) const {
    return entries[side * bins_ + bin] - log_sum_exp(&entries[side * bins_], bins_, 1);
  }

  Edges decode(std::span<const double> entries, const engine::Place& at) const {
    Edges edges{};
    for (int side = 0; side < 4; ++side) {
      const int axis = side % 2;
      const double cell = axis == 0 ? at.column : at.row;
      const double sign = side < 2 ? -1 : 1;
      if (head_.gives_distances) {
        double distance = bins_ == 1 ? entries[side] : 0;
        for (int bin = 1; bin < bins_; ++bin) {
          distance += bin * std::exp(log_share(entries, side, bin));
        }
        edges[side] = cell + 0.5 + sign * distance;
        continue;
      }
      const Head::Anchor& anchor = head_.anchors[at.anchor];
      const double offset = head_.kind == Head::Kind::yolo
                                ? 0.5 + head_.scale_xy * (sigmoid(entries[axis]) - 0.5)
                                : entries[axis];
      const double growth =
          head_.new_coords ? square(2 * sigmoid(entries[2 + axis])) : std::exp(entries[2 + axis]);
      const double unit = axis == 0 ? anchor.width * columns : anchor.height * rows;
      edges[side] = cell + offset + sign * growth * unit / 2;
    }
    return edges;
  }

  double sides(std::span<const double> entries, const Positive& positive) {
    const Edges a = decode(entries, positive.place);
    const Edges b = edges_of(positive.object->box);
    double shared = 1;
    double distance = 0;
    double diagonal = 0;
    for (int low = 0, high = 2; low < 2; ++low, ++high) {
      shared *= std::max(std::min(a[high], b[high]) - std::max(a[low], b[low]), 0.0);
      distance += square(a[low] + a[high] - b[low] - b[high]) / 4;
      diagonal += square(std::max(a[high], b[high]) - std::min(a[low], b[low]));
    }
    const auto area = [](const Edges& e) { return (e[2] - e[0]) * (e[3] - e[1]); };
    const auto angle = [](const Edges& e) { return std::atan((e[2] - e[0]) / (e[3] - e[1])); };
    const double iou = shared / (area(a) + area(b) - shared);
    const double shape = square(2 * (angle(a) - angle(b)) / std::numbers::pi);
    const double weight = weights_.emplace(&positive, shape / (1 - iou + shape)).first->second;
    double sum = 7.5 * (1 - iou + distance / diagonal + weight * shape);
    for (int side = 0; side < 4 && bins_ > 1; ++side) {
      const double centre = (side % 2 == 0 ? positive.place.column : positive.place.row) + 0.5;
      const double wanted = std::clamp((side < 2 ? -1 : 1) * (b[side] - centre), 0.0, bins_ - 1.01);
      const int below = static_cast<int>(wanted);
      sum -= 1.5 / 4 *
             std::lerp(log_share(entries, side, below), log_share(entries, side, below + 1),
                       wanted - below);
    }
    return sum;
  }

  Rig& rig_;
  const Head& head_;
  int bins_;
  /// The weight of the shape's penalty stays as it is at first.
  std::map<const Positive*, double> weights_;
};

class AlignedHeads : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(
    EachKind, AlignedHeads,
    testing::Values(
        head_of(18, "[anchor_free] bins=4"), head_of(6, "[anchor_free]"),
        head_of(6, "[anchor_free] top_k=9"),
        head_of(7, "[anchor_free] boxes=offsets objectness=1 objectness_gain=3"),
        head_of(14, "[yolo] task_aligned=1 num=2 anchors=9,14,20,12 objectness_gain=3"),
        head_of(14, "[yolo] task_aligned=1 num=2 anchors=9,14,20,12 objectness_gain=3 scale_x_y=2"),
        head_of(7, "[yolo] task_aligned=1 anchors=12,12 objectness_gain=3 scale_x_y=2 new_coords=1",
                "logistic")),
    [](const auto& each) { return std::to_string(each.index); });

TEST_P(AlignedHeads, DeltaIsTheNegativeGradientOfThePapersLoss) {
  Rig rig(GetParam(), Dialect::alexeyab, 3);
  rig.objects[0] = {{{0.41F, 0.52F, 0.43F, 0.61F}, 1}, {{0.63F, 0.44F, 0.31F, 0.47F}, 0}};
  rig.objects[2] = {{{0.93F, 0.18F, 0.12F, 0.33F}, 0}, {{0.48F, 0.51F, 0.91F, 0.93F}, 1}};
  Random random(1);
  rig.randomize(random, 0.2F, 1.4F);
  const train::LossReport report = rig.run();
  ASSERT_GE(report.head.value_or(train::HeadStatistics()).positives, 3);

  Formula formula(rig);
  EXPECT_NEAR(report.cost / formula(Exact::of(rig.input()).view()), 1, 1e-5);
  const train::Matching first = rig.matching;
  EXPECT_TRUE(rig.descends(Formula(rig)));
  const std::vector<float> alone = rig.delta_at(first.positives.begin()->second[0].front().place);
  EXPECT_EQ(rig.run(3).cost, report.cost);
  EXPECT_EQ(rig.delta_at(first.positives.begin()->second[0].front().place), alone);
}

TEST_P(AlignedHeads, AnEntryThatIsNotFiniteIsReportedAndHugeOnesAreNot) {
  Rig rig(GetParam());
  rig.objects[0] = {{{0.5F, 0.5F, 0.5F, 0.5F}}};
  Random random(2);
  rig.randomize(random, -1e4F, 1e4F);
  const train::LossReport huge = rig.run();
  EXPECT_TRUE(huge.is_finite && std::isfinite(huge.cost));
  rig.input()(0, rig.head().coords, 0, 0) = NAN;
  EXPECT_FALSE(std::isfinite(rig.run().cost));
}

/// Each cell predicts the box of two cells by two around its centre.
struct EvenBoxes : Rig {
  explicit EvenBoxes(std::string_view keys = "")
      : Rig(head_of(6, fmt::format("[anchor_free] {}", keys))) {
    engine::for_each_place({1, 6, rows, columns}, head(), [&](auto at) { set(at, {1, 1, 1, 1}); });
  }

  std::vector<Positive> positives() {
    run();
    return matching.positives.begin()->second[0];
  }
};

Object at_cells(float x, float y, float width, float height) {
  return {{x / columns, y / rows, width / columns, height / rows}};
}

TEST(TaskAlignment, TheBestBoxLearnsItsOverlapAndAtMostTenLearn) {
  EvenBoxes rig;
  rig.objects[0] = {at_cells(2.5F, 1.5F, 2, 2)};
  ASSERT_EQ(rig.positives().size(), 1);  // the neighbours' centres are on the edge
  EXPECT_EQ(rig.positives()[0].place, (engine::Place{1, 2}));
  EXPECT_NEAR(rig.positives()[0].target, 1, 1e-6);

  rig.objects[0] = {at_cells(3, 2, 4, 4)};
  const std::vector<Positive> positives = rig.positives();
  EXPECT_EQ(positives.size(), 10);
  // An IoU of 1/4, less half a cell each way in a hull of 4 by 4.
  EXPECT_NEAR(std::ranges::max(positives, {}, &Positive::target).target, 0.25 - 0.5 / 32, 1e-6);
}

TEST(TaskAlignment, AHeadWithoutNmsGivesEachObjectTheOneBoxThatScoresBest) {
  EvenBoxes rig("top_k=5");
  rig.objects[0] = {at_cells(3, 2, 2, 2)};
  rig.set({2, 3}, {1, 1, 1, 1, 3});
  ASSERT_EQ(rig.positives().size(), 1);
  EXPECT_EQ(rig.positives()[0].place, (engine::Place{2, 3}));
}

TEST(TaskAlignment, ABoxThatTwoObjectsWantLearnsTheOneThatItOverlapsBest) {
  EvenBoxes rig;
  for (const int better : {0, 1}) {
    rig.objects[0].assign(2, at_cells(2.5F, 1.5F, 1.5F, 1.5F));
    rig.objects[0][better] = at_cells(2.5F, 1.5F, 1.9F, 1.9F);
    ASSERT_EQ(rig.positives().size(), 1);
    EXPECT_EQ(rig.positives()[0].object, &rig.objects[0][better]);
  }
}

TEST(TaskAlignment, AnObjectBetweenTheCellsCentresIsStillLearnt) {
  EvenBoxes rig;
  rig.objects[0] = {at_cells(3, 2, 0.9F, 0.9F)};
  EXPECT_EQ(rig.positives().size(), 4);
  EXPECT_EQ(std::ranges::count(rig.assignments(), train::Assignment::Role::positive,
                               &train::Assignment::role),
            4);
}

TEST(TaskAlignment, NamesWhatIsWrong) {
  EXPECT_THAT(training_error(head_of(7, "[yolo] task_aligned=1 anchors=9,9 new_coords=1")),
              HasSubstr("activation=logistic"));
  EXPECT_THAT(training_error(head_of(6, "[anchor_free] box_gain=-1")), HasSubstr("box_gain"));
  EvenBoxes rig;
  rig.objects[0] = {{{0.5F, 0.5F, 0.5F, 0.5F}, 2}};
  EXPECT_THROW(rig.run(), Error);
}

}  // namespace
}  // namespace gloam::test
