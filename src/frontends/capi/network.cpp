#include "frontends/capi/network.h"

#include "core/base/limits.h"
#include "core/base/text.h"
#include "engine/devices.h"
#include "engine/loader.h"

namespace gloam::capi {
namespace {

SharedModel load_without_names(const char* cfg, const char* weights) {
  const std::filesystem::path cfg_path = path_argument(cfg, "cfg file");
  return engine::load_model(cfg_path, path_argument(weights, "weights file"),
                            {.use = engine::Use::tensors, .on_warning = warn});
}

/// Darknet's users limit its threads through OpenMP, whose variable may be a list. 0 is no limit.
int threads_from_environment() {
  const char* const setting = std::getenv("OMP_NUM_THREADS");
  if (!setting || *setting == '\0') return 0;
  const double count = parse_number(split(setting, ',').front()).value_or(0);
  if (count >= 1 && count <= limits::threads) return static_cast<int>(count);
  warn(fmt::format("OMP_NUM_THREADS={} is not from 1 to {}, so it is ignored", excerpt(setting),
                   limits::threads));
  return 0;
}

/// Programs choose a GPU whether or not there is one, since Darknet's CPU builds ignore that.
RunOptions options_for(int gpu) {
  const int threads = threads_from_environment();
  if (gpu < 0) return {.threads = threads};
  try {
    if (engine::gpus().empty()) fail("there is no GPU");
  } catch (const Error& error) {
    warn(fmt::format("running on the CPU, because {}", error.what()));
    return {.threads = threads};
  }
  return {.threads = threads, .backend = Backend::cuda, .gpu = gpu};
}

int mini_batch_of(const ModelSpec& model) {
  const darknet::Section& net = engine::darknet_model(model).cfg.net;
  return std::max(net.integer("batch", 1) / std::max(net.integer("subdivisions", 1), 1), 1);
}

}  // namespace

Network::Network(const char* cfg, const char* weights, int batch, int gpu)
    : model_(load_without_names(cfg, weights)),
      session_(model_, options_for(gpu), std::nullopt),
      batch_(batch > 0 ? batch : mini_batch_of(*model_)) {
  // A cfg's batch is usually left over from training, and is never run.
  session_.prepare(workload_for(std::max(batch, 1)));
  inform(fmt::format("{}: {} layers, input {}, batch {}, on {} with {} thread(s)", cfg,
                     model_->network.layers.size(), to_string(input_shape()), batch_,
                     session_.backend_name(), session_.threads()));
}

const engine::Workload& Network::workload_for(int batch) {
  const Shape& one = input_shape();
  workload_.input = Shape::checked(batch, one.c, one.h, one.w);
  return workload_;
}

void Network::run(const float* samples, int count) {
  session_.forget_result();
  if (!samples) fail("the input is null");
  session_.run(std::span(samples, count * input_shape().size()), workload_for(count));
}

void Network::run(const image& im, Fit fit) {
  session_.forget_result();
  batch_ = 1;
  session_.run(tensor_of(im), fit, workload_for(1));
}

float* Network::output() {
  session_.copy_layer_output(0, output_);
  return output_.data();
}

engine::Candidates Network::candidates(int sample, Size size, Fit fit,
                                       const engine::DecodeOptions& options) {
  const engine::Framing framing(fit, {.width = size.width, .height = size.height}, input_shape(),
                                model().preprocessing.rules);
  engine::Candidates found = session_.decode(sample, options, framing);
  std::erase_if(found.scores, [&](const engine::Candidates::Score& score) {
    return skipped_classes.contains(score.class_id);
  });
  return found;
}

}  // namespace gloam::capi
