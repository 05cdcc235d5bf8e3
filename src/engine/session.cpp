// Plans, runs and their outputs. predict.cpp builds detection and classification on these.

#include "engine/session.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "core/runtime/runner.h"
#include "core/runtime/settings.h"
#include "engine/devices.h"

namespace gloam::engine {
namespace {

constexpr int largest_batch = 16;

/// What a whole batch's plan may take, for its packed weights and its tensors. On the CPU it gains
/// only while it stays in the cache, so a large model gives each thread one image there.
std::int64_t batch_budget_floats(const RunOptions& options) {
  return (is_gpu(options.backend) ? 1 << 30 : 4 << 20) / std::int64_t{sizeof(float)};
}

/// For the tensors of those images.
constexpr std::int64_t singles_budget_floats = (256 << 20) / sizeof(float);

/// Makes the graph's outputs first the results, and then any other layers that the workload wants.
/// Returns which output each of those layers is.
std::vector<int> choose_outputs(Network& network, const Workload& workload, std::string_view file) {
  std::vector<graph::Value> outputs;
  if (workload.has_results) std::ranges::copy(network.graph.outputs(), std::back_inserter(outputs));
  std::vector<int> layer_outputs;
  for (const int layer : workload.layers) {
    if (layer < 0 || layer >= std::ssize(network.layers)) {
      fail("there is no layer {}; {} has layers 0 to {}", layer, file, network.layers.size() - 1);
    }
    const auto known = std::ranges::find(outputs, network.layers[layer].output);
    layer_outputs.push_back(static_cast<int>(known - outputs.begin()));
    if (known == outputs.end()) outputs.push_back(network.layers[layer].output);
  }
  network.graph.set_outputs(std::move(outputs));
  return layer_outputs;
}

bool is_finite_tensor(const ConstView& tensor) {
  bool is_finite = true;
  for_each_index(tensor.shape, [&](int n, int c, int y, int x) {
    is_finite = is_finite && std::isfinite(tensor(n, c, y, x));
  });
  return is_finite;
}

}  // namespace

struct Session::Slot {
  Slot(Workload planned, std::shared_ptr<const runtime::Plan> shared_plan, runtime::Shared shared)
      : workload(std::move(planned)),
        plan(std::move(shared_plan)),
        runner(plan, std::move(shared)) {}

