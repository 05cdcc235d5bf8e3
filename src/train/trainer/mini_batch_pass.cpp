#include "train/trainer/mini_batch_pass.h"

#include <cmath>
#include <limits>
#include <stdexcept>
#include <utility>

#include "core/graph/noise.h"
#include "train/trainer/training_graph.h"

namespace gloam::train {
namespace {

constexpr int seed_input = 1;

void scale_in_place(const View& delta, float scale, ThreadPool& pool) {
  const Shape& shape = delta.shape;
  pool.parallel_for(shape.n * shape.h, [&](int row, int) {
    for (int x = 0; x < shape.w; ++x) {
      for (float& value : std::span(delta.pixel(row / shape.h, row % shape.h, x), shape.c)) {
        value *= scale;
      }
    }
  });
}

/// What each convolution gives after its batch norm and activation, within recurrent layers too.
std::vector<graph::Value> convolution_outputs(const Network& network) {
  std::vector<graph::Value> outputs;
  for (graph::Value value = 0; value < network.graph.size(); ++value) {
    const graph::Node& node = network.graph[value];
    if (node.as<graph::Convolution>()) {
      const std::string& type = network.layers[node.layer].type;
      if (type == "convolutional" || type == "crnn" || type == "conv_lstm") {
        outputs.push_back(value);
      }
    } else if ((node.as<graph::BatchNorm>() || node.as<graph::Activate>()) && !outputs.empty() &&
               outputs.back() == node.inputs[0] &&
               network.graph[outputs.back()].layer == node.layer) {
      outputs.back() = value;
    }
  }
  return outputs;
}

}  // namespace

std::unique_ptr<MiniBatchPass> make_training_pass(const darknet::Model& model, const Shape& input,
                                                  const darknet::Regime& regime,
                                                  const VariableLayout& layout,
                                                  const Executor& executor) {
  Network network = model.network_for(input, regime);
  Losses losses = make_losses(model.cfg, model.conventions, network);
  if (losses.empty()) {
    fail_at(network.layers.back().where,
            "no layer has a loss, so there is nothing to train; end the network with one that has, "
            "such as [yolo], [softmax] or [cost]");
  }
  Taps taps;
  for (const auto& loss : losses) {
    const Loss::Site& site = loss->site();
    // A frozen layer's loss is still reported, but its δ goes nowhere.
    taps.seeded.push_back(network.layers[site.layer].freezing.is_detached
                              ? network.graph.add(graph::Detach{}, {site.seeded}, site.layer)
                              : site.seeded);
  }
  if (model.cfg.net.flag("try_fix_nan")) taps.clamped = convolution_outputs(network);
  return std::make_unique<MiniBatchPass>(std::move(network), std::move(losses), taps, layout,
                                         executor);
}

MiniBatchPass::MiniBatchPass(Network network, Losses losses, Taps taps,
                             const VariableLayout& layout, const Executor& executor)
    : executor_(executor),
      network_(std::move(network)),
      losses_(std::move(losses)),
      reports_(losses_.size()) {
  for (int index = 0; index < std::ssize(losses_); ++index) {
    taps.observed.insert(taps.observed.begin() + index, losses_[index]->site().input);
  }
  plan_ = executor.plan(training_graph(network_, layout, taps));
  start_runner();
}

void MiniBatchPass::start_runner() {
  runner_ = std::make_unique<runtime::Runner>(plan_, executor_.shared);
  has_input_ = false;
}

void MiniBatchPass::set_input(std::span<const float> planar) {
  runner_->set_input(0, planar);
  has_input_ = true;
}

void MiniBatchPass::copy_input(const ConstView& from) {
  runner_->copy_input(0, from);
  has_input_ = true;
}

void MiniBatchPass::forward(std::uint64_t random_seed) {
  if (!std::exchange(has_input_, false)) throw std::logic_error("the mini-batch has no input");
  runner_->set_input(seed_input, graph::seed_values(random_seed));
  matching_.reset();
  executor_.run(*runner_, forward_stage);
}

Truth MiniBatchPass::matched(Truth truth) {
  if (!matching_) {
    std::vector<ConstView> inputs(losses_.size());
    for (int index = 0; index < std::ssize(losses_); ++index) {
      inputs[index] = runner_->output(index);
    }
    matching_ = match_objects(losses_, inputs, truth, runner_->pool());
  }
  truth.matching = &*matching_;
  return truth;
}

LossReport MiniBatchPass::evaluate(int index, const Truth& truth, const Progress& progress) {
  return losses_[index]->evaluate(runner_->output(index), matched(truth), progress,
                                  runner_->input(delta_input(index)), runner_->pool());
}

std::span<const LossReport> MiniBatchPass::run_forward(const Truth& truth, const Progress& progress,
                                                       float loss_scale) {
  forward(progress.random_seed);
  for (int index = 0; index < std::ssize(losses_); ++index) {
    const Loss& loss = *losses_[index];
    const LossReport& report = reports_[index] = evaluate(index, truth, progress);
    if (!report.is_finite || !(std::abs(report.cost) <= std::numeric_limits<float>::max())) {
      const Layer& layer = network_.layers[loss.site().layer];
      const std::string message = fmt::format(
          "layer {} [{}] has a NaN or infinite {} after {} samples, so the weights were not "
          "updated; if training has diverged, lower learning_rate or raise burn_in",
          loss.site().layer, layer.type, report.is_finite ? "loss" : "gradient", progress.seen);
      throw Divergence(layer.where, message, loss.site().layer);
    }
    if (loss_scale != 1) {
      scale_in_place(runner_->input(delta_input(index)), loss_scale, runner_->pool());
    }
  }
  return reports_;
}

void MiniBatchPass::run_backward() {
  executor_.run(*runner_, backward_stage);
}

double MiniBatchPass::validation_loss(const Truth& truth, const Progress& progress) {
  matching_.reset();
  runner_->run(forward_stage);
  double cost = 0;
  for (int index = 0; index < std::ssize(losses_); ++index) {
    const ConstView input = runner_->output(index);
    unused_delta_.resize(input.shape.size());
    const View delta{Layout::channels_last(input.shape, input.shape.c), unused_delta_.data()};
    cost += losses_[index]->evaluate(input, matched(truth), progress, delta, runner_->pool()).cost;
  }
  return cost / std::ssize(losses_) / network_.input_shape().n;
}

}  // namespace gloam::train
