#include "train/trainer/trainer.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "train/trainer/mini_batch_pass.h"
#include "train/trainer/replica.h"

namespace gloam::train {
namespace {

/// Far beyond any training, and far below where counting would overflow.
constexpr std::uint64_t most_seen = std::uint64_t{1} << 60;

Batching checked_batching(const darknet::Model& model, const Batching& batching) {
  if (batching.sequences < 1 || batching.time_steps < 1 || batching.subdivisions < 1) {
    fail("the batch, time steps and subdivisions must each be at least 1");
  }
  Shape::checked(batching.mini_batch(), 1, 1, 1);
  if (std::cmp_not_equal(model.parameters.size(), model.network.parameter_count)) {
    throw std::logic_error("the model has no parameters to start from");
  }
  if (model.seen > most_seen) {
    fail(
        "the weights' header counts {} samples seen, which cannot be right; use -clear to count "
        "from 0",
        model.seen);
  }
  refuse_unsupported_training(model.cfg, batching);
  return batching;
}

Executor make_executor(std::shared_ptr<const backends::Backend> backend, int threads,
                       const UpdateRule& rule, std::span<const float> parameters) {
  std::shared_ptr<backends::Memory> variables = backend->allocate(rule.variable_floats());
  Buffer bank(rule.layout().bank_floats());
  rule.layout().to_bank(parameters, bank.span());
  variables->write(0, bank.span());
  return {std::move(backend), {std::move(variables), std::make_shared<ThreadPool>(threads)}};
}

}  // namespace

Trainer::Trainer(const darknet::Model& model, const Batching& batching,
                 std::shared_ptr<const backends::Backend> backend, const TrainerOptions& options)
    : structure_{model.cfg, model.conventions, model.network},
      batching_(checked_batching(model, batching)),
      options_(options),
      seen_(model.seen),
      iterations_(static_cast<std::int64_t>(seen_) / batching.batch()),
      schedule_(read_schedule(model.cfg.net, options.seed)),
      rule_(model, batching.batch()),
      executor_(make_executor(std::move(backend), options.threads, rule_, model.parameters.span())),
      freezing_(next_freezing()),
      optimizer_(model.cfg.net, rule_, executor_, freezing_),
      pass_(make_pass(first_size().width, first_size().height)) {}

Trainer::~Trainer() = default;

void Trainer::join(distributed::Group& group) {
  if (group.size() == 1) return;
  if (group.size() > batching_.subdivisions) throw std::logic_error("a rank has no subdivision");
  replica_ = std::make_unique<Replica>(group, rule_, structure_.network,
                                       *executor_.shared.variables, batching_.subdivisions);
  replica_->follow(*pass_);
  next_subdivision_ = rank_ = group.rank();
  ranks_ = group.size();
}

std::vector<Freezing> Trainer::next_freezing() const {
  return freezing_at(structure_.cfg, structure_.conventions.fork.dialect, iterations_ + 1);
}

float Trainer::rolling_rate(std::int64_t iteration) const {
  const darknet::Section& net = structure_.cfg.net;
  if (net.find("rolling_rate")) return fraction_below_one(net, "rolling_rate", 0);
  return rolling_rate_at(iteration, options_.last_iteration, batching_);
}

Size Trainer::first_size() const {
  const Shape& own = structure_.network.input_shape();
  return options_.size.value_or(Size{own.w, own.h});
}

std::unique_ptr<MiniBatchPass> Trainer::make_pass(int width, int height) const {
  const Shape input =
      Shape::checked(batching_.mini_batch(), structure_.network.input_shape().c, height, width);
  const darknet::Regime regime{.is_training = true,
                               .time_steps = batching_.time_steps,
                               .iteration = iterations_ + 1,
                               .rolling_rate = rolling_rate(iterations_ + 1)};
  return make_training_pass(structure_, input, regime, rule_.layout(), executor_);
}

std::unique_ptr<MiniBatchPass> Trainer::make_validation_pass() const {
  const int channels = structure_.network.input_shape().c;
  const Size size = first_size();
  Network lowered = structure_.network_for(
      Shape::checked(batching_.mini_batch(), channels, size.height, size.width),
      {.time_steps = batching_.time_steps});
  Losses its_losses = make_losses(structure_.cfg, structure_.conventions, lowered);
  return std::make_unique<MiniBatchPass>(std::move(lowered), std::move(its_losses), Taps{},
                                         rule_.layout(), executor_);
}

Progress Trainer::next_progress() const {
  const std::uint64_t seen = seen_before_ + (next_subdivision_ + 1) * batching_.mini_batch();
  // The odd factor keeps runs with neighbouring seeds from sharing their draws.
  return {seen, options_.seed * 0x9E3779B97F4A7C15 + seen};
}

void Trainer::reset_state(int sequence) {
  if (replica_) replica_->await_state(next_subdivision_);
  pass_->runner().reset_state(sequence);
}

std::span<const LossReport> Trainer::accumulate(const Truth& truth) {
  if (next_subdivision_ >= batching_.subdivisions) throw std::logic_error("an update is due");
  if (replica_) replica_->await_state(next_subdivision_);
  const Progress progress = next_progress();
  const std::span<const LossReport> reports =
      pass_->run_forward(truth, progress, rule_.loss_scale());
  replica_ ? replica_->run_backward(next_subdivision_) : pass_->run_backward();
  for (const LossReport& report : reports) cost_ += report.cost / std::ssize(reports);
  seen_ = progress.seen;
  next_subdivision_ += ranks_;
  return reports;
}

std::optional<int> Trainer::first_non_finite_layer(const ConstView& input) && {
  const Network lowered = network();
  pass_.reset();  // makes room
  return first_non_finite_output(lowered, rule_.layout(), executor_, input,
                                 next_progress().random_seed);
}

IterationReport Trainer::update() {
  if (next_subdivision_ < batching_.subdivisions) throw std::logic_error("no update is due");
  double loss = std::exchange(cost_, 0) / batching_.batch();
  if (replica_) loss = replica_->finish(loss);
  next_subdivision_ = rank_;
  seen_ = seen_before_ += batching_.batch();
  ++iterations_;
  const IterationReport report{.iteration = iterations_,
                               .rate = options_.rate_factor * schedule_(iterations_),
                               .loss = loss};
  optimizer_.update(report.iteration, report.rate);

  if (std::vector<Freezing> freezing = next_freezing(); freezing != freezing_) {
    resize(network().input_shape().w, network().input_shape().h);
    optimizer_.freeze(freezing);
    freezing_ = std::move(freezing);
  } else if (rolling_rate(iterations_ + 1) != rolling_rate(iterations_)) {
    resize(network().input_shape().w, network().input_shape().h);
  }
  return report;
}

void Trainer::resize(int width, int height) {
  pass_->release_runner();
  try {
    pass_ = make_pass(width, height);
  } catch (...) {
    pass_->start_runner();
    throw;
  }
  if (replica_) replica_->follow(*pass_);
}

Buffer Trainer::averaged_parameters() const {
  if (!optimizer_.has_average()) return {};
  Buffer result = parameters();
  const Buffer average = read_bank(rule_.average_bank());
  for (int index = 0; index < std::ssize(structure_.network.parameters); ++index) {
    const ParameterArray& array = structure_.network.parameters[index];
    if (!rule_.is_averaged(index)) continue;
    std::copy_n(average.data() + array.offset, array.shape.size(), result.data() + array.offset);
  }
  return result;
}

TrainerState Trainer::state() const {
  if (next_subdivision_ != rank_) throw std::logic_error("an iteration is under way");
  const auto bank_if = [&](bool is_used, int bank) {
    const Buffer values = is_used ? read_bank(bank) : Buffer();
    return std::vector(values.span().begin(), values.span().end());
  };
  return {.updates = optimizer_.updates(),
          .loss_scale = rule_.loss_scale(),
          .momentum = bank_if(!rule_.is_adam(), VariableLayout::gradients),
          .first_moments = bank_if(rule_.is_adam(), UpdateRule::first_moments),
          .second_moments = bank_if(rule_.is_adam(), UpdateRule::second_moments),
          .average = bank_if(optimizer_.has_average(), rule_.average_bank()),
          .recurrent = pass_->runner().state()};
}

bool Trainer::restore(const TrainerState& state) {
  const auto is_whole = [&](const std::vector<float>& values) {
    return std::ssize(values) == structure_.network.parameter_count;
  };
  const bool has_optimizer = rule_.is_adam()
                                 ? is_whole(state.first_moments) && is_whole(state.second_moments)
                                 : is_whole(state.momentum);
  if (has_optimizer && rule_.is_adam()) {
    write_bank(UpdateRule::first_moments, state.first_moments);
    write_bank(UpdateRule::second_moments, state.second_moments);
  } else if (has_optimizer) {
    std::vector<float> momentum = state.momentum;
    for (float& value : momentum) value *= rule_.loss_scale() / state.loss_scale;
    write_bank(VariableLayout::gradients, momentum);
  }
  const bool has_average = rule_.averages() && is_whole(state.average);
  if (has_average) write_bank(rule_.average_bank(), state.average);
  optimizer_.resume(has_optimizer ? state.updates : 0, has_average);

  const bool has_sequences = state.recurrent.size() == pass_->runner().state_floats();
  if (has_sequences) pass_->runner().set_state(state.recurrent);
  return has_optimizer && has_sequences;
}

void Trainer::write_bank(int bank, std::span<const float> in_file_order) {
  const VariableLayout& layout = rule_.layout();
  Buffer stored(layout.bank_floats());
  layout.to_bank(in_file_order, stored.span());
  executor_.shared.variables->write(bank * layout.bank_floats(), stored.span());
}

Buffer Trainer::read_bank(int bank) const {
  const VariableLayout& layout = rule_.layout();
  Buffer stored(layout.bank_floats());
  executor_.shared.variables->read(bank * layout.bank_floats(), stored.span());
  Buffer in_file_order(structure_.network.parameter_count);
  layout.to_file_order(stored.span(), in_file_order.span());
  return in_file_order;
}

}  // namespace gloam::train