  Workload workload;
  std::shared_ptr<const runtime::Plan> plan;
  runtime::Runner runner;
  /// The plan's outputs are first the results, and then any other layers.
  int results = 0;
  /// For each of the workload's layers, which output it is.
  std::vector<int> layer_outputs;
};

Session::Session(SharedModel model, const RunOptions& options, const std::optional<Workload>& first)
    : model_(std::move(model)), options_(options) {
  options_.threads = runtime::thread_count(options.threads);
  backend_ = runtime::make_backend(options);
  if (!first) return;
  const std::shared_ptr<Parameters>& parameters = model_->parameters;
  slot_for(*first,
           model_.use_count() == 1 && parameters.use_count() == 1 && parameters->is_owner());
}

Session Session::for_batches(SharedModel model, const RunOptions& options) {
  if (model->is_recurrent() || model->network.parameter_count > batch_budget_floats(options)) {
    return Session(std::move(model), options);
  }
  return Session(model, options);
}

Session::Session(Session&&) noexcept = default;
Session::~Session() = default;

std::string Session::backend_name() const {
  return backend_->name();
}

Session::Slot& Session::slot_for(const Workload& workload, bool frees_parameters) {
  const Shape& own = model_->input_shape();
  const Shape input = workload.input.value_or(own);
  const bool is_of_images = workload.layers.empty() && Shape{1, input.c, input.h, input.w} == own;
  std::unique_ptr<Slot>& slot = slots_[(is_of_images ? 0 : 2) + (input.n > 1 ? 1 : 0)];
  if (slot && slot->workload.input == input && slot->workload.layers == workload.layers &&
      slot->workload.has_results == workload.has_results && slot->workload.form == workload.form) {
    return *slot;
  }

  const auto lowered = [&](const Shape& shape) {
    return shape == own ? model_->network : model_->lower(shape);
  };
  Network network = lowered(input);
  const int results = workload.has_results ? static_cast<int>(network.graph.outputs().size()) : 0;
  std::vector<int> layer_outputs = choose_outputs(network, workload, model_->file);

  if (last_ == slot.get()) last_ = nullptr;
  slot.reset();
  std::shared_ptr<const runtime::Plan> plan;
  if (workload.form == BatchForm::as_singles) {
    plan = runtime::plan_in_parts(slot_for({}).plan, input.n, threads(), true);
  } else if (const int samples = samples_in_a_part(network, workload); samples > 0) {
    network = lowered({samples, input.c, input.h, input.w});
    choose_outputs(network, workload, model_->file);
    const bool side_by_side = input.n / samples % threads() == 0;
    plan = runtime::plan_in_parts(plan_for(network, side_by_side ? 1 : threads(), frees_parameters),
                                  input.n, threads(), side_by_side);
  } else {
    plan = plan_for(network, threads(), frees_parameters);
  }
  if (!pool_) pool_ = std::make_shared<ThreadPool>(threads());
  slot =
      std::make_unique<Slot>(Workload{input, workload.layers, workload.has_results, workload.form},
                             std::move(plan), runtime::Shared{.pool = pool_});
  slot->results = results;
  slot->layer_outputs = std::move(layer_outputs);
  return *slot;
}

std::shared_ptr<const runtime::Plan> Session::plan_for(const Network& network, int threads,
                                                       bool frees_parameters) {
  const Shape& input = network.input_shape();
  std::vector<int> key{static_cast<int>(options_.backend), static_cast<int>(options_.precision)};
  key.insert(key.end(), {options_.gpu, options_.tune ? 1 : 0, threads});
  key.insert(key.end(), {input.n, input.c, input.h, input.w});
  std::ranges::copy(network.graph.outputs(), std::back_inserter(key));

  Parameters& parameters = *model_->parameters;
  return parameters.shared_plan(key, [&] {
    if (std::ssize(parameters.values()) < network.parameter_count) {
      throw std::logic_error("the model's parameters were not loaded, or have been freed");
    }
    return frees_parameters
               ? runtime::make_plan_freeing(network.graph, parameters.release(), *backend_, threads)
               : runtime::make_plan(network.graph, parameters.values(), *backend_, threads);
  });
}

int Session::samples_in_a_part(const Network& network, const Workload& workload) const {
  const graph::Graph& graph = network.graph;
  const int batch = network.input_shape().n;
  const auto has_batch = [&](graph::Value output) { return graph[output].shape.n == batch; };
  if (workload.form == BatchForm::whole || backend_->device() || model_->is_recurrent() ||
      batch == 1 || !std::ranges::all_of(graph.outputs(), has_batch)) {
    return 0;
  }
  // The samples of a part share the reading of the weights, but crowd one another out of the cache.
  // So a part has just enough of them to give each weight this much work. Its size decides how
  // the results are rounded, so the threads have no say in it.
  constexpr double flops_for_a_weight = 600;
  double work = 1;
  for (graph::Value value = 0; value < graph.size(); ++value) work += flops(graph, value) / batch;
  const double enough = flops_for_a_weight * static_cast<double>(network.parameter_count) / work;
  for (int samples = 1; samples <= batch / 2; ++samples) {
    if (samples >= enough && batch % samples == 0) return samples;
  }
  return 0;
}

Workload Session::workload_of_images(int count) const {
  if (count == 1) return {};
  Shape input = model_->input_shape();
  input.n = count;
  return {.input = input, .form = batch_limit_ > 1 ? BatchForm::whole : BatchForm::as_singles};
}

int Session::next_batch(std::size_t images) {
  if (images < 2) return 1;
  last_ = nullptr;
  // The images of a batch would be separate sequences, each with a state of its own.
  if (!slot_for({}).plan->states.empty()) return 1;
  const int whole = next_whole_batch(images);
  return batch_limit_ > 1 || backend_->device() ? whole : next_singles(images);
}

int Session::next_whole_batch(std::size_t images) {
  const runtime::Plan& single = *slot_for({}).plan;
  if (!batch_limit_) {
    const std::int64_t parameters = model_->network.parameter_count;
    const std::int64_t fitting = (batch_budget_floats(options_) - parameters) / single.arena_floats;
    const bool can_plan = std::ssize(model_->parameters->values()) >= parameters;
    batch_limit_ = can_plan ? std::clamp<std::int64_t>(fitting, 1, largest_batch) : 1;
  }
  // Planning takes far longer than a run. So a batch is planned again only to double it, and the
  // images that do not fill it run one at a time.
  const auto planned = [&] {
    return slots_[1] && slots_[1]->workload.form == BatchForm::whole ? slots_[1]->workload.input->n
                                                                     : 1;
  };
  while (batch_limit_ > 1) {
    const int wanted = static_cast<int>(std::min<std::size_t>(images, *batch_limit_));
    if (wanted < 2 * planned()) return planned() <= wanted ? planned() : 1;
    try {
      const runtime::Plan& batch = *slot_for(workload_of_images(wanted)).plan;
      // The CPU chooses some algorithms by the number of samples, and they round differently.
      if (backend_->device() || batch.arithmetic == single.arithmetic) return wanted;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a smaller batch may fit in memory.
    }
    slots_[1].reset();
    batch_limit_ = wanted / 2;
  }
  return 1;
}

int Session::next_singles(std::size_t images) {
  singles_fit_ =
      singles_fit_ && threads() * slot_for({}).plan->arena_floats <= singles_budget_floats;
  if (!singles_fit_ || std::cmp_less(images, threads())) return 1;
  try {
    prepare(workload_of_images(threads()));
  } catch (const Error&) {
    singles_fit_ = false;
  }
  return singles_fit_ ? threads() : 1;
}

void Session::prepare_for_images(std::size_t count) {
  model_->require_image_channels();
  prepare({});
  next_batch(count);
}

void Session::claim_memory() {
  for (const std::unique_ptr<Slot>& slot : slots_) {
    if (slot) slot->runner.claim_memory();
  }
}

void Session::reset_state() {
  sequence_.reset();
  for (const std::unique_ptr<Slot>& slot : slots_) {
    if (slot) slot->runner.reset_state();
  }
}

void Session::reset_image_state() {
  if (slots_[0]) slots_[0]->runner.reset_state();
}

Session::Slot& Session::begin_run(const Workload& workload) {
  last_ = nullptr;
  if (cancellation_) cancellation_();
  return slot_for(workload);
}

void Session::launch(Slot& slot) {
  if (stage_runner_) {
    stage_runner_(slot.runner, 0);
  } else {
    slot.runner.run();
  }
  last_ = &slot;
}

Framing Session::framing_of(const ImageView& image, Fit fit) const {
  return {model_->resolve(fit), image, model_->input_shape(), model_->preprocessing.rules};
}

void Session::run_images(std::span<const ImageView> images, Fit fit, Facing facing,
                         std::optional<float> threshold) {
  model_->require_image_channels();
  const Shape& input = model_->input_shape();
  Slot& slot = begin_run(workload_of_images(static_cast<int>(images.size())));
  std::vector<Sampling> samplings;
  samplings.reserve(images.size());
  for (int sample = 0; sample < std::ssize(images); ++sample) {
    const ImageView image = checked(images[sample]);
    require_channels_for(image, input.c);
    Sampling& sampling = samplings.emplace_back(image, framing_of(image, fit), input);
    if (facing == Facing::mirrored) sampling.mirror();
    slot.runner.set_input(0, sampling.sampled_image(), sample);
  }
  const std::vector<Head>& heads = model_->network.heads;
  for (int head = 0; threshold && head < std::ssize(heads); ++head) {
    slot.runner.filter_output(head, output_filter_for(heads[head], *threshold));
  }
  if (facing == Facing::as_given) return launch(slot);
  const std::vector<float> state = slot.runner.state();
  launch(slot);
  slot.runner.set_state(state);
}

Framing Session::run(ImageView image, Fit fit, Facing facing) {
  run_images({&image, 1}, fit, facing);
  return framing_of(image, fit);
}

void Session::run(const SampledImage& source) {
  model_->require_image_channels();
  Slot& slot = begin_run({});
  slot.runner.set_input(0, source);
  launch(slot);
}

Framing Session::run(const ConstView& image, Fit fit, const Workload& workload) {
  Slot& slot = begin_run(workload);
  const Shape input = workload.input.value_or(model_->input_shape());
  if (input.n != 1) throw std::logic_error("the workload has several samples");
  const InputRules& rules = model_->preprocessing.rules;
  const Framing framing(model_->resolve(fit), {.width = image.shape.w, .height = image.shape.h},
                        input, rules);
  if (static_cast<const Layout&>(image) == Layout::planar(input) && rules.has_plain_colours() &&
      rules.crop_fraction == 1) {
    slot.runner.set_input(0, std::span(image.data, input.size()));
  } else {
    resize_floats(image, framing.fit, slot.runner.input(0), *pool_, rules);
  }
  launch(slot);
  return framing;
}

void Session::run(std::span<const float> input, const Workload& workload) {
  Slot& slot = begin_run(workload);
  slot.runner.set_input(0, input);
  launch(slot);
}

void Session::require_same_sequence(const Workload& workload) const {
  if (!sequence_ || *sequence_ == workload) return;
  const auto describe = [&](const Workload& one) {
    const Shape input = one.input.value_or(model_->input_shape());
    return fmt::format("the shape ({}, {}, {}, {}) and the layers [{}]", input.n, input.c, input.h,
                       input.w, fmt::join(one.layers, ", "));
  };
  fail("the sequence began with {}, and cannot continue with {}; call reset first",
       describe(*sequence_), describe(workload));
}

void Session::step(std::span<const float> input, const Workload& workload) {
  require_same_sequence(workload);
  run(input, workload);
  if (!last_->runner.plan().states.empty()) sequence_ = workload;
}

Session::Slot& Session::last_run() const {
  if (!last_) fail("the network has no result, because it has not been run or its last run failed");
  return *last_;
}

void Session::wait() {
  last_run().runner.wait();
}

ConstView Session::layer_output(int index) {
  Slot& slot = last_run();
  return slot.runner.output(slot.layer_outputs.at(index));
}

Shape Session::copy_layer_output(int index, std::vector<float>& values) {
  const ConstView from = layer_output(index);
  const Shape& shape = from.shape;
  values.resize(shape.size());
  const View to{Layout::planar(shape), values.data()};
  pool_->parallel_for(shape.n * shape.h, [&](int row, int) {
    const int n = row / shape.h;
    const int y = row % shape.h;
    for (int c = 0; c < shape.c; ++c) {
      for (int x = 0; x < shape.w; ++x) to(n, c, y, x) = from(n, c, y, x);
    }
  });
  return shape;
}

ConstView Session::result(int index) {
  Slot& slot = last_run();
  if (index >= slot.results) throw std::logic_error("the workload has no results");
  return slot.runner.output(index);
}

bool Session::are_results_finite() {
  for (int index = 0; index < last_run().results; ++index) {
    if (!is_finite_tensor(result(index))) return false;
  }
  return true;
}

Candidates Session::decode(int sample, const DecodeOptions& options,
                           const std::optional<Framing>& framing) {
  model_->require_detector();
  // Anchors are fractions of the input, so they are those of the model's own size only.
  const Shape input = last_run().runner.plan().inputs[0].layout.shape;
  if (input.h != model_->input_shape().h || input.w != model_->input_shape().w) {
    throw std::logic_error("to decode at another size, load the model for that size");
  }
  Candidates found;
  int index = 0;
  for (const Head& head : model_->network.heads) {
    engine::decode(head, result(index++), sample, options, found);
  }
  finish_decoding(found, framing);
  return found;
}

void Session::finish_decoding(Candidates& found, const std::optional<Framing>& framing) const {
  if (found.has_overflowed) fail_overflowed();
  if (!framing) return;
  for (auto& proposal : found.proposals) {
    proposal.box = framing->to_image(proposal.box, model_->input_shape());
  }
}

std::vector<float> Session::scores(int sample) {
  ConstView output = result(0);
  output.data = output.pixel(sample, 0, 0);
  output.shape.n = 1;
  std::vector<float> values(output.shape.size());
  copy_tensor(output, View{Layout::planar(output.shape), values.data()});
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
    fail_overflowed();
  }
  if (!model_->selection.gives_logits) return values;
  if (values.size() == 1) return {logistic(values.front())};
  std::ranges::transform(values, values.begin(), Softmax(values));
  return values;
}

