#include "train/losses/rig.h"

#include <cmath>

namespace gloam::test {
namespace {

constexpr int gap = 3;

}  // namespace

Rig::Rig(std::string_view words, Dialect dialect, int batch) : objects(batch) {
  const darknet::Model model = lower_words(words, dialect);
  Shape shape = model.network.input_shape();
  shape.n = batch;
  network = model.network_for(shape);
  losses = train::make_losses(model.cfg, model.conventions, network);
  shape = network.graph[losses.at(losses.size() - 1)->site().input].shape;
  layout_ = Layout::channels_last(shape, shape.c + gap);
  input_.assign(layout_.n_stride * batch, NAN);
  for_each_index(shape, [&](int n, int c, int y, int x) { input()(n, c, y, x) = 0; });
}

int Rig::entries() const {
  const bool has_anchors = loss().site().needs == train::Loss::Needs::objects &&
                           !network.heads.empty() && head().side == 0;
  return layout_.shape.c / (has_anchors ? static_cast<int>(head().anchors.size()) : 1);
}

void Rig::randomize(Random& random, float low, float high) {
  std::uniform_real_distribution<float> value(low, high);
  for_each_index(layout_.shape,
                 [&](int n, int c, int y, int x) { input()(n, c, y, x) = value(random); });
}

void Rig::set(const engine::Place& place, const std::vector<float>& values, int sample) {
  ASSERT_LE(std::ssize(values), entries());
  std::ranges::copy(values, &input()(sample, place.anchor * entries(), place.row, place.column));
}

std::vector<float> Rig::delta_at(const engine::Place& place, int sample) const {
  const float* const first = &delta()(sample, place.anchor * entries(), place.row, place.column);
  return {first, first + entries()};
}

train::LossReport Rig::run(int threads) {
  constexpr float poison = 12345;
  delta_.assign(input_.size(), poison);
  ThreadPool pool(threads);
  matching = train::match_objects({losses.back()}, {{ConstView(input())}}, {objects}, pool);
  const train::LossReport report = loss().evaluate(input(), {objects, targets, &matching}, progress,
                                                   {layout_, delta_.data()}, pool);
  int misplaced = 0;
  for (int i = 0; i < std::ssize(delta_); ++i) {
    if ((delta_[i] == poison) != (i % layout_.w_stride >= layout_.shape.c)) ++misplaced;
  }
  EXPECT_EQ(misplaced, 0) << "every element must be written, and no gap";
  return report;
}

std::vector<train::Assignment> Rig::assignments() {
  return loss().assignments(input(), {objects, targets, &matching}, progress);
}

testing::AssertionResult Rig::descends(const std::function<double(const Doubles&)>& scalar) {
  if (!loss().is_gradient()) return testing::AssertionFailure() << "the loss claims no gradient";
  run();
  constexpr double step = 1e-6;
  Exact point = Exact::of(input());
  Exact slopes = point;
  for (std::size_t i = 0; i < point.values.size(); ++i) {
    const double value = point.values[i];
    point.values[i] = value - step;
    const double below = scalar(point.view());
    point.values[i] = value + step;
    slopes.values[i] = (below - scalar(point.view())) / (2 * step);
    point.values[i] = value;
  }
  return is_close(Exact::of(delta()), slopes, 2e-6);
}

std::string training_error(std::string_view words, Dialect dialect) {
  const darknet::Model model = lower_words(words, dialect);
  return error_of([&] { train::make_losses(model.cfg, model.conventions, model.network); });
}

float logit(float probability) {
  return std::log(probability / (1 - probability));
}

double sigmoid(double x) {
  return 1 / (1 + std::exp(-x));
}

double square(double x) {
  return x * x;
}

double binary_cross_entropy(double x, double target) {
  return -target * std::log(sigmoid(x)) - (1 - target) * std::log(sigmoid(-x));
}

double log_sum_exp(const double* first, int count, std::ptrdiff_t stride, double temperature) {
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += std::exp(first[i * stride] / temperature);
  return std::log(sum);
}

}  // namespace gloam::test
