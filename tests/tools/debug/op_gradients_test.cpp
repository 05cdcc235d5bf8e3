// Each op's gradient rule, against finite differences at every element of every operand.

#include <gmock/gmock.h>

#include <functional>
#include <map>
#include <set>

#include "core/graph/noise.h"
#include "tools/debug/gradients.h"
#include "train/trainer/training_graph.h"

namespace gloam::graph {
namespace {

constexpr Shape image{2, 4, 5, 3};
constexpr Shape channels{.c = image.c};
constexpr Window uneven{{.size = 3, .stride = 2, .pad_before = 1, .pad_after = 2},
                        {.size = 2, .dilation = 2, .pad_before = 1}};

/// A test network of one op, whose operands are all learned arrays.
class OneOp {
 public:
  OneOp() {
    add(Input{});
    add(Input{seed_shape});
    subject_.input = {0};
  }

  static constexpr Value seed = 1;

  Value array(const Shape& shape, float low = -1, float high = 1) {
    Network& network = subject_.network;
    const std::int64_t offset =
        std::exchange(network.parameter_count, network.parameter_count + shape.size());
    network.parameters.push_back({ParameterArray::Role::weights, 0, offset, shape});
    std::ranges::copy(test::random_values(random_, shape.size(), low, high),
                      std::back_inserter(subject_.parameters));
    return add(Parameter{shape, offset});
  }

  Value add(Op op, std::vector<Value> inputs = {}) {
    return subject_.network.graph.add(std::move(op), std::move(inputs));
  }

  debug::TestNetwork ending_in(Op op, std::vector<Value> inputs) {
    subject_.seeded = {add(std::move(op), std::move(inputs))};
    return subject_;
  }