void Session::fail_overflowed() const {
  fail_at({model_->file},
          "the network's output overflowed; its training has probably diverged, so try earlier "
          "weights");
}

SessionPool::SessionPool(SharedModel model, const RunOptions& options, int size)
    : model_(std::move(model)), options_(options), entries_(size) {}

SessionPool::Lease SessionPool::acquire(const std::function<void()>& check) {
  std::unique_lock lock(mutex_);
  const void* const ticket = &lock;
  waiting_.push_back(ticket);
  const auto leave_queue = [&] {
    std::erase(waiting_, ticket);
    changed_.notify_all();
  };
  const auto first_free = [&] { return std::ranges::find(entries_, false, &Entry::is_leased); };
  while (!changed_.wait_for(lock, std::chrono::milliseconds(50), [&] {
    return waiting_.front() == ticket && first_free() != entries_.end();
  })) {
    if (!check) continue;
    lock.unlock();
    try {
      check();
    } catch (...) {
      lock.lock();
      leave_queue();
      throw;
    }
    lock.lock();
  }
  leave_queue();

  Entry& entry = *first_free();
  if (!entry.session) entry.session = std::make_unique<Session>(model_, options_, std::nullopt);
  entry.is_leased = true;
  return {entry.session.get(), [this, &entry](Session*) {
            const std::scoped_lock returning(mutex_);
            entry.is_leased = false;
            changed_.notify_all();
          }};
}

}  // namespace gloam::engine