 private:
  test::Random random_{1};
  debug::TestNetwork subject_;
};

debug::TestNetwork op_on(const Op& op, const std::vector<Shape>& shapes, float low = -1,
                         float high = 1) {
  OneOp rig;
  std::vector<Value> operands;
  for (const Shape& shape : shapes) operands.push_back(rig.array(shape, low, high));
  return rig.ending_in(op, operands);
}

debug::TestNetwork batch_norm_on_moments(const BatchNorm& op) {
  OneOp rig;
  const Value x = rig.array(image);
  const Value moments = rig.add(Moments{}, {x});
  return rig.ending_in(
      op, {x, rig.array(channels), rig.array(channels), rig.add(Slice{channels}, {moments}),
           rig.add(Slice{channels, {image.c}}, {moments})});
}

debug::TestNetwork batch_norm_on_constants() {
  OneOp rig;
  return rig.ending_in(
      BatchNorm{1e-5F},
      {rig.array(image), rig.array(channels), rig.array(channels),
       rig.add(Constant{channels, {0.1F, -0.2F}}), rig.add(Constant{channels, {0.5F, 2, 1}})});
}

debug::TestNetwork dropout() {
  OneOp rig;
  return rig.ending_in(Dropout{0.4F, 7}, {rig.array(image), OneOp::seed});
}

std::vector<debug::TestNetwork> op_cases() {
  using Normalize = NormalizeChannels;
  constexpr Shape filters{6, 2, 3, 2};
  constexpr Shape convolved{2, 6, 3, 2};
  constexpr Lattice lattice{.first_channel = 1, .step = 2, .first_row = 1, .first_sample = 1};
  std::vector<debug::TestNetwork> cases{
      op_on(Convolution{uneven, 2}, {image, filters, {.c = 6}}),
      op_on(TransposedConvolution{uneven, 2, image}, {convolved, filters}),
      op_on(TransposedConvolution{uneven, 2, image}, {convolved, filters, image}),
      op_on(Pool{Pool::Kind::max, {{3, 2, 1, 1, 1}, {2, 1, 1, 0, 1}}}, {image}),
      op_on(Pool{Pool::Kind::mean, {{3, 2, 1, 1, 1}, {2, 1, 1, 0, 1}}}, {image}),
      batch_norm_on_moments({1e-5F, true}),
      batch_norm_on_moments({1e-5F, true, Activation::mish}),
      batch_norm_on_constants(),
      op_on(Binarize{}, {filters}),
      op_on(Affine{-1.5F, 2}, {image}),
      op_on(Power{-0.75F}, {image}, 0.5F, 2),
      dropout(),
      op_on(Sum{{2, 1, 5, 1}}, {image}),
      op_on(Softmax{{1, 3}, 0.7F}, {image}),
      op_on(Normalize{Normalize::Kind::clamp, 0.1F, 0.05F}, {image}),
      op_on(Normalize{Normalize::Kind::exp, 0.1F}, {image}),
      op_on(Normalize{Normalize::Kind::shifted_exp, 0.1F}, {image}),
      op_on(Concat{}, {image, {2, 1, 5, 3}}),
      op_on(Concat{Concat::Axis::samples}, {image, {1, 4, 5, 3}}),
      op_on(Slice{{1, 2, 2, 2}, lattice}, {image}),
      op_on(Slice{{1, 2, 5, 3}, {.first_channel = 1, .first_sample = 1}}, {image}),
      op_on(Pad{image, lattice, -1}, {{1, 2, 2, 2}}),
      op_on(Upsample{3}, {image}),
      op_on(Permute{{2, 2, 2, 15}, {0, 3, 1, 2}, {2, 5, 4, 3}}, {image})};
  for (const auto kind : {Arithmetic::Kind::add, Arithmetic::Kind::multiply}) {
    for (const Shape& second : {image, channels, Shape{2, 1, 5, 3}}) {
      cases.push_back(op_on(Arithmetic{kind}, {image, second}));
    }
  }
  for (int activation = 0; activation <= static_cast<int>(Activation::hard_mish); ++activation) {
    cases.push_back(op_on(Activate{static_cast<Activation>(activation)}, {image}, -7, 7));
  }
  return cases;
}

std::string_view checked_op(const debug::TestNetwork& subject) {
  return name_of(subject.network.graph[subject.seeded.front()].op);
}

template <class... Ops>
std::set<std::string_view> names_of(std::type_identity<std::variant<Ops...>>) {
  return {Ops::name...};
}

TEST(OpGradients, AgreeWithFiniteDifferences) {
  int index = 0;
  for (const debug::TestNetwork& subject : op_cases()) {
    EXPECT_TRUE(test::has_true_gradients(subject, 1000))
        << checked_op(subject) << ", case " << index;
    ++index;
  }
}

TEST(OpGradients, EveryOpIsCheckedOrHasNoGradient) {
  using WithoutGradient =
      std::variant<Input, Parameter, Variable, State, Constant, Accumulate, Detach, RandomCrop,
                   Moments,         // part of its batch norm's rule
                   Attention,       // training has its steps in its place
                   FoldBatchNorm>;  // made only for inference
  std::set<std::string_view> covered = names_of(std::type_identity<WithoutGradient>{});
  // The ops that only rules emit are checked by being emitted.
  using OnlyBackward =
      std::variant<FilterGradient, ActivateGradient, ArgMax, PoolGradient, BatchNormSums,
                   BatchNormGradient, SoftmaxGradient, NormalizeChannelsGradient>;
  const std::set<std::string_view> backward = names_of(std::type_identity<OnlyBackward>{});
  for (const debug::TestNetwork& subject : op_cases()) {
    covered.insert(checked_op(subject));
    const train::VariableLayout layout(subject.network);
    const Graph graph = training_graph(subject.network, layout, {.seeded = subject.seeded});
    for (Value value = 0; value < graph.size(); ++value) {
      if (backward.contains(name_of(graph[value].op))) covered.insert(name_of(graph[value].op));
    }
  }
  EXPECT_THAT(covered, testing::ContainerEq(names_of(std::type_identity<Op>{})));
}

TEST(OpGradients, SeveralReadersAddUp) {
  OneOp rig;
  const Value x = rig.array(image);
  const Value filters = rig.array({4, 4, 1, 1});
  const Value bias = rig.array(channels);
  const Value once = rig.add(Convolution{}, {x, filters, bias});
  const Value twice = rig.add(Convolution{}, {once, filters, bias});
  const Value overlapping = rig.add(
      Concat{}, {rig.add(Slice{{2, 3, 5, 3}}, {once}), rig.add(Slice{{2, 1, 5, 3}, {2}}, {once})});
  const Value product = rig.add(Arithmetic{Arithmetic::Kind::multiply}, {twice, overlapping});
  EXPECT_TRUE(test::has_true_gradients(rig.ending_in(Arithmetic{}, {product, x}), 1000));
}

TEST(GradientChecker, FindsAGradientThatIgnoresTheBatchStatistics) {
  const auto checks = check_gradients(batch_norm_on_moments({1e-5F, false}), {.probes = 3});
  ASSERT_EQ(checks.size(), 4);
  EXPECT_EQ(checks[1].disagreed, 3);  // x
  EXPECT_FALSE(checks[1].passes());
  EXPECT_TRUE(checks[2].passes());  // the scale
}

TEST(GradientChecker, NeitherPassesNorBlamesWhatLiesOnAKink) {
  const debug::GradientCheck check =
      check_gradients(op_on(Activate{Activation::leaky}, {image}, 0, 0)).back();
  EXPECT_EQ(check.skipped, 2);
  EXPECT_EQ(check.disagreed, 0);
  EXPECT_FALSE(check.passes());
}

TEST(GradientChecker, StepsAroundAKinkThatIsNear) {
  EXPECT_TRUE(
      test::has_true_gradients(op_on(Activate{Activation::relu}, {channels}, 2e-7F, 5e-7F)));
}

}  // namespace
}  // namespace gloam::graph
